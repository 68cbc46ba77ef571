package pods

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/handle"
	"github.com/shardfleet/shardfleet/shard"
)

// gate consults no cache, which might not know the quota yet. The quota controller releases a pod
// that no quota turns out to charge.
func gate(_ context.Context, req admission.Request, pod *corev1.Pod) admission.Response {
	if pod.Spec.NodeName != "" {
		return admission.Denied(fmt.Sprintf("a ClusterQuota applies to namespace %q, and a pod with spec.nodeName cannot wait for it "+
			"at a scheduling gate: choose the node with spec.nodeSelector or node affinity", req.Namespace))
	}
	changes := handle.LabelPatch(pod, v1alpha1.WaitingLabel, strconv.Itoa(shard.NamespaceKey(req.Namespace).Partition()))
	if !quotaspec.Gated(pod) {
		gates := slices.Concat(pod.Spec.SchedulingGates, []corev1.PodSchedulingGate{{Name: v1alpha1.QuotaGate}})
		changes = append(changes, jsonpatch.NewOperation("add", "/spec/schedulingGates", gates))
	}
	return admission.Patched("", changes...)
}

// create sees a new pod as every mutating webhook has left it.
func (v validator) create(ctx context.Context, req admission.Request, pod *corev1.Pod) admission.Response {
	finder := v.cached
	if !waiting(pod) {
		// Either another webhook undid ours, or the quota has just come or gone.
		finder = v.live
	}
	quotas, err := finder.In(ctx, req.Namespace)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return handle.Verdict(checkCreate(quotas, pod))
}

func waiting(pod *corev1.Pod) bool {
	return quotaspec.Gated(pod) && pod.Labels[v1alpha1.WaitingLabel] != ""
}

func checkCreate(quotas []*quotaspec.Quota, pod *corev1.Pod) error {
	if i := slices.IndexFunc(quotas, (*quotaspec.Quota).GatesPods); i >= 0 && !waiting(pod) {
		return fmt.Errorf("ClusterQuota %q needs the scheduling gate %s and the label %s on this pod: "+
			"try again, and if this persists look for a mutating webhook that removes them",
			quotas[i].Name, v1alpha1.QuotaGate, v1alpha1.WaitingLabel)
	}
	for _, q := range quotas {
		if err := q.CheckRequests(pod); err != nil && q.InScope(pod) {
			return fmt.Errorf("failed quota: %s: %w", q.Name, err)
		}
	}
	return nil
}
