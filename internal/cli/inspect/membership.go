package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/leasemeta"
	"github.com/shardfleet/shardfleet/lease"
)

// Membership is a fleet's ShardMap and Leases at one moment.
type Membership struct {
	Namespace string
	// Now is by the hub's clock.
	Now time.Time
	// Map is nil if there is none.
	Map    *v1alpha1.ShardMap
	Leases []coordinationv1.Lease
	// MapErr and LeasesErr are set if the hub forbids the read.
	MapErr, LeasesErr error
}

// ReadMembership fails if the hub does not answer, but not if it forbids a read.
func (h *Hub) ReadMembership(ctx context.Context, fleet client.ObjectKey) (Membership, error) {
	m, err := h.readMembership(ctx, fleet)
	if err == nil && m.Map != nil && m.LeasesErr == nil && slices.ContainsFunc(m.Map.Spec.Shards, m.lacksLease) {
		// A replica that left in good order between the two reads looks like one that died.
		return h.readMembership(ctx, fleet)
	}
	return m, err
}

func (h *Hub) readMembership(ctx context.Context, fleet client.ObjectKey) (Membership, error) {
	m := Membership{Namespace: fleet.Namespace}
	var shardMap v1alpha1.ShardMap
	switch err := h.Get(ctx, fleet, &shardMap); {
	case err == nil:
		m.Map = &shardMap
	case apierrors.IsForbidden(err):
		m.MapErr = err
	case meta.IsNoMatchError(err):
		return m, errors.New("this cluster has no ShardMap kind, so it is no hub: choose the hub with --context or --kubeconfig")
	case !apierrors.IsNotFound(err):
		return m, fmt.Errorf("reading the ShardMap: %w", err)
	}

	var leases coordinationv1.LeaseList
	if err := h.List(ctx, &leases, client.InNamespace(fleet.Namespace), client.MatchingLabels{leasemeta.FleetLabel: fleet.Name}); apierrors.IsForbidden(err) {
		m.LeasesErr = err
	} else if err != nil {
		return m, fmt.Errorf("reading the Leases: %w", err)
	}
	m.Leases, m.Now = leases.Items, h.Now()
	return m, nil
}

func (m Membership) lacksLease(entry v1alpha1.Shard) bool {
	return !slices.ContainsFunc(m.Leases, func(l coordinationv1.Lease) bool { return leasemeta.Holder(&l) == entry.Incarnation })
}

// Unread returns the parts that the hub forbade.
func (m Membership) Unread() []Unread {
	var unread []Unread
	if m.MapErr != nil {
		unread = append(unread, NewUnread("the ShardMap in "+m.Namespace, m.MapErr))
	}
	if m.LeasesErr != nil {
		unread = append(unread, NewUnread("Leases in "+m.Namespace, m.LeasesErr))
	}
	return unread
}

// Replicas returns, by name, each replica that has an entry in the map or holds a Lease. One whose
// entry is damaged has no partitions, and the error says so.
func (m Membership) Replicas() ([]Replica, error) {
	held := map[string]*coordinationv1.Lease{}
	for i := range m.Leases {
		if l := &m.Leases[i]; leasemeta.Holder(l) != "" {
			held[l.Name] = l
		}
	}
	replicas := []Replica{}
	var damage []error
	if m.Map != nil {
		for _, entry := range m.Map.Spec.Shards {
			s, err := handover.ParseShard(entry)
			damage = append(damage, err)
			r := m.replica(entry.Name, entry.Incarnation, held[entry.Name])
			r.Owned, r.Warming, r.Releasing, r.Partitions = s.Owned, s.Warming, s.Releasing, s.Owned.Len()
			replicas = append(replicas, r)
			delete(held, entry.Name)
		}
	}
	for name, l := range held {
		replicas = append(replicas, m.replica(name, "", l))
	}
	slices.SortFunc(replicas, func(a, b Replica) int { return compareNames(a.Name, b.Name) })
	return replicas, errors.Join(damage...)
}

// replica judges the holder of l, which may be nil, against the incarnation that the map names.
func (m Membership) replica(name, incarnation string, l *coordinationv1.Lease) Replica {
	r := Replica{Name: name, State: ReplicaDead}
	if m.LeasesErr != nil {
		r.State = ReplicaUnknown
	}
	if l == nil {
		return r
	}
	r.Renewed = &metav1.Time{Time: lastWrite(l, ptr.Deref(l.Spec.RenewTime, metav1.MicroTime{}).Time)}
	duration := cmp.Or(time.Duration(ptr.Deref(l.Spec.LeaseDurationSeconds, 0))*time.Second, lease.DefaultDuration)
	switch {
	case m.Now.Sub(r.Renewed.Time) > duration:
	case handover.ParseReport(l.Annotations[leasemeta.ReportAnnotation]).Leaving:
		r.State = ReplicaLeaving
	case leasemeta.Holder(l) != incarnation && m.MapErr == nil:
		r.State = ReplicaJoining
	default:
		r.State = ReplicaActive
	}
	r.Late = r.State != ReplicaDead && m.Now.Sub(r.Renewed.Time) > duration/2
	return r
}

// lastWrite is by the hub's clock, which stamps managed fields. A Lease's renewTime is by its
// holder's, which need not agree.
func lastWrite(obj metav1.Object, otherwise time.Time) time.Time {
	var last time.Time
	for _, entry := range obj.GetManagedFields() {
		if entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	if last.IsZero() {
		return otherwise
	}
	return last
}

// compareNames puts shardfleet-9 before shardfleet-10.
func compareNames(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
