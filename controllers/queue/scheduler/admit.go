package scheduler

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// contends reports whether a Workload waits for this queue, and not for something else.
func (p *pass) contends(w *v1alpha1.QueuedWorkload) bool {
	if !w.Pending() || workload.WaitsForQuota(w) && len(w.Status.QuotaWait.FullFlavors) == 0 {
		return false
	}
	if w.Status.NotBefore != nil {
		if left := w.Status.NotBefore.Sub(p.Now); left > 0 {
			p.Recheck = control.Sooner(p.Recheck, left)
			return false
		}
	}
	// If either is missing, then a cache is behind or the Workload is about to leave the queue.
	_, known := p.Namespaces[w.Namespace]
	return known && p.localQueue(w) != nil
}

// admit goes through the queue in order, until the batch is settled.
func (p *pass) admit(pending []*v1alpha1.QueuedWorkload) {
	namespaces, _ := metav1.LabelSelectorAsSelector(p.Queue.Spec.NamespaceSelector) // If this fails, the queue is not Active.
	name, blocked := p.Queue.Name, false
	for _, w := range pending {
		switch {
		case !p.batch.Visit(w):
			return
		case p.Active.Reason != v1alpha1.ReasonReady:
			p.wait(w, events.ReasonQueueInactive, func() string { return fmt.Sprintf("waiting for ClusterQueue %q: %s", name, p.Active.Message) })
		case p.localQueue(w).Spec.StopPolicy.Holds():
			p.wait(w, events.ReasonQueueInactive, func() string {
				return fmt.Sprintf("waiting for LocalQueue %q: its stopPolicy is %s", w.Spec.LocalQueue, p.localQueue(w).Spec.StopPolicy)
			})
		case !namespaces.Matches(p.Namespaces[w.Namespace]):
			p.wait(w, events.ReasonNamespaceNotSelected, func() string {
				return fmt.Sprintf("ClusterQueue %q cannot admit this Job: its namespaceSelector does not select namespace %q", name, w.Namespace)
			})
		default:
			if lacksRoom := p.try(w, blocked); lacksRoom && p.Queue.Spec.QueueingStrategy == v1alpha1.StrictFIFO {
				blocked = true
			}
		}
	}
}

// try admits a Workload, or says why not. It reports whether the Workload waits for room alone: one
// that could not run in an empty queue either must not stand in others' way.
func (p *pass) try(w *v1alpha1.QueuedWorkload, blocked bool) (lacksRoom bool) {
	name, quota := p.Queue.Name, p.flavors.Quota
	job, errSelector := p.workers.For(w)
	options, errFlavors := p.flavors.Options(w)
	if err := cmp.Or(errSelector, errFlavors); err != nil {
		if !workload.WaitsForQuota(w) {
			p.wait(w, events.ReasonInadmissible, func() string { return fmt.Sprintf("ClusterQueue %q cannot admit this Job: %v", name, err) })
		}
		return false
	}
	if why := job.FindHome(); why != nil {
		p.wait(w, events.ReasonRecovering, why)
		return false
	}
	find := func(rooms ...flavor.Amounts) (flavor.Choice, bool) { return job.Find(options, rooms...) }
	if !blocked {
		if chosen, found := find(p.free, p.soon); found {
			entry := v1alpha1.AssignmentSetAside{
				Namespace: w.Namespace, Name: w.Name, ResourceVersion: w.ResourceVersion, PodSets: chosen.PodSets(), Cluster: job.Best(chosen),
			}
			p.take(w, entry.PodSets, entry.Cluster)
			p.batch.Offer(entry)
			return false
		}
	}
	if workload.WaitsForQuota(w) {
		return false // It only takes what is free in its other flavors.
	}
	if _, found := find(quota); !found {
		if _, found := options.Search(flavor.Any, quota); found {
			p.wait(w, events.ReasonNoWorker, func() string { return job.WhyNoWorker(options, quota) })
		} else {
			p.wait(w, events.ReasonInadmissible, func() string {
				return fmt.Sprintf("ClusterQueue %q cannot admit this Job: %s", name, options.WhyTooLarge(quota))
			})
		}
		return false
	}

	why := func() string { return options.WhyNoRoom(quota, p.free, p.soon) }
	if blocked {
		why = func() string { return "it is StrictFIFO, and a Job ahead of this one waits for room" }
	} else if p.preemptFor(w, find) {
		why = func() string { return "other Jobs are stopping, and their room is held for this one" }
	}
	p.wait(w, events.ReasonWaitingForRoom, func() string { return fmt.Sprintf("waiting for ClusterQueue %q: %s", name, why()) })
	return true
}

func (p *pass) wait(w *v1alpha1.QueuedWorkload, reason string, message func() string) {
	p.Waiting = append(p.Waiting, Waiter{w, reason, message})
}
