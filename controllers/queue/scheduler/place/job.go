package place

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// maxChoices bounds the choices of flavors, whole or in part, that one search packs onto nodes.
const maxChoices = 512

// Job is a waiting Workload, with the workers that could take it.
type Job struct {
	*v1alpha1.QueuedWorkload
	workers  *Workers
	site     *site
	selector labels.Selector
	// home, if set, is the only worker that the Job may have, since it may be running there.
	home *worker
	// able is the workers that would take it if they had room, once listed is set.
	able   []*worker
	listed bool
	// asked is the last ask that outranks nothing, for the flavors in askedFor.
	asked    ask
	askedFor []string
}

// Spot is flavors for a Job, and a worker that has room for it in those.
type Spot struct {
	flavor.Choice
	// Cluster is nil on the hub.
	Cluster  *v1alpha1.ClusterReference
	Outranks []types.UID
}

// For fails if w's cluster selector is not valid.
func (ws *Workers) For(w *v1alpha1.QueuedWorkload, queue *v1alpha1.ClusterQueue) (*Job, error) {
	selector, err := labels.Parse(w.Spec.ClusterSelector)
	if err != nil {
		return nil, fmt.Errorf("its cluster selector is not valid: %w", err)
	}
	return &Job{QueuedWorkload: w, workers: ws, site: ws.siteOf(queue), selector: selector}, nil
}

// adopts reports whether the Job's copy is on its home. A user can claim any home, so only that excuses it from the usual checks.
func (j *Job) adopts() bool { return j.home != nil && j.workers.HasCopy(j.QueuedWorkload) }

func (j *Job) ableWorkers() []*worker {
	if !j.listed {
		j.listed, j.able = true, slices.DeleteFunc(slices.Clone(j.workers.all), func(w *worker) bool {
			return j.home != nil && w != j.home || !j.adopts() && (!j.selector.Matches(labels.Set(w.Labels)) || j.objection(w) != "")
		})
	}
	return j.able
}

// objection says why a worker that the Job selects cannot take it, however much room it has.
func (j *Job) objection(w *worker) string {
	kind := schema.FromAPIVersionAndKind(j.Spec.Job.APIVersion, j.Spec.Job.Kind).GroupKind()
	switch node := w.Status.VirtualNode; {
	case w.DeletionTimestamp != nil:
		return "it is being deleted"
	case w.Spec.Unschedulable:
		return "it is unschedulable"
	case node != nil && node.Cordoned:
		return "its virtual node is cordoned"
	case !w.active:
		return "it is not Active"
	case w.offer != nil && slices.Contains(w.offer.MissingKinds, kind.String()):
		return fmt.Sprintf("it does not serve %s %s to the fleet; install that kind's CRD and controller there, and run shardfleet join again", j.Spec.Job.APIVersion, kind.Kind)
	case j.refuses(w, v1alpha1.RefusedLacking, 0):
		return j.refusal(w, v1alpha1.RefusedLacking, false).Message
	}
	return ""
}

func (j *Job) refusal(w *worker, cause v1alpha1.RefusalCause, preempting bool) *v1alpha1.Refusal {
	for i, r := range j.Status.Refusals {
		if r.Cluster == w.Name && r.Cause == cause && r.Preempting == preempting {
			return &j.Status.Refusals[i]
		}
	}
	return nil
}

// refuses reports whether a worker's refusal stands, if it lasts for so much longer than the worker said.
func (j *Job) refuses(w *worker, cause v1alpha1.RefusalCause, longer time.Duration) bool {
	r := j.refusal(w, cause, false)
	return r != nil && r.Until.Add(longer).After(j.workers.now)
}

// ask is those of a Job's pods that have flavors in a choice.
type ask struct {
	fit.Job
	shape string
}

func (j *Job) ask(chosen flavor.Choice) ask {
	if names := chosen.Names(); j.askedFor == nil || !slices.Equal(names, j.askedFor) {
		j.asked, j.askedFor = j.askOutranking(chosen, nil), names
	}
	return j.asked
}

func (j *Job) askOutranking(chosen flavor.Choice, outranks []types.UID) ask {
	given := chosen.PodSets()
	job := fit.JobOf(j.QueuedWorkload, given, outranks)
	job.PodSets = slices.DeleteFunc(job.PodSets, func(set fit.PodSet) bool {
		return !slices.ContainsFunc(given, func(g v1alpha1.PodSetAssignment) bool { return g.Name == set.Name })
	})
	return ask{job, job.Shape()}
}

// search returns the best choice in room for which some worker passes a test.
func (j *Job) search(options flavor.Options, room flavor.Room, test func(*worker, flavor.Choice, ask) bool) (flavor.Choice, bool) {
	choices := 0
	return options.Search(func(chosen flavor.Choice) bool {
		has := func(w *worker) bool { return j.site.has(w, chosen) }
		if j.site.onHub || len(chosen) == 0 && len(options) > 0 {
			return j.site.onHub || slices.ContainsFunc(j.ableWorkers(), has)
		}
		if choices++; choices > maxChoices {
			return false
		}
		a := j.ask(chosen)
		return slices.ContainsFunc(j.ableWorkers(), func(w *worker) bool { return has(w) && test(w, chosen, a) })
	}, room)
}

