package quota

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/internal/share"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// calmWorkloads is the Jobs a second that a replica charges without batching them.
const calmWorkloads = 10

// enqueue asks for a step. The objects that a handover brings have a low priority, as there are thousands of
// them, unless they are awaited.
func enqueue(q control.Queue, name string, delay time.Duration, awaited bool) {
	opts := priorityqueue.AddOpts{After: delay}
	if awaited {
		opts.Priority = new(0)
	}
	q.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(opts, control.Request(name))
}

// enqueuePod also serves for claims.
func enqueuePod[T client.Object](burst control.BurstDetector, waits func(T) bool) handler.TypedEventHandler[T, reconcile.Request] {
	return control.OnChange(func(_, pod T, q control.Queue) {
		enqueue(q, pod.GetNamespace(), burst.Delay(time.Now(), control.BatchDelay, podBurstDelay), waits(pod))
	})
}

// enqueueShare enqueues the share's namespace or its quota, whichever name gives.
func enqueueShare(delay time.Duration, name func(*v1alpha1.QuotaShare) string) handler.TypedEventHandler[*v1alpha1.QuotaShare, reconcile.Request] {
	return control.OnChange(func(_, s *v1alpha1.QuotaShare, q control.Queue) {
		enqueue(q, name(s), delay, len(s.Status.Wanted) > 0)
	})
}

func enqueueNative() handler.TypedEventHandler[*corev1.ResourceQuota, reconcile.Request] {
	return control.OnChange(func(_, native *corev1.ResourceQuota, q control.Queue) {
		enqueue(q, native.Namespace, control.BatchDelay, false)
	})
}

// enqueueWorkload gathers the events of a burst, since each step reads from the hub. A trickle of Jobs does not wait.
func enqueueWorkload() handler.TypedEventHandler[*v1alpha1.QueuedWorkload, reconcile.Request] {
	burst := control.NewBurstDetector(calmWorkloads, calmWorkloads)
	return control.OnChange(func(before, w *v1alpha1.QueuedWorkload, q control.Queue) {
		switch now := time.Now(); {
		case workload.PhaseOf(w) == v1alpha1.WorkloadReserved:
			burst.Count(1, now)
			enqueue(q, w.Namespace, burst.Delay(now, 0, workloadBurstDelay), true)
		case share.Concerns(w) || before != nil && share.Concerns(before):
			enqueue(q, w.Namespace, burst.Delay(now, control.BatchDelay, workloadBurstDelay), false)
		}
	})
}
