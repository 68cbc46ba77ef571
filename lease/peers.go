package lease

import (
	"cmp"
	"context"
	"errors"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/internal/sharding/leasemeta"
)

// Peer is the holder of one of the fleet's Leases.
type Peer struct {
	Identity    string
	Incarnation string
	// Report is what the peer last gave to [Member.Publish].
	Report string
	// Expired is true once the Lease has gone unchanged for its duration. The peer can still
	// renew it and carry on, until [Member.Revoke] succeeds.
	Expired bool
}

func peerOf(lease *coordinationv1.Lease) Peer {
	return Peer{Identity: lease.Name, Incarnation: leasemeta.Holder(lease), Report: lease.Annotations[leasemeta.ReportAnnotation]}
}

// Peers returns every holder of a Lease, this member included, sorted by identity. The view lags the hub.
func (m *Member) Peers() []Peer {
	o := m.observer
	o.mu.Lock()
	defer o.mu.Unlock()
	peers := make([]Peer, 0, len(o.leases))
	for _, s := range o.leases {
		if peer := peerOf(s.lease); peer.Incarnation != "" {
			peer.Expired = o.expired(s)
			peers = append(peers, peer)
		}
	}
	slices.SortFunc(peers, func(a, b Peer) int { return cmp.Compare(a.Identity, b.Identity) })
	return peers
}

// Revoke ends an incarnation whose Lease has expired, and leaves any other alone. It reports true
// if the incarnation will never start another write, whether this call ended it or something else had.
func (m *Member) Revoke(ctx context.Context, identity, incarnation string) (ended bool, err error) {
	ctx, cancel := m.call(ctx)
	defer cancel()

	// The observer may lag, and show a predecessor of the incarnation in question.
	lease, err := m.get(ctx, identity)
	switch {
	case apierrors.IsNotFound(err):
		// The holder cannot renew a deleted Lease, but writes until it finds that out.
		return m.observer.hasBeenMissing(incarnation), nil
	case err != nil:
		return false, err
	case leasemeta.Holder(lease) != incarnation:
		return true, nil
	case !m.observer.hasExpired(lease):
		return false, nil
	}

	vacate(lease)
	if err := m.client.Update(ctx, lease); apierrors.IsConflict(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	log.FromContext(ctx).Info("Revoked an expired Lease", "replica", identity, "incarnation", incarnation)
	revocations.Inc()
	return true, nil
}

// Prune deletes the Leases that nobody holds, except those that keep asks for.
func (m *Member) Prune(ctx context.Context, keep func(identity string) bool) error {
	var vacant []*coordinationv1.Lease
	m.observer.mu.Lock()
	for _, s := range m.observer.leases {
		if leasemeta.Holder(s.lease) == "" {
			vacant = append(vacant, s.lease)
		}
	}
	m.observer.mu.Unlock()

	ctx, cancel := m.call(ctx)
	defer cancel()
	var errs []error
	for _, lease := range vacant {
		if keep(lease.Name) {
			continue
		}
		err := m.client.Delete(ctx, lease, client.Preconditions{UID: &lease.UID, ResourceVersion: &lease.ResourceVersion})
		if !apierrors.IsConflict(err) {
			errs = append(errs, client.IgnoreNotFound(err))
		}
	}
	return errors.Join(errs...)
}
