package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// want is what waiting Jobs that are alike ask of one kind of device.
type want struct {
	queue, reason, selector string
	// each is for the largest pod, and all for the whole Job.
	each, all int64
}

// demand counts the waiting Jobs by what they want, so that a long queue costs each worker little.
type demand struct {
	wants  map[corev1.ResourceName]map[want]int
	queues map[string]*v1alpha1.ClusterQueue
	// shared is cohorts' own quota, by cohort and flavor.
	shared map[[2]string]corev1.ResourceList
}

func newDemand(f Facts) demand {
	d := demand{map[corev1.ResourceName]map[want]int{}, map[string]*v1alpha1.ClusterQueue{}, map[[2]string]corev1.ResourceList{}}
	for _, c := range f.Cohorts {
		for _, flavor := range c.Spec.Flavors {
			d.shared[[2]string{c.Name, flavor.Name}] = flavor.Quota
		}
	}
	for _, q := range f.Queues {
		d.queues[q.Name] = q
	}
	for _, w := range f.Workloads {
		if !w.Pending() {
			continue
		}
		wants := map[corev1.ResourceName]want{}
		for _, set := range w.Spec.PodSets {
			for name := range set.Requests {
				if !resources.IsDevice(name) {
					continue
				}
				if each, others := devicesIn(set.Requests, name), wants[name]; each > 0 && set.Count > 0 {
					wants[name] = want{w.Spec.ClusterQueue, w.Status.Reason, w.Spec.ClusterSelector, max(others.each, each), min(others.all+each*int64(set.Count), 1<<61)}
				}
			}
		}
		for name, wanted := range wants {
			if d.wants[name] == nil {
				d.wants[name] = map[want]int{}
			}
			d.wants[name][wanted]++
		}
	}
	return d
}

// whyIdle says what keeps the waiting Jobs from a worker's idle GPUs, the commonest causes first.
func (d demand) whyIdle(worker *v1alpha1.RemoteCluster, s *supply) string {
	switch {
	case s.Idle == 0 || len(d.wants[s.Resource]) == 0:
		return ""
	case !takesJobs(worker):
		return "the worker is cordoned"
	}
	causes := map[string]int{}
	for wanted, jobs := range d.wants[s.Resource] {
		causes[d.cause(wanted, worker, s)] += jobs
	}
	var parts []string
	for _, cause := range slices.SortedFunc(maps.Keys(causes), func(a, b string) int { return cmp.Or(causes[b]-causes[a], cmp.Compare(a, b)) }) {
		parts = append(parts, fmt.Sprintf("%s (%s)", cause, Plural(causes[cause], "Job")))
	}
	return events.Join(parts, "; ")
}

func (d demand) cause(w want, worker *v1alpha1.RemoteCluster, s *supply) string {
	var most int64
	for _, n := range s.Nodes {
		most = max(most, n.Idle)
	}
	selector, err := labels.Parse(w.selector)
	switch q := d.queues[w.queue]; {
	case w.reason != "" && w.reason != events.ReasonWaitingForRoom:
		return w.reason
	case q == nil:
		return "their queue could not be read"
	case !s.queues.Has(w.queue):
		return "queue " + w.queue + " has no flavor for them"
	case err != nil || !selector.Matches(labels.Set(worker.Labels)):
		return "the cluster selector leaves this worker out"
	case w.each > most:
		return fmt.Sprintf("a pod needs more than the %d that one node has idle", most)
	case w.all > s.Idle:
		return fmt.Sprintf("all pods together need more than %d", s.Idle)
	case w.all > d.quotaLeft(q, s):
		return "queue " + w.queue + " is at its quota"
	case w.reason == "":
		return "just queued"
	}
	return "an earlier Job comes first, or another resource is short"
}

// quotaLeft is the most that a queue could still take of a supply's flavors. In a cohort it counts all that is unused as lent.
func (d demand) quotaLeft(q *v1alpha1.ClusterQueue, s *supply) (most int64) {
	unused := func(q *v1alpha1.ClusterQueue, flavor v1alpha1.Flavor) int64 {
		used := amountOf(q.Status.FlavorsReservation, Usage{Flavor: flavor.Name, Resource: s.Resource})
		return devicesIn(flavor.Quota, s.Resource) - devicesIn(corev1.ResourceList{s.Resource: *used}, s.Resource)
	}
	for _, flavor := range q.Spec.Flavors {
		if !slices.Contains(strings.Split(s.Flavor, ","), flavor.Name) {
			continue
		}
		left := unused(q, flavor)
		if _, limited := flavor.BorrowingLimit[s.Resource]; q.Status.Cohort != "" {
			inCohort := devicesIn(d.shared[[2]string{q.Status.Cohort, flavor.Name}], s.Resource)
			for _, other := range d.queues {
				if i := slices.IndexFunc(other.Spec.Flavors, func(f v1alpha1.Flavor) bool { return f.Name == flavor.Name }); i >= 0 && other.Status.Cohort == q.Status.Cohort {
					inCohort += unused(other, other.Spec.Flavors[i])
				}
			}
			if limited {
				inCohort = min(inCohort, left+devicesIn(flavor.BorrowingLimit, s.Resource))
			}
			left = inCohort
		}
		most = max(most, left)
	}
	return most
}
