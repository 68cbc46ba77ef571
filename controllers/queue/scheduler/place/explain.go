package place

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/internal/kube/events"
)

// maxNamed is how many workers a message about room names: those that come nearest.
const maxNamed = 3

// Outgrown reports whether the Job fits no worker only because of pods that are not the fleet's, and in which flavors.
func (j *Job) Outgrown(options flavor.Options, quota flavor.Room) (flavor.Choice, bool) {
	return j.search(options, quota, func(w *worker, _ flavor.Choice, a ask) bool { return j.whyNever(w, a) == "" })
}

// whyNever says what an empty worker would lack.
func (j *Job) whyNever(w *worker, a ask) string {
	if w.unknown() {
		return ""
	}
	if _, short := w.offer.room.Emptied().Place(a.Job, j.workers.now); short != nil {
		return short.Needs() + "; " + short.Has("even when empty, it")
	}
	return ""
}

// WhyNoRoom says what the Job needs of nodes in the chosen flavors, and what the nearest workers have.
func (j *Job) WhyNoRoom(chosen flavor.Choice) string {
	type lack struct {
		missing    int
		needs, has string
	}
	var lacks []lack
	a := j.ask(chosen)
	for _, w := range j.ableWorkers() {
		if !j.site.has(w, chosen) {
			continue
		}
		_, short := w.room.Place(a.Job, j.workers.now)
		switch why := w.unfit(a); {
		case why != "":
			lacks = append(lacks, lack{has: why})
		case short != nil && !w.unknown():
			lacks = append(lacks, lack{short.Missing(), short.Needs(), short.Has(w.Name)})
		case j.refuses(w, v1alpha1.RefusedNoRoom, 0):
			lacks = append(lacks, lack{has: j.refusal(w, v1alpha1.RefusedNoRoom, false).Message})
		}
	}
	slices.SortFunc(lacks, func(a, b lack) int { return cmp.Or(a.missing-b.missing, cmp.Compare(a.has, b.has)) })
	var parts []string
	said := ""
	for _, l := range lacks[:min(len(lacks), maxNamed)] {
		if l.needs != said && l.needs != "" {
			parts = append(parts, l.needs)
		}
		parts, said = append(parts, l.has), l.needs
	}
	for _, w := range j.workers.all {
		if j.refuses(w, v1alpha1.RefusedLacking, 0) {
			parts = append(parts, j.objection(w))
		}
	}
	return cmp.Or(events.Join(parts, "; "), "no worker has room for all its pods")
}

// WhyNoWorker explains why no worker could take the Job although it fits in the quota. declined means that one
// has said what it lacks.
func (j *Job) WhyNoWorker(options flavor.Options, quota flavor.Room) (why func() string, declined bool) {
	declined = slices.ContainsFunc(j.workers.all, func(w *worker) bool { return j.refuses(w, v1alpha1.RefusedLacking, 0) })
	return func() string { return j.whyNoWorker(options, quota) }, declined
}

func (j *Job) whyNoWorker(options flavor.Options, quota flavor.Room) string {
	if j.home != nil {
		return fmt.Sprintf("waiting for worker %q, where it may be running: that is unschedulable, or has no place for it under ClusterQueue %q", j.home.Name, j.site.queue)
	}
	var objections []string
	selected := false
	for _, w := range j.workers.all {
		if !j.selector.Matches(labels.Set(w.Labels)) {
			continue
		}
		selected = true
		chosen, hasFlavors := options.Search(func(chosen flavor.Choice) bool { return j.site.has(w, chosen) }, quota)
		switch {
		case !hasFlavors:
		case j.refuses(w, v1alpha1.RefusedLacking, 0):
			objections = append(objections, j.refusal(w, v1alpha1.RefusedLacking, false).Message) // It names the worker.
		default:
			objections = append(objections, w.Name+": "+cmp.Or(j.objection(w), j.whyNever(w, j.ask(chosen))))
		}
	}
	slices.Sort(objections)
	switch {
	case len(j.workers.all) == 0:
		return "waiting for a worker: there is no RemoteCluster"
	case !selected:
		return fmt.Sprintf("waiting for a worker: none matches the Job's cluster selector %q", j.Spec.ClusterSelector)
	case len(objections) == 0:
		return fmt.Sprintf("waiting for a worker: none that the Job may use has the flavors that it needs from ClusterQueue %q", j.site.queue)
	}
	return "waiting for a worker: " + events.Join(objections, "; ")
}
