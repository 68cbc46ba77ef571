package room

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// ErrNotListed means that the arbiter cannot tell yet. Any other error of its is a refusal, for the Job's user.
var ErrNotListed = errors.New("its Nodes and Pods have not been listed yet")

// ErrNeverFits is a refusal for which waiting for other Jobs would not help.
var ErrNeverFits = errors.New("even when empty")

// hubState is what the hub says of a worker.
type hubState struct {
	// workloads is those that are assigned to it or hold room on it. They are the cache's own.
	workloads   []*v1alpha1.QueuedWorkload
	autoscaling bool
}

// Arbiter decides which Jobs get the room on one worker. Its methods make no request.
type Arbiter struct {
	name  string
	nodes func() *worker.NodeSnapshot
	pods  *podWatch
	// hub returns nil until its caches are ready.
	hub func() *hubState
	now func() time.Time
	// wake asks for a Workload to be reconciled, as an answer about it has changed.
	wake    func(client.ObjectKey)
	changed notify.Signal

	mu   sync.Mutex // guards the fields below
	view *view
	// claims and holds are by the Workload's UID, and unfit is by shape.
	claims map[types.UID]*claim
	holds  map[types.UID]*hold
	unfit  map[string]unfit
	// accepted is the highest number that a claim has had.
	accepted int64
}

// unfit is a Job that was declined for want of room.
type unfit struct {
	job      fit.Job
	declined time.Time
}

func newArbiter(name string, ownerLabels []string) *Arbiter {
	changed := notify.New()
	return &Arbiter{
		name: name, changed: changed, pods: &podWatch{ownerLabels: ownerLabels, changed: changed, index: newPodIndex()},
		claims: map[types.UID]*claim{}, holds: map[types.UID]*hold{}, unfit: map[string]unfit{},
	}
}

// Changed says that one of the worker's Workloads has.
func (a *Arbiter) Changed() { a.changed.Raise() }

// Admit takes room for all the pods of an assigned Workload, and returns how to steer them there. It gives
// the same answer for as long as the attempt lasts, and the room comes back when that ends.
func (a *Arbiter) Admit(w *v1alpha1.QueuedWorkload) (Steering, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c := a.claimOf(w); c != nil {
		return c.steering, nil
	}
	defer a.changed.Raise()
	c, now := &claim{seats: map[seat]int{}}, a.now()
	c.follow(w)

	// A view that is a moment old is good enough to accept a Job, but never to decline one.
	var plan fit.Plan
	var short *fit.Shortage
	recent := a.view != nil && now.Sub(a.view.made).Abs() < viewLife*time.Duration(len(a.view.Nodes)+len(a.claims))
	if recent {
		plan, short = a.view.Place(c.job, now)
	}
	if !recent || short != nil {
		if !a.refresh() {
			return nil, ErrNotListed
		}
		plan, short = a.view.Place(c.job, now)
	}
	if short != nil && !a.view.takesAll() {
		if _, never := a.view.Emptied().Place(c.job, now); never != nil {
			return nil, fmt.Errorf("%s, %w", never.Explain(a.name), ErrNeverFits)
		}
		a.noteUnfit(c.job, now)
		return nil, errors.New(short.Explain(a.name))
	}

	c.steering = steer(a.view, w, c.job, plan, now)
	c.sitBy(a.view, plan)
	a.enter(c)
	return c.steering, nil
}

// Record notes the copy of an attempt that was admitted, or that adopts one which runs already. It returns
// the number for [v1alpha1.Assignment.Accepted].
func (a *Arbiter) Record(w *v1alpha1.QueuedWorkload, copyUID types.UID) int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.claimOf(w)
	if c == nil {
		c = &claim{}
		c.follow(w)
		a.enter(c)
	}
	c.copyUID = copyUID
	return c.accepted
}

