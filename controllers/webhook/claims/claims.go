// Package claims keeps devices from a ResourceClaim that its quotas have not admitted. A pod's gate is
// not enough, since a claim can be replaced by a larger one after its pod has passed.
package claims

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/route"
	"github.com/shardfleet/shardfleet/controllers/webhook/selection"
)

const path = "/claims/guard"

// Hooks returns what q needs in its namespaces. Its condition is the whole rule, so the fleet is asked
// only about requests that break it, and admitted claims are allocated while the fleet is down.
func Hooks(q *quotaspec.Quota) []route.Hook {
	if !q.GatesClaims() {
		return nil
	}
	value := func(claim, key string) string {
		return fmt.Sprintf("(%s == null ? '' : %[1]s.metadata.?annotations[?%q].orValue(''))", claim, key)
	}
	is := func(claim, key, want string) string { return value(claim, key) + " == " + want }
	charged := func(claim string) string {
		return is(claim, v1alpha1.ChargedAnnotation, "object.metadata.?uid.orValue('none')")
	}
	// The scheduler's own claim is paid for by the requests of its pod.
	schedulers := func(claim string) string { return is(claim, resourcev1.ExtendedResourceClaimAnnotation, "'true'") }
	const (
		allocates = "object.?status.?allocation.hasValue() && oldObject != null && !oldObject.?status.?allocation.hasValue()"
		mayCharge = "authorizer.group('shardfleet.dev').resource('clusterquotas').check('bypass').allowed()"
		// A scheduler may bind in every namespace. A tenant may well have that right in its own.
		mayBind = "authorizer.group('').resource('pods').subresource('binding').check('create').allowed()"
	)
	when := fmt.Sprintf("%s && !(%s || %s) || (%s) != (%[2]s) && !%[5]s || (%[6]s) != (%[3]s) && !%[7]s",
		allocates, charged("oldObject"), schedulers("oldObject"), charged("object"), mayCharge, schedulers("object"), mayBind)
	return []route.Hook{{
		Name: "claim", Path: path, When: when,
		Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
		Group:      resourcev1.GroupName, Resources: []string{"resourceclaims", "resourceclaims/status"},
	}}
}

// Register adds the handler to server. It refuses unless the namespace only shares another quota's entry.
func Register(server webhook.Server, cached, live *selection.Finder) {
	server.Register(path, &admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, req admission.Request) admission.Response {
		// The cache may lack a quota that is already enforced.
		for _, finder := range []*selection.Finder{cached, live} {
			quotas, err := finder.In(ctx, req.Namespace)
			if err != nil {
				return admission.Errored(http.StatusInternalServerError, err)
			}
			if i := slices.IndexFunc(quotas, (*quotaspec.Quota).GatesClaims); i >= 0 {
				return admission.Denied(refusal(quotas[i], req))
			}
		}
		return admission.Allowed("")
	})})
}

func refusal(q *quotaspec.Quota, req admission.Request) string {
	if req.SubResource == "status" {
		return fmt.Sprintf("ClusterQuota %q has not admitted this ResourceClaim yet, so it may be allocated no device", q.Name)
	}
	return fmt.Sprintf("under ClusterQuota %q, only Shardfleet may change the annotation %s, and only a scheduler %s",
		q.Name, v1alpha1.ChargedAnnotation, resourcev1.ExtendedResourceClaimAnnotation)
}
