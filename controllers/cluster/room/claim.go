package room

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// claim is the room of one accepted attempt: its pods that have a node, and seats for those that have none.
// Those may not have been made yet, may be between two runs, or may have been displaced.
type claim struct {
	workload *v1alpha1.QueuedWorkload
	job      fit.Job
	// accepted and copyUID are as in the assignment, which may not have them yet.
	accepted int64
	copyUID  types.UID
	steering Steering
	// ended is when the attempt was seen to be over, or zero.
	ended time.Time

	// seats is where its pods are or should go. If lastWhole is not empty, that is newer.
	seats     map[seat]int
	lastWhole []*pod

	// The rest is of the latest view.
	bound       []*pod
	takes       []take
	stuck       bool
	unscheduled Unscheduled
}

// seat is a node for the pods of one set.
type seat struct{ node, set string }

// take is so many times an amount on a node of the view.
type take struct {
	node, times int
	amounts     fit.Amounts
}

// Unscheduled is zero unless the worker's scheduler finds no node for some of a Job's pods.
type Unscheduled struct {
	// Why is what the scheduler first said.
	Why   string
	Since time.Time
	// HoldsDevices means that its other pods have some meanwhile.
	HoldsDevices bool
}

func (c *claim) follow(w *v1alpha1.QueuedWorkload) {
	if a := w.Status.Assignment; w != c.workload {
		c.workload, c.job = w, fit.JobOf(w, a.PodSets, a.Outranks)
		if a.CopyUID != "" {
			c.accepted, c.copyUID, c.steering = a.Accepted, a.CopyUID, nil
		}
	}
}

func (c *claim) stopping() bool {
	return !c.ended.IsZero() || workload.PhaseOf(c.workload) == v1alpha1.WorkloadStopping
}

// observe finds the claim's pods, and reports whether it needs room for more.
func (c *claim) observe(v *view, index *podIndex) (needy bool) {
	c.bound, c.takes, c.stuck = c.bound[:0], c.takes[:0], false
	pods := index.byOwner[idOf(c.workload.Namespace, c.copyUID)]
	if marked := index.byOwner[idOf(c.workload.Namespace, c.workload.Spec.Job.UID)]; len(marked) > len(pods) {
		pods = marked
	}
	why := ""
	for _, p := range pods {
		why = cmp.Or(why, p.unschedulable)
		terminating := !p.graceEnds.IsZero()
		c.stuck = c.stuck || terminating && v.made.Sub(p.graceEnds) > workload.StuckAfter
		i, schedulable := v.index[p.node]
		if schedulable {
			c.takes = append(c.takes, take{i, 1, p.requests})
		}
		// A terminating pod keeps the room for its replacement, unless that cannot use the node.
		if schedulable || p.node != "" && !terminating {
			c.bound = append(c.bound, p)
		}
	}
	if why == "" {
		c.unscheduled = Unscheduled{}
	} else {
		c.unscheduled = Unscheduled{cmp.Or(c.unscheduled.Why, why), cmp.Or(c.unscheduled.Since, v.made), len(c.bound) > 0 && c.job.UsesDevices()}
	}

	wanted := 0
	for _, set := range c.job.PodSets {
		wanted += set.Count
	}
	if len(c.bound) >= wanted {
		c.lastWhole = append(c.lastWhole[:0], c.bound...)
		return false
	}
	return c.ended.IsZero() && (!c.stopping() || v.podFailure != nil)
}

// seatsOf takes each pod for one of the set that it is most like, since no label tells that for every kind.
func (c *claim) seatsOf(v *view, pods []*pod) map[seat]int {
	seats, sets := map[seat]int{}, c.job.PodSets
	counts, allows := make([]int, len(sets)), make([]func(*corev1.Node) bool, len(sets))
	for i := range sets {
		allows[i] = sets[i].Matcher()
	}
	for _, p := range pods {
		best, least := -1, math.Inf(1)
		for i := range sets {
			if counts[i] == sets[i].Count {
				continue
			}
			unlike := distance(p.requests, sets[i].Requests)
			if node := v.node(p.node); node != nil && !allows[i](node) {
				unlike += math.MaxInt16
			}
			if unlike < least {
				best, least = i, unlike
			}
		}
		if best >= 0 {
			counts[best]++
			seats[seat{p.node, sets[best].Name}]++
		}
	}
	return seats
}

// distance sums relative differences, so that bytes weigh no more than devices.
func distance(a, b fit.Amounts) (sum float64) {
	for name, x := range a {
		sum += math.Abs(float64(x-b[name])) / float64(max(x, b[name]))
	}
	for name := range b {
		if a[name] == 0 {
			sum++
		}
	}
	return sum
}

