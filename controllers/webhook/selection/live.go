package selection

import (
	"context"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// NewLiveFinder knows of every quota that was stored before it was asked.
func NewLiveFinder(live client.Reader, fleetNamespace string) *Finder {
	return NewFinder(&sharedLists{Reader: live, turn: make(chan struct{}, 1)}, live, fleetNamespace)
}

// sharedLists lists all ClusterQuotas for one caller at a time. Those who come meanwhile share the next
// list, since the one under way may be older than their request. They may not change its items.
type sharedLists struct {
	client.Reader
	begun atomic.Uint64

	turn       chan struct{} // guards the rest
	last       v1alpha1.ClusterQuotaList
	lastNumber uint64
}

func (s *sharedLists) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	quotas, ok := list.(*v1alpha1.ClusterQuotaList)
	if !ok {
		return s.Reader.List(ctx, list, opts...)
	}
	tooOld := s.begun.Load()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.lastNumber <= tooOld {
		number := s.begun.Add(1)
		var fresh v1alpha1.ClusterQuotaList
		if err := s.Reader.List(ctx, &fresh); err != nil {
			return err
		}
		s.last, s.lastNumber = fresh, number
	}
	*quotas = s.last
	return nil
}
