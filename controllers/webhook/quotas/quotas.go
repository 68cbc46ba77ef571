// Package quotas refuses a ClusterQuota whose faults its schema cannot see, such as a rule that does
// not compile.
package quotas

import (
	"context"
	"net/http"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/route"
)

const path = "/clusterquotas/validate"

// Hook is optional, so that quotas can be edited while the fleet is down. It ignores changes to
// metadata, or a faulty quota could not lose its finalizers.
func Hook() route.Hook {
	return route.Hook{
		Name: "clusterquota", Path: path, Optional: true,
		Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
		Group:      "shardfleet.dev", Version: "v1alpha1", Resources: []string{"clusterquotas"}, Scope: registrationv1.ClusterScope,
		When: "oldObject == null || object.spec != oldObject.spec",
	}
}

// Register adds the handler to server.
func Register(server webhook.Server, fleetNamespace string) {
	server.Register(path, &admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, req admission.Request) admission.Response {
		var quota v1alpha1.ClusterQuota
		if err := json.Unmarshal(req.Object.Raw, &quota); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		if err := quotaspec.Compile(&quota, fleetNamespace).Err; err != nil {
			return admission.Denied(err.Error())
		}
		return admission.Allowed("")
	})})
}
