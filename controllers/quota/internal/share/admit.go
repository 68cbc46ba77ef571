package share

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// maxReservations bounds one batch of admissions, and so the size of a share.
const maxReservations = 256

var errInvalidSpec = errors.New("its spec is invalid")

// decision is what to do about a namespace's waiting consumers, once the shares are saved.
type decision struct {
	release []*corev1.Pod
	claims  []*resourcev1.ResourceClaim
	// withdraw is the pods and claims that have room in some quotas and cannot get it in the others.
	withdraw []metav1.Object
	// workloads is the changed copies to write.
	workloads []*v1alpha1.QueuedWorkload
}

// charge is what one consumer, with the claims that it needs, costs in one account.
type charge struct {
	account *account
	cost    resources.List
	// unreserved is the members that have no room yet, and need is what they cost together.
	unreserved []member
	need       resources.List
}

// member is a consumer, or a claim that it needs, with its own cost.
type member struct {
	consumer
	cost resources.List
}

func (c charge) covered() bool {
	a := c.account
	return len(c.unreserved) == 0 || a.open() && len(a.reserved)+len(c.unreserved) <= maxReservations && resources.Fits(c.need, a.spare)
}

// admit reserves room for the gated consumers that fit in every account, and asks for room for the
// rest. One that does not fit holds back no later one here: the quota's owner keeps the order, by
// what it grants.
func admit(accounts []*account, consumers []consumer, now time.Time, prices *priceCache, out *Outcome) decision {
	var d decision
	var waiting []consumer
	for _, who := range consumers {
		if who.phase == gated && !who.follows || who.phase == parked {
			waiting = append(waiting, who)
		} else if who.strayGate() {
			d.release = append(d.release, who.pod)
		}
	}
	slices.SortFunc(waiting, admissionOrder)

	wants, started := newWantLists(accounts), sets.New[types.UID]()
	for _, who := range waiting {
		if started.Has(who.GetUID()) {
			continue // It is a claim, and came with a pod.
		}
		charges, waiter := chargesFor(accounts, who, prices)
		blocked := slices.IndexFunc(charges, func(c charge) bool { return !c.covered() })
		hasRoom := waiter.fault == nil && blocked < 0
		if hasRoom && who.phase == gated {
			d.start(who, charges, started)
			continue
		}

		for _, c := range charges {
			c.account.next.Status.WaitingPods += who.pods()
		}
		if waiter.fault == nil {
			waiter.blame(charges, blocked)
		}
		if who.workload != nil {
			d.park(standing{who.workload, accounts, waiter, hasRoom}, now, out)
		} else {
			out.Waiting = append(out.Waiting, waiter)
		}
		if waiter.fault == nil {
			wants.add(who, charges, hasRoom)
		}
	}
	for _, who := range consumers {
		reserved := func(a *account) bool { return a.reserved[who.GetUID()] }
		if who.phase == gated && who.workload == nil && !started.Has(who.GetUID()) && slices.ContainsFunc(accounts, reserved) {
			d.withdraw = append(d.withdraw, who.Object)
		}
	}
	return d
}

func (d *decision) start(who consumer, charges []charge, started sets.Set[types.UID]) {
	for _, c := range charges {
		for _, m := range c.unreserved {
			c.account.reserve(m.consumer, m.cost)
		}
	}
	for _, m := range who.members() {
		switch {
		case m.pod != nil:
			d.release = append(d.release, m.pod)
		case m.workload != nil:
			workload.Charge(d.change(m.workload))
		case !started.Has(m.GetUID()):
			d.claims = append(d.claims, m.claim)
		}
		started.Insert(m.GetUID())
	}
}

func (d *decision) change(w *v1alpha1.QueuedWorkload) *v1alpha1.QueuedWorkload {
	w = w.DeepCopy()
	d.workloads = append(d.workloads, w)
	return w
}

// chargesFor prices a consumer in each account that gates it. The Waiter has a fault if no amount
// of free room would admit it.
func chargesFor(accounts []*account, who consumer, prices *priceCache) ([]charge, Waiter) {
	var charges []charge
	waiter := Waiter{Object: who.Object}
	for _, a := range accounts {
		if !a.gates() {
			continue
		}
		q := a.quota
		c, fault := a.chargeFor(who, prices)
		if q.Err != nil {
			fault = errInvalidSpec
		} else if fault == nil && !resources.Fits(c.cost, q.PodHard) {
			fault = errTooLarge
		}
		if fault != nil && waiter.fault == nil {
			waiter.quota, waiter.cost, waiter.fault = q, c.cost, fault
		}
		if len(c.cost) > 0 || fault != nil {
			charges = append(charges, c)
		}
	}
	return charges, waiter
}

func (a *account) chargeFor(who consumer, prices *priceCache) (c charge, fault error) {
	c.account = a
	for _, m := range who.members() {
		cost, err := prices.of(a.quota.Quota, m)
		c.cost, fault = sum(c.cost, cost), cmp.Or(fault, err)
		if len(cost) > 0 && !a.reserved[m.GetUID()] {
			c.unreserved, c.need = append(c.unreserved, member{m, cost}), sum(c.need, cost)
		}
	}
	if fault == nil && who.missingClaim != nil && a.quota.ChargesClaims() {
		fault = who.missingClaim
	}
	return c, fault
}

// sum changes neither list, and may return one of them.
func sum(a, b resources.List) resources.List {
	if len(a) == 0 {
		return b
	}
	a = maps.Clone(a)
	resources.Add(a, b)
	return a
}
