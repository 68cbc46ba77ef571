package shard

import (
	"context"
	"fmt"
	"sync"

	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// tenure is one unbroken term of owning a partition. A partition that comes back gets a new one.
type tenure struct {
	partition   int
	incarnation string
	ctx         context.Context
	end         context.CancelCauseFunc
}

type tenureKey struct{}

func tenureFrom(ctx context.Context) *tenure {
	t, _ := ctx.Value(tenureKey{}).(*tenure)
	return t
}

// tenures is what a replica owns, and its writes in flight.
type tenures struct {
	mayWrite func(incarnation string) bool
	// drained is called when the last write for a lost partition has returned.
	drained func()

	mu       sync.RWMutex // guards the fields below
	owned    partition.Set
	current  [partition.Count]*tenure
	inFlight [partition.Count]int
	// gain is closed at the next gain of any partition. It is nil until someone asks for it.
	gain chan struct{}
}

// set makes owned the partitions of incarnation. Once it returns, no write starts for any other.
func (ts *tenures) set(incarnation string, owned partition.Set) (gained, lost partition.Set) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for p, t := range ts.current {
		if t != nil && (!owned.Has(p) || t.incarnation != incarnation) {
			t.end(ErrNotOwned)
			ts.current[p] = nil
			lost.Add(p)
		}
		if ts.current[p] == nil && owned.Has(p) {
			t = &tenure{partition: p, incarnation: incarnation}
			t.ctx, t.end = context.WithCancelCause(context.Background())
			ts.current[p] = t
			gained.Add(p)
		}
	}
	ts.owned = owned
	if ts.gain != nil && !gained.Empty() {
		close(ts.gain)
		ts.gain = nil
	}
	return gained, lost
}

func (ts *tenures) partitions() partition.Set {
	ts.mu.RLock()
	defer ts.mu.RUnlock()
	return ts.owned
}

// of returns nil if key is not owned.
func (ts *tenures) of(key Key) *tenure {
	ts.mu.RLock()
	defer ts.mu.RUnlock()
	return ts.current[key.Partition()]
}

func (ts *tenures) acquire(ctx context.Context, key Key) (context.Context, context.CancelFunc, error) {
	t := ts.of(key)
	if t == nil {
		return nil, nil, fmt.Errorf("%s: %w", key, ErrNotOwned)
	}
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, tenureKey{}, t))
	stop := context.AfterFunc(t.ctx, func() { cancel(ErrNotOwned) })
	return ctx, func() { stop(); cancel(nil) }, nil
}

func (ts *tenures) whileOwner(ctx context.Context, key Key, run func(context.Context)) {
	for ctx.Err() == nil {
		gain := ts.nextGain() // Before acquire, so that a gain in between is not missed.
		if owned, release, err := ts.acquire(ctx, key); err == nil {
			run(owned)
			<-owned.Done()
			release()
			continue
		}
		select {
		case <-ctx.Done():
		case <-gain:
		}
	}
}

func (ts *tenures) nextGain() <-chan struct{} {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.gain == nil {
		ts.gain = make(chan struct{})
	}
	return ts.gain
}

// beginWrite admits one write under t. The caller must call endWrite after it.
func (ts *tenures) beginWrite(t *tenure) error {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	switch {
	case t == nil:
		return fmt.Errorf("%w: its context comes from neither Replica.Reconciler nor Replica.Acquire", ErrFenced)
	case ts.current[t.partition] != t:
		return fmt.Errorf("%w: %w", ErrFenced, ErrNotOwned)
	case !ts.mayWrite(t.incarnation):
		return fmt.Errorf("%w: this replica's Lease is overdue", ErrFenced)
	}
	ts.inFlight[t.partition]++
	return nil
}

func (ts *tenures) endWrite(t *tenure) {
	ts.mu.Lock()
	ts.inFlight[t.partition]--
	last := ts.inFlight[t.partition] == 0 && ts.current[t.partition] != t
	ts.mu.Unlock()
	if last {
		ts.drained()
	}
}

// writing returns the partitions that have a write in flight.
func (ts *tenures) writing() partition.Set {
	ts.mu.RLock()
	defer ts.mu.RUnlock()
	var busy partition.Set
	for p, n := range ts.inFlight {
		if n > 0 {
			busy.Add(p)
		}
	}
	return busy
}
