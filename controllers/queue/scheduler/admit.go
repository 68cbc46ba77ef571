package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/order"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/place"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// verdict is what becomes of the head of a run.
type verdict struct {
	outcome outcome
	// reason is empty if the Job waits for something other than its queue.
	reason  string
	message func() string
}

type outcome int

const (
	// waits and secondRound hold for the whole run.
	waits outcome = iota
	secondRound
	admitted
	// holds means that it waits while room is cleared for it.
	holds
)

// admit gives each run its turn, until the batch is settled. In a cohort it goes round twice: first for the
// Jobs that are within their queues' quotas, and then, by recent use, for those that would borrow.
func (p *pass) admit(runs []*order.Run) {
	urgent, runs := p.urgent(runs)
	for _, run := range urgent {
		if !p.batch.Settled() {
			p.turn(run)
		}
	}
	scores := order.Scores{Fair: func(name string) bool { return p.queues[name].fair() }, LocalQueue: p.localScore}
	if p.Cohort != nil {
		p.withinQuota = true
		p.walk(runs, scores)
		for _, q := range p.queues {
			maps.DeleteFunc(q.verdicts, func(_ string, v verdict) bool { return v.outcome == secondRound })
		}
		p.withinQuota, runs, scores.Queue = false, p.putOff, p.score
	}
	p.walk(runs, scores)
}

// urgent takes out the Jobs that come before any order. First are those that may be running already, as after a restore of
// the hub. Then come the preemptors, or their victims could get the room back: those that may evict now before the others.
func (p *pass) urgent(runs []*order.Run) (urgent, rest []*order.Run) {
	for _, run := range runs {
		if p.workers.HasCopies() && run.Plain {
			run.Workloads = slices.DeleteFunc(slices.Clone(run.Workloads), func(w *v1alpha1.QueuedWorkload) bool {
				if p.workers.HasCopy(w) {
					urgent = append(urgent, &order.Run{Workloads: []*v1alpha1.QueuedWorkload{w}, Shape: run.Shape})
				}
				return p.workers.HasCopy(w)
			})
		}
		switch {
		case len(run.Workloads) == 0:
		case p.workers.HasCopy(run.Head()) || isPreempting(run.Head()):
			urgent = append(urgent, run)
		default:
			rest = append(rest, run)
		}
	}
	rank := func(w *v1alpha1.QueuedWorkload) float64 {
		return 2*control.OneIf(!p.workers.HasCopy(w)) + control.OneIf(!isPreempting(w) || !mayEvict(w))
	}
	slices.SortFunc(urgent, func(a, b *order.Run) int {
		return cmp.Or(cmp.Compare(rank(a.Head()), rank(b.Head())), workload.Compare(a.Head(), b.Head()))
	})
	return urgent, rest
}

func (p *pass) walk(runs []*order.Run, scores order.Scores) {
	for run := range order.Walk(runs, scores) {
		if p.batch.Settled() {
			return
		}
		p.turn(run)
	}
}

// turn judges the head of a run, and takes off the Workloads that the verdict is for.
func (p *pass) turn(run *order.Run) {
	w, judged := run.Head(), run.Workloads
	v := p.judge(p.queues[w.Spec.ClusterQueue], run)
	switch v.outcome {
	case secondRound:
		p.putOff = append(p.putOff, new(*run))
		p.borrowers.Insert(w.Spec.ClusterQueue)
		run.Workloads = nil
		return
	case waits:
		p.dropHold(w)
	default:
		judged = judged[:1]
	}
	run.Workloads = run.Workloads[len(judged):]
	p.workers.Turn(w)
	p.batch.Seen(w.Namespace, len(judged))
	if v.reason != "" {
		p.Waiting = append(p.Waiting, Waiters{judged, v.reason, v.message})
	}
}

func because(reason, format string, args ...any) verdict {
	return verdict{reason: reason, message: func() string { return fmt.Sprintf(format, args...) }}
}

func (p *pass) judge(q *queue, run *order.Run) verdict {
	w := run.Head()
	switch local := p.localQueue(q, w); {
	case workload.WaitsForQuota(w) && len(w.Status.QuotaWait.FullFlavors) == 0 && w.Status.Hold == nil && !q.preemptsWithin():
		return verdict{}
	case q.active.Reason != v1alpha1.ReasonReady:
		return because(events.ReasonQueueInactive, "waiting for ClusterQueue %q: %s", q.Name, q.active.Message)
	case p.Cohort != nil && p.Cohort.DeletionTimestamp != nil:
		return because(events.ReasonQueueInactive, "waiting for ClusterQueue %q: its Cohort is being deleted, and will be made again", q.Name)
	case local.Spec.StopPolicy.Holds():
		return because(events.ReasonQueueInactive, "waiting for LocalQueue %q: its stopPolicy is %s", local.Name, local.Spec.StopPolicy)
	case !q.namespaces.Matches(p.Namespaces[w.Namespace]):
		return because(events.ReasonNamespaceNotSelected, "ClusterQueue %q cannot admit this Job: its namespaceSelector does not select namespace %q", q.Name, w.Namespace)
	}
	v, known := q.verdicts[run.Shape]
	if known && run.Plain {
		return v
	}
	if v = p.try(q, run); run.Plain && (v.outcome == waits || v.outcome == secondRound) {
		q.verdicts[run.Shape] = v
	}
	return v
}

