package share

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/shard"
)

// account is the namespace's usage and reservations in one quota, during one step.
type account struct {
	quota Quota
	// stored is the share on the hub, blank if there is none yet, and next is what it should become.
	stored, next *v1alpha1.QuotaShare
	native       *corev1.ResourceQuota // nil if there is none

	bypassed, terminating bool

	reserved map[types.UID]bool
	// spare is what the grant has room for.
	spare resources.List
	// occupied is true while any consumer runs in the namespace, in scope or not.
	occupied bool
	// reserving is true once this step has added a reservation.
	reserving bool
}

func openAccounts(namespace string, v View) ([]*account, error) {
	var accounts []*account
	for _, q := range v.Quotas {
		a := &account{quota: q, bypassed: quotaspec.Bypassed(v.Namespace), terminating: v.Namespace.GetDeletionTimestamp() != nil}
		if i := slices.IndexFunc(v.Shares, func(s *v1alpha1.QuotaShare) bool { return s.Spec.QuotaUID == q.UID }); i >= 0 {
			a.stored = v.Shares[i]
		} else {
			a.stored = newShare(namespace, q.Quota)
		}
		if a.stored.Status.QuotaGeneration > q.Generation {
			return nil, ErrBehind
		}
		if i := slices.IndexFunc(v.Natives, func(n *corev1.ResourceQuota) bool { return nativeQuotaName(n) == q.Name }); i >= 0 {
			a.native = v.Natives[i]
		}

		a.next = a.stored.DeepCopy()
		a.next.Status = v1alpha1.QuotaShareStatus{
			Hard:             q.Spec.Hard,
			Total:            q.total(),
			State:            a.state(v.Namespace),
			QuotaGeneration:  q.Generation,
			PodsVersion:      a.stored.Status.PodsVersion,
			WorkloadsVersion: a.stored.Status.WorkloadsVersion,
			ClaimsVersion:    a.stored.Status.ClaimsVersion,
		}
		accounts = append(accounts, a)
	}
	return accounts, nil
}

func newShare(namespace string, q *quotaspec.Quota) *v1alpha1.QuotaShare {
	return &v1alpha1.QuotaShare{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: q.Name, Finalizers: []string{v1alpha1.UsageFinalizer},
			Labels: map[string]string{
				v1alpha1.NamespacePartitionLabel: strconv.Itoa(shard.NamespaceKey(namespace).Partition()),
				v1alpha1.QuotaPartitionLabel:     strconv.Itoa(keyof.Quota(q.Name).Partition()),
			},
		},
		Spec: v1alpha1.QuotaShareSpec{QuotaUID: q.UID},
	}
}

// state is empty while some of the usage is unknown.
func (a *account) state(namespace metav1.Object) v1alpha1.ShareState {
	switch {
	case !a.nativeCounted():
		return ""
	case !a.quota.Enforces():
		return v1alpha1.ShareCounted
	case a.bypassed:
		return v1alpha1.ShareBypassed
	case !a.quota.Covered || a.quota.NeedsLabel() && namespace.GetLabels()[v1alpha1.GatedLabel] != "true":
		return v1alpha1.ShareCounted
	}
	return v1alpha1.ShareGated
}

// gates reports whether pods need room in this account.
func (a *account) gates() bool { return a.quota.GatesPods() && !a.bypassed }

// open reports whether the account may take new reservations.
func (a *account) open() bool { return !a.terminating && a.stored.DeletionTimestamp == nil }

func (a *account) moved() bool {
	return a.stored.Status.State != a.next.Status.State || a.stored.Status.QuotaGeneration != a.next.Status.QuotaGeneration
}

// kinds is a set of kinds of consumer.
type kinds struct{ pods, workloads, claims bool }

var allKinds = kinds{true, true, true}

// staleKinds returns those of which v could miss a consumer that runs or is reserved: one that a
// predecessor saw, or one that started just before the gate was in place.
func (a *account) staleKinds(v View) kinds {
	if a.opening() || a.gates() && a.moved() && a.next.Status.State == v1alpha1.ShareGated {
		return allKinds
	}
	counted := &a.stored.Status
	return kinds{
		pods:      listwatch.Older(v.PodsVersion, counted.PodsVersion),
		workloads: listwatch.Older(v.WorkloadsVersion, counted.WorkloadsVersion),
		claims:    listwatch.Older(v.ClaimsVersion, counted.ClaimsVersion),
	}
}