// Unscheduled reports on the pods of an attempt. known is false if the worker's Pods are not watched.
func (a *Arbiter) Unscheduled(w *v1alpha1.QueuedWorkload) (u Unscheduled, known bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.view == nil || a.claimOf(w) == nil {
		a.refresh()
	}
	if c := a.claimOf(w); c != nil {
		u = c.unscheduled
	}
	return u, a.view != nil && a.view.podFailure == nil
}

func (a *Arbiter) claimOf(w *v1alpha1.QueuedWorkload) *claim {
	if c := a.claims[w.UID]; c != nil && c.workload.Status.Attempt == w.Status.Attempt && c.ended.IsZero() {
		return c
	}
	return nil
}

// enter numbers a new claim, which takes the place of its Workload's hold. The clock keeps the numbers
// rising through a handover.
func (a *Arbiter) enter(c *claim) {
	uid := c.workload.UID
	a.accepted = max(a.accepted+1, a.now().UnixMilli())
	c.accepted, a.claims[uid] = a.accepted, c
	if h := a.holds[uid]; h != nil {
		a.view.release(uid, h)
		delete(a.holds, uid)
	}
}

func (a *Arbiter) noteUnfit(job fit.Job, now time.Time) {
	if a.unfit[job.Shape()] = (unfit{job, now}); len(a.unfit) > v1alpha1.MaxOfferRefusals {
		delete(a.unfit, slices.MinFunc(slices.Collect(maps.Keys(a.unfit)), func(x, y string) int { return a.unfit[x].declined.Compare(a.unfit[y].declined) }))
	}
}

// refresh works out a new view, and reports false if it cannot yet.
func (a *Arbiter) refresh() bool {
	nodes, hub := a.nodes(), a.hub()
	if nodes == nil || hub == nil {
		return false
	}
	v, needy := a.observe(nodes, hub)
	if v == nil {
		return false
	}
	a.view = v
	a.followHolds(hub.workloads)
	for uid, h := range a.holds {
		v.hold(uid, h)
	}
	seatAll(v, needy)
	a.planHolds()
	return true
}

// observe returns the room that the worker's pods leave, and the claims that need some of it.
func (a *Arbiter) observe(nodes *worker.NodeSnapshot, hub *hubState) (v *view, needy []*claim) {
	a.pods.mu.Lock()
	defer a.pods.mu.Unlock()
	if !a.pods.settled {
		return nil, nil
	}
	index := a.pods.index
	if a.pods.failure != nil {
		index = newPodIndex()
	}
	if a.view != nil && a.view.source == nodes {
		v = newView(a.view.site, index, a.now())
	} else {
		v = newView(siteOf(nodes), index, a.now())
	}
	v.autoscaling, v.podFailure = hub.autoscaling, a.pods.failure

	a.followClaims(hub.workloads, v.made)
	for uid, c := range a.claims {
		before := c.unscheduled
		if c.observe(v, index) {
			needy = append(needy, c)
		}
		if c.unscheduled != before {
			a.wake(client.ObjectKeyFromObject(c.workload))
		}
		// Until the watch shows that its pods have gone, they must not look like foreign ones that stay.
		if !c.ended.IsZero() && (len(c.takes) == 0 || v.made.Sub(c.ended) > podLag) {
			delete(a.claims, uid)
		}
	}
	return v, needy
}

// followClaims has a claim for each attempt with a recorded copy, and ends those whose attempts are over.
func (a *Arbiter) followClaims(workloads []*v1alpha1.QueuedWorkload, now time.Time) {
	live := make(map[*claim]bool, len(a.claims))
	for _, w := range workloads {
		if !w.Reserving() || workload.Cluster(w) != a.name {
			continue
		}
		c := a.claimOf(w)
		if c == nil && w.Status.Assignment.CopyUID != "" {
			c = &claim{}
			a.claims[w.UID] = c
		}
		if c != nil {
			c.follow(w)
			live[c], a.accepted = true, max(a.accepted, c.accepted)
		}
	}
	for _, c := range a.claims {
		if !live[c] && c.ended.IsZero() {
			c.ended = now
		}
	}
}