func (c *claim) set(name string) *fit.PodSet {
	if i := slices.IndexFunc(c.job.PodSets, func(s fit.PodSet) bool { return s.Name == name }); i >= 0 {
		return &c.job.PodSets[i]
	}
	return nil
}

// sit takes room on a node for some pods of a set.
func (c *claim) sit(v *view, node int, set *fit.PodSet, pods int) {
	n := &v.Nodes[node]
	n.Free.Add(set.Requests, -pods)
	c.takes = append(c.takes, take{node, pods, set.Requests})
	c.seats[seat{n.Name, set.Name}] += pods
}

func (c *claim) sitBy(v *view, plan fit.Plan) {
	for _, part := range plan.Parts {
		for name, pods := range part.Pods {
			c.sit(v, part.Node, c.set(name), pods)
		}
	}
}

// missing returns, by set, the pods that have no seat.
func (c *claim) missing() map[string]int {
	missing := map[string]int{}
	for _, set := range c.job.PodSets {
		missing[set.Name] = set.Count
	}
	for s, pods := range c.seats {
		missing[s.set] -= pods
	}
	return missing
}

// sitAgain takes the earlier seats that are vacant. Unless it insists, it takes only those with room.
func (c *claim) sitAgain(v *view, earlier map[seat]int, insist bool) {
	missing := c.missing()
	for _, s := range slices.SortedFunc(maps.Keys(earlier), func(a, b seat) int { return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.set, b.set)) }) {
		node, schedulable := v.index[s.node]
		pods := min(earlier[s]-c.seats[s], missing[s.set])
		if !schedulable && insist && pods > 0 {
			// A cordoned node may come back, and then its room is kept for these pods.
			c.seats[s], missing[s.set] = c.seats[s]+pods, missing[s.set]-pods
		}
		if !schedulable || pods <= 0 {
			continue
		}
		set := c.set(s.set)
		if !insist {
			pods = min(pods, v.Nodes[node].Free.Holds(set.Requests))
		}
		if pods > 0 && set.Matcher()(v.Nodes[node].Node) {
			c.sit(v, node, set, pods)
			missing[s.set] -= pods
		}
	}
}

// sitAnywhere takes room for as many of the missing pods as fit. hopeless has the shapes that none fits.
func (c *claim) sitAnywhere(v *view, earlier map[seat]int, hopeless map[string]bool) {
	missing := c.missing()
	for _, set := range c.job.PodSets {
		if set.Count = missing[set.Name]; set.Count <= 0 {
			continue
		}
		if domain, chosen := domainOf(v, &set, c.seats, earlier); chosen {
			set.Selector = labels.Merge(set.Selector, labels.Set{set.Topology: domain})
		}
		rest := fit.Job{PodSets: []fit.PodSet{set}, Outranks: c.job.Outranks}
		shape := rest.Shape()
		if hopeless[shape] {
			continue
		}
		plan, short := v.Place(rest, v.made)
		if short != nil {
			hopeless[shape] = true
			if rest.PodSets[0].Count -= short.Missing(); rest.PodSets[0].Count > 0 {
				plan, _ = v.Place(rest, v.made)
			}
		}
		c.sitBy(v, plan)
	}
}

// domainOf returns the value of its topology label that a set is tied to, if any.
func domainOf(v *view, set *fit.PodSet, seatings ...map[seat]int) (string, bool) {
	for _, seats := range seatings {
		for s := range seats {
			if node := v.node(s.node); node != nil && set.Required && s.set == set.Name {
				return node.Labels[set.Topology], true
			}
		}
	}
	return "", false
}

// seatAll takes room for the pods that have no node: where they were, or else wherever they fit. One that
// fits nowhere still takes its old seat, so that room which comes back bit by bit is kept for it.
func seatAll(v *view, needy []*claim) {
	slices.SortFunc(needy, byAcceptance)
	earlier := make([]map[seat]int, len(needy))
	for i, c := range needy {
		if earlier[i] = c.seats; len(c.lastWhole) > 0 {
			earlier[i], c.lastWhole = c.seatsOf(v, c.lastWhole), nil
		}
		c.seats = c.seatsOf(v, c.bound)
		c.sitAgain(v, earlier[i], false)
	}
	hopeless := map[string]bool{}
	for i, c := range needy {
		c.sitAnywhere(v, earlier[i], hopeless)
	}
	for i, c := range needy {
		c.sitAgain(v, earlier[i], true)
	}
}

func byAcceptance(a, b *claim) int {
	return cmp.Or(cmp.Compare(a.accepted, b.accepted), cmp.Compare(a.workload.UID, b.workload.UID))
}