// Find returns the best spot that has room now. Flavors come in order, unless only a later one leads to a worker
// on which the Job has not failed to start. A worker whose room is unknown takes what fits on no other.
func (j *Job) Find(options flavor.Options, room flavor.Room) (Spot, bool) {
	avoidances := [][]string{nil}
	if len(j.Status.AvoidClusters) > 0 {
		avoidances = [][]string{j.Status.AvoidClusters, nil}
	}
	for _, avoided := range avoidances {
		for _, blindly := range []bool{false, true} {
			test := func(w *worker, chosen flavor.Choice, a ask) bool {
				return !slices.Contains(avoided, w.Name) && j.bid(w, chosen, a, blindly) != nil
			}
			chosen, found := j.search(options, room, test)
			if !found {
				continue
			}
			if j.site.onHub {
				return Spot{Choice: chosen}, true
			}
			var best *bid
			a := j.ask(chosen)
			for _, w := range j.ableWorkers() {
				if !j.site.has(w, chosen) || slices.Contains(avoided, w.Name) {
					continue
				}
				if b := j.bid(w, chosen, a, blindly); b != nil && (best == nil || j.compare(b, best, a) < 0) {
					best = b
				}
			}
			return Spot{chosen, best.reference(), best.outranks}, true
		}
	}
	return Spot{}, false
}

// bid is a worker that has room, and how the Job would lie there.
type bid struct {
	*worker
	*fit.Plan
	outranks []types.UID
}

// bid returns nil unless the Job may be proposed to the worker now.
func (j *Job) bid(w *worker, chosen flavor.Choice, a ask, blindly bool) *bid {
	switch {
	case j.adopts():
		return &bid{w, &fit.Plan{}, nil}
	case j.refuses(w, v1alpha1.RefusedNoRoom, 0):
		return nil
	case blindly && w.unknown() && w.unfit(a) == "":
		return &bid{w, &fit.Plan{}, nil}
	case blindly:
		return nil
	}
	if plan := w.plan(a, j.workers.now); plan != nil {
		return &bid{w, plan, nil}
	}
	if later := j.outranked(w); len(later) > 0 {
		if plan := w.plan(j.askOutranking(chosen, later), j.workers.now); plan != nil {
			return &bid{w, plan, later}
		}
	}
	return nil
}

// unfit returns why the worker's owner has declined Jobs of this shape, if it still would.
func (w *worker) unfit(a ask) string {
	if w.offer != nil {
		if i := slices.IndexFunc(w.offer.Unfit, func(u v1alpha1.UnfitShape) bool { return u.Shape == a.shape }); i >= 0 {
			return cmp.Or(w.offer.Unfit[i].Message, w.Name+" has declined it")
		}
	}
	return ""
}

func (w *worker) plan(a ask, now time.Time) *fit.Plan {
	if w.offer == nil || w.offer.Blind {
		return nil
	}
	plan, known := w.plans[a.shape]
	if !known {
		if placed, short := w.room.Place(a.Job, now); short == nil && w.unfit(a) == "" {
			plan = &placed
		}
		if w.plans == nil {
			w.plans = map[string]*fit.Plan{}
		}
		w.plans[a.shape] = plan
	}
	return plan
}

// compare puts first the workers on which the Job has not failed to start, or failed longest ago, then the one where it
// may have left a copy or its results. A Job with devices then goes where it leaves the most for large Jobs, and any other
// to the least loaded. A hash breaks ties, or every idle pool would choose the same worker.
func (j *Job) compare(a, b *bid, needs ask) int {
	key := func(b *bid) []float64 {
		last, progress := j.Spec.LastWorker, j.Status.Progress
		familiar := last != nil && last.UID == b.UID || progress != nil && progress.Cluster == b.Name
		key := []float64{float64(j.lastFailure(b.worker)), control.OneIf(!familiar), control.OneIf(len(b.outranks) > 0), control.OneIf(b.Scattered)}
		if needs.UsesDevices() && len(b.Parts) > 0 {
			return append(key, float64(b.Broken), float64(b.Leftover), b.freeShare(needs.Total()))
		}
		return append(key, b.load)
	}
	if order := slices.Compare(key(a), key(b)); order != 0 {
		return order
	}
	return j.breakTie(a.worker, b.worker)
}

func (j *Job) breakTie(a, b *worker) int {
	return cmp.Compare(xxhash.Sum64String(a.Name+string(j.UID)), xxhash.Sum64String(b.Name+string(j.UID)))
}

func (j *Job) lastFailure(w *worker) int {
	for i, name := range slices.Backward(j.Status.AvoidClusters) {
		if name == w.Name {
			return i
		}
	}
	return -1
}

// free returns what all the worker's nodes have free.
func (w *worker) free() fit.Amounts {
	free := fit.Amounts{}
	for _, n := range w.room.Nodes {
		free.Add(n.Free, n.Count)
	}
	return free
}

// freeShare returns how many times the worker's free room holds total: its devices, if it has any.
func (w *worker) freeShare(total fit.Amounts) float64 {
	free := w.free()
	var all, devices []float64
	for name, amount := range total {
		share := float64(free[name]) / float64(amount)
		if all = append(all, share); resources.IsDevice(name) {
			devices = append(devices, share)
		}
	}
	switch {
	case len(devices) > 0:
		return slices.Min(devices)
	case len(all) > 0:
		return slices.Min(all)
	}
	return 0
}