// count works out usage, which reservations still stand, and what is spare.
func (a *account) count(consumers []consumer, prices *priceCache) {
	stored := make(map[types.UID]v1alpha1.Reservation, len(a.stored.Status.Reservations))
	for _, r := range a.stored.Status.Reservations {
		stored[r.UID] = r
	}
	status := &a.next.Status
	used, voided, inScope := resources.List{}, resources.List{}, int64(0)
	a.reserved = map[types.UID]bool{}

	for _, who := range consumers {
		newest := &status.WorkloadsVersion
		switch {
		case who.pod != nil:
			if newest = &status.PodsVersion; a.quota.InScope(who.pod) {
				inScope++
			}
		case who.claim != nil:
			newest = &status.ClaimsVersion
		}
		if listwatch.Older(*newest, who.GetResourceVersion()) {
			*newest = who.GetResourceVersion()
		}

		switch r, isReserved := stored[who.GetUID()]; {
		case who.phase == running:
			a.occupied = true
			cost, _ := prices.of(a.quota.Quota, who)
			resources.Add(used, cost)
		case who.phase != gated || !isReserved:
		case r.ResourceVersion == who.GetResourceVersion() && a.quota.Enforces():
			r.Cost, _ = prices.of(a.quota.Quota, who) // The quota's spec may have changed.
			if r.Cost == nil {
				r.Cost = resources.List{} // The API refuses null.
			}
			status.Reservations, a.reserved[r.UID] = append(status.Reservations, r), true
		default:
			// The object has changed, so no admission that relied on this reservation can succeed.
			resources.Add(voided, r.Cost)
		}
	}

	used[quotaspec.CountPods] = *resource.NewQuantity(inScope, resource.DecimalSI)
	resources.Raise(used, a.nativeUsed())
	status.Used = resources.Only(used, a.quota.Spec.Hard)
	a.trimGrant(voided)
	status.NativeHard = a.nativeHard()
}

// trimGrant gives back the room that pods have freed. If the namespace kept it, its own pods would
// overtake earlier ones elsewhere, and would go on starting under a limit that has been lowered.
func (a *account) trimGrant(voided resources.List) {
	unspent := resources.Left(a.stored.Spec.Granted, Committed(a.stored))
	resources.Add(unspent, voided)
	committed := Committed(a.next)

	granted := a.next.Spec.Granted
	maps.DeleteFunc(granted, func(name corev1.ResourceName, _ resource.Quantity) bool {
		_, limited := a.quota.Spec.Hard[name]
		return !limited || !a.quota.Enforces()
	})
	for name := range a.quota.PodHard {
		if keep := resources.Plus(committed[name], unspent[name]); resources.Less(keep, granted[name]) {
			resources.Set(granted, name, keep)
		}
	}
	a.spare = resources.Left(granted, committed)
}

// Committed returns what a share uses and has reserved.
func Committed(s *v1alpha1.QuotaShare) resources.List {
	sum := make(resources.List, len(s.Status.Used))
	maps.Copy(sum, s.Status.Used)
	for _, r := range s.Status.Reservations {
		resources.Add(sum, r.Cost)
	}
	return sum
}

// likelyRoom returns what the namespace could probably have without waiting for others to end.
func (a *account) likelyRoom() resources.List {
	room := a.quota.headroom()
	resources.Raise(room, a.spare)
	return room
}

func (a *account) reserve(who consumer, cost resources.List) {
	a.next.Status.Reservations = append(a.next.Status.Reservations,
		v1alpha1.Reservation{UID: who.GetUID(), ResourceVersion: who.GetResourceVersion(), Cost: cost})
	a.reserved[who.GetUID()], a.reserving = true, true
	resources.Take(a.spare, cost)
}

// urgency says how soon a share must be written.
type urgency int

const (
	unchanged urgency = iota
	// settling only shows reservations as used, which changes no total and no grant.
	settling
	routine
	urgent
)

// close finishes next and compares it with what is stored.
func (a *account) close(refreshTotals bool) urgency {
	was, is := &a.stored.Status, &a.next.Status
	slices.SortFunc(is.Reservations, func(x, y v1alpha1.Reservation) int { return cmp.Compare(x.UID, y.UID) })

	switch {
	case a.stored.ResourceVersion == "":
		return unchanged // The namespace is terminating, so nothing can be created in it.
	case a.stored.DeletionTimestamp != nil && a.mayGo() && controllerutil.RemoveFinalizer(a.next, v1alpha1.UsageFinalizer):
		return urgent
	case a.reserving || a.moved() || !resources.Equal(was.NativeHard, is.NativeHard):
		return urgent
	case !equality.Semantic.DeepEqual(front(was.Wanted), front(is.Wanted)):
		return urgent
	case a.quota.Status.WaitingPods > 0 && !resources.Equal(a.stored.Spec.Granted, a.next.Spec.Granted):
		return urgent
	// While there is room, a want is about to be granted, which this write would defeat.
	case refreshTotals && !resources.Equal(was.Total, is.Total) && (len(is.Wanted) == 0 || len(a.quota.Status.Scarce) > 0):
		return urgent
	case !resources.Equal(Committed(a.stored), Committed(a.next)), was.WaitingPods != is.WaitingPods, !equality.Semantic.DeepEqual(was.Wanted, is.Wanted):
		return routine
	case !resources.Equal(was.Used, is.Used), !equality.Semantic.DeepEqual(was.Reservations, is.Reservations):
		return settling
	}
	return unchanged
}

// mayGo reports whether deleting the share frees nothing in use. In a namespace that lives on, no
// grant rises until the share is back, so only its reservations would be lost.
func (a *account) mayGo() bool {
	return len(a.next.Status.Reservations) == 0 && (!a.terminating || !a.occupied)
}

func front(wanted []v1alpha1.Want) []v1alpha1.Want { return wanted[:min(1, len(wanted))] }
