package registrar

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/webhook/route"
)

// +kubebuilder:rbac:groups=apiregistration.k8s.io,resources=apiservices,resourceNames=v1alpha1.logs.shardfleet.dev,verbs=get;list;watch;update

var logsAPI = client.ObjectKey{Name: v1alpha1.LogsAPIService}

// registerLogs is for when the API server has been seen to reach the replicas. An APIService that does not
// answer keeps every namespace from being deleted, so it is installed with no Service, and calls nobody until then.
func (r *Registrar) registerLogs(ctx context.Context, current credentials) error {
	var api apiregistrationv1.APIService
	if err := r.client.Get(ctx, logsAPI, &api); apierrors.IsNotFound(err) {
		return nil // An administrator has turned it off.
	} else if err != nil {
		return fmt.Errorf("reading APIService %q: %w", logsAPI.Name, err)
	}
	wanted := routed(api.Spec, r.opts.Endpoint, current)
	if equality.Semantic.DeepEqual(wanted, api.Spec) {
		return nil
	}
	api.Spec = wanted
	if err := r.client.Update(ctx, &api); err != nil {
		return fmt.Errorf("writing APIService %q: %w", logsAPI.Name, err)
	}
	return nil
}

// routed waits for a token, since replicas that take none do not serve logs either. An APIService cannot
// name a URL, so for replicas outside the hub its Service is the administrator's to set.
func routed(spec apiregistrationv1.APIServiceSpec, endpoint route.Endpoint, current credentials) apiregistrationv1.APIServiceSpec {
	if endpoint.URL == nil && current.token != "" {
		spec.Service = &apiregistrationv1.ServiceReference{Namespace: endpoint.Namespace, Name: endpoint.Service, Port: new(int32(443))}
	}
	if spec.Service != nil && !spec.InsecureSkipTLSVerify {
		spec.CABundle = current.bundle
	}
	return spec
}
