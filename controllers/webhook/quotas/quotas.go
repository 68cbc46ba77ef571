// Package quotas refuses a ClusterQuota whose faults its schema cannot see, such as a rule that does
// not compile.
package quotas

import (
	"context"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/handle"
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
	validate := func(_ context.Context, _ admission.Request, quota *v1alpha1.ClusterQuota) admission.Response {
		return handle.Verdict(quotaspec.Compile(quota, fleetNamespace).Err)
	}
	server.Register(path, &admission.Webhook{Handler: handle.Object(validate)})
}
