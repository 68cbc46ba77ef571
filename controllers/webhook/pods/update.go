package pods

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/json"
	podresource "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/handle"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// change is an update to a pod.
type change struct {
	before, after *corev1.Pod
	resize        bool
}

func (v validator) update(ctx context.Context, req admission.Request) admission.Response {
	c := change{before: &corev1.Pod{}, after: &corev1.Pod{}, resize: req.SubResource == "resize"}
	if err := errors.Join(json.Unmarshal(req.OldObject.Raw, c.before), json.Unmarshal(req.Object.Raw, c.after)); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	c.before, c.after = quotaspec.Clamp(c.before), quotaspec.Clamp(c.after)
	quotas, err := v.cached.In(ctx, req.Namespace)
	if err == nil && (c.grows() || !c.resize) && c.check(quotas) == nil {
		// The cache may lack a quota, or a rule, that is already enforced.
		quotas, err = v.live.In(ctx, req.Namespace)
	}
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return handle.Verdict(c.check(quotas))
}

// grows reports whether the change could cost more even in a quota without rules.
func (c change) grows() bool {
	var opts podresource.PodResourcesOptions
	return c.before.Spec.ActiveDeadlineSeconds == nil && c.after.Spec.ActiveDeadlineSeconds != nil ||
		!resources.Fits(podresource.PodRequests(c.after, opts), podresource.PodRequests(c.before, opts)) ||
		!resources.Fits(podresource.PodLimits(c.after, opts), podresource.PodLimits(c.before, opts))
}

// check says why the change is refused, if it is.
func (c change) check(quotas []*quotaspec.Quota) error {
	// A waiting pod is priced when it is admitted, and a finished one costs nothing.
	if phase := c.before.Status.Phase; quotaspec.Gated(c.before) || phase == corev1.PodSucceeded || phase == corev1.PodFailed {
		return nil
	}
	for _, q := range quotas {
		if err := c.checkQuota(q); err != nil {
			return fmt.Errorf("ClusterQuota %q %w: make the change in a new pod, which will wait for room", q.Name, err)
		}
	}
	return nil
}

func (c change) checkQuota(q *quotaspec.Quota) error {
	if !q.GatesPods() || !q.InScope(c.after) {
		return nil
	}
	before, failedBefore := q.Cost(c.before)
	after, failed := q.Cost(c.after)
	if failed != nil && failedBefore == nil {
		return fmt.Errorf("could not price the changed pod (%w)", failed)
	}
	if !q.InScope(c.before) {
		if len(after) == 0 {
			return nil
		}
		return fmt.Errorf("has not admitted this pod, and the change would bring it into scope at a cost of %s", resources.String(after))
	}
	if c.resize {
		// While a node calls one resize infeasible, the cost ignores the spec, which may yet be granted.
		requested := *c.after
		requested.Status = corev1.PodStatus{}
		cost, _ := q.Cost(&requested) // Rules do not see the status, so this fails only as it did above.
		resources.Raise(after, cost)
	}

	altered := resources.Short(after, before)
	if !c.resize {
		// Otherwise a pod could stop being charged and keep what it uses.
		altered = append(altered, resources.Short(before, after)...)
	}
	if len(altered) == 0 {
		return nil
	}
	key := altered[0]
	from, to := before[key], after[key]
	return fmt.Errorf("admitted this pod at %s %s, and the change would make that %s", key, from.String(), to.String())
}