// contender is a Job whose turn it is.
type contender struct {
	*place.Job
	queue *queue
	shape string
	// options is the flavors that suit it, and open those of them that no earlier Job blocks.
	options, open flavor.Options
}

// contenderFor returns the same for both of a Job's rounds.
func (p *pass) contenderFor(q *queue, run *order.Run) (*contender, error) {
	w := run.Head()
	if c := p.judged[w]; c != nil {
		return c, nil
	}
	job, errSelector := p.workers.For(w, q.ClusterQueue)
	options, errFlavors := q.flavors.Options(w)
	if err := cmp.Or(errSelector, errFlavors); err != nil {
		return nil, err
	}
	p.judged[w] = &contender{Job: job, queue: q, shape: run.Shape, options: options}
	return p.judged[w], nil
}

// try admits a Job, or has room cleared for it, or says why not.
func (p *pass) try(q *queue, run *order.Run) verdict {
	w := run.Head()
	parked := workload.WaitsForQuota(w)
	c, err := p.contenderFor(q, run)
	if err != nil && parked {
		return verdict{}
	} else if err != nil {
		return because(events.ReasonInadmissible, "ClusterQueue %q cannot admit this Job: %v", q.Name, err)
	}
	if why := c.FindHome(); why != nil {
		return verdict{reason: events.ReasonRecovering, message: why}
	}
	c.open = c.options.Keep(func(_, flavor string) bool { return q.blocked[flavor] == "" })
	if p.withinQuota && q.ahead.HasAny(c.usable()...) {
		return c.putOff()
	}

	if spot, found := c.Find(c.withTenantRoom(), p.roomFor(c)); found {
		if p.withinQuota && !spot.Need().Within(p.field.Soon.Unused(q.Name)) {
			return c.putOff()
		}
		entry := v1alpha1.AssignmentSetAside{
			Namespace: w.Namespace, Name: w.Name, ResourceVersion: w.ResourceVersion, PodSets: spot.PodSets(), Cluster: spot.Cluster, Outranks: spot.Outranks,
		}
		p.take(w, entry)
		p.batch.Offer(entry)
		return verdict{outcome: admitted}
	}
	switch hold := w.Status.Hold; {
	case hold != nil && !isPlanned(hold) && !p.pending(hold.Time.Add(planTimeout)):
		return p.abandon(c, "its owner has not answered", planTimeout)
	case isPreempting(w):
		return p.pursue(c)
	case parked && p.withinQuota:
		return verdict{outcome: secondRound}
	case parked:
		v, _ := p.preempt(c)
		return v
	}
	return p.tryWithoutRoom(c)
}

func (p *pass) tryWithoutRoom(c *contender) verdict {
	q := c.queue
	chosen, could := c.Could(c.options, q.most, nil)
	if !could {
		return c.hopeless()
	}
	if p.withinQuota {
		if _, entitled := c.Could(c.options, p.ownRoom(q), nil); !entitled && p.mayHoldBack(c) {
			return c.putOff()
		} else if !entitled {
			return verdict{outcome: secondRound}
		}
	}
	if v, begun := p.preempt(c); begun {
		return v
	}

	why := func() string { return p.whyNoRoom(c) }
	if _, found := c.open.Search(flavor.Any, q.most); !found {
		for _, name := range c.usable() {
			if blocked := q.blocked[name]; blocked != "" {
				why = func() string { return blocked }
			}
		}
	}
	switch {
	case q.Spec.QueueingStrategy == v1alpha1.StrictFIFO && !c.Lacks(chosen):
		q.block(c.usable(), "it is StrictFIFO, and a Job ahead of this one waits for room")
	case q.Spec.QueueingStrategy == v1alpha1.Backfill && p.reserve(c):
		return c.waiting(holds, func() string { return "room is held for it as other Jobs end; it " + why() })
	case p.due(c) && c.Lacks(chosen) && p.probe(c, chosen):
		return c.waiting(holds, why)
	}
	return c.waiting(waits, why)
}

// ownRoom is what a queue could take without borrowing, once any borrowers had gone.
func (p *pass) ownRoom(q *queue) flavor.Room {
	return flavor.Least(q.most, p.field.Soon.Unused(q.Name))
}

// mayHoldBack reports whether a Job that has no room could still keep later Jobs of its queue from theirs.
func (p *pass) mayHoldBack(c *contender) bool {
	return c.queue.Spec.QueueingStrategy == v1alpha1.StrictFIFO || p.due(c) || p.outranksSome(c)
}

// usable returns the flavors that the Job could have in an empty pool.
func (c *contender) usable() []string { return c.options.Within(c.queue.most).Names() }

// putOff sends a Job to the second round, and with it the later Jobs of its queue that could take its room.
func (c *contender) putOff() verdict {
	c.queue.ahead.Insert(c.usable()...)
	return verdict{outcome: secondRound}
}

func (q *queue) block(flavors []string, why string) {
	for _, name := range flavors {
		q.blocked[name] = cmp.Or(q.blocked[name], why)
	}
}

// withTenantRoom leaves out the flavors in which the Job's ClusterQuotas are known to be full.
func (c *contender) withTenantRoom() flavor.Options {
	wait := c.Status.QuotaWait
	if wait == nil {
		return c.open
	}
	allFull := workload.WaitsForQuota(c.QueuedWorkload) && len(wait.FullFlavors) == 0
	return c.open.Keep(func(_, flavor string) bool { return !allFull && !slices.Contains(wait.FullFlavors, flavor) })
}
