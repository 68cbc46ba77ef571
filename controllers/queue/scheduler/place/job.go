package place

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/internal/kube/events"
)

// Job is a waiting Workload, with the workers that could take it.
type Job struct {
	*v1alpha1.QueuedWorkload
	workers  *Workers
	selector labels.Selector
	// accepts remembers the answers of the workers that were asked.
	accepts map[*worker]bool
	// home, if set, is the only worker that the Job may have, since it may be running there.
	home *worker
}

// For fails if w's cluster selector is not valid.
func (ws *Workers) For(w *v1alpha1.QueuedWorkload) (*Job, error) {
	selector, err := labels.Parse(w.Spec.ClusterSelector)
	if err != nil {
		return nil, fmt.Errorf("its cluster selector is not valid: %w", err)
	}
	return &Job{QueuedWorkload: w, workers: ws, selector: selector, accepts: map[*worker]bool{}}, nil
}

// Find returns the best choice for which there is both room and a worker. Flavors come in order,
// unless only a later one leads to a worker on which the Job has not failed to start.
func (j *Job) Find(options flavor.Options, rooms ...flavor.Amounts) (flavor.Choice, bool) {
	except := func(avoided []string) func(flavor.Choice) bool {
		return func(chosen flavor.Choice) bool {
			return j.workers.onHub || slices.ContainsFunc(j.workers.all, func(w *worker) bool { return !slices.Contains(avoided, w.Name) && j.runsOn(w, chosen) })
		}
	}
	if avoided := j.Status.AvoidClusters; len(avoided) > 0 {
		if chosen, found := options.Search(except(avoided), rooms...); found {
			return chosen, true
		}
	}
	return options.Search(except(nil), rooms...)
}

// Best returns the worker for a choice that Find returned, or nil on the hub.
func (j *Job) Best(chosen flavor.Choice) *v1alpha1.ClusterReference {
	if j.workers.onHub {
		return nil
	}
	able := slices.DeleteFunc(slices.Clone(j.workers.all), func(w *worker) bool { return !j.runsOn(w, chosen) })
	best := slices.MinFunc(able, preference(j.QueuedWorkload))
	return &v1alpha1.ClusterReference{Name: best.Name, UID: best.UID}
}

func (j *Job) runsOn(w *worker, chosen flavor.Choice) bool {
	if !w.offers(chosen) {
		return false
	}
	// A user can claim any home, so only a listed copy excuses a Job from the usual checks.
	if j.home != nil && (w != j.home || j.workers.HasCopy(j.QueuedWorkload)) {
		return w == j.home
	}
	if _, asked := j.accepts[w]; !asked {
		j.accepts[w] = j.selector.Matches(labels.Set(w.Labels)) && w.refusal(j.Spec.PodSets) == nil
	}
	return j.accepts[w]
}

// WhyNoWorker explains why Find fails although the Job fits in the quota.
func (j *Job) WhyNoWorker(options flavor.Options, quota flavor.Amounts) string {
	if j.home != nil {
		return fmt.Sprintf("waiting for worker %q, where it may be running: that is unschedulable, or has no place for it under ClusterQueue %q", j.home.Name, j.workers.queue)
	}
	var refusals []string
	selected := false
	for _, w := range j.workers.all {
		if !j.selector.Matches(labels.Set(w.Labels)) {
			continue
		}
		selected = true
		if _, hasFlavors := options.Search(w.offers, quota); !hasFlavors {
			continue
		}
		if err := w.refusal(j.Spec.PodSets); err != nil {
			refusals = append(refusals, fmt.Sprintf("%s: %v", w.Name, err))
		}
	}
	slices.Sort(refusals)
	switch {
	case len(j.workers.all) == 0:
		return "waiting for a worker: there is no RemoteCluster"
	case !selected:
		return fmt.Sprintf("waiting for a worker: none matches the Job's cluster selector %q", j.Spec.ClusterSelector)
	case len(refusals) == 0:
		return fmt.Sprintf("waiting for a worker: none that the Job may use has the flavors that it needs from ClusterQueue %q", j.workers.queue)
	}
	return "waiting for a worker: " + events.Join(refusals, "; ")
}
