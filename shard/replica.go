package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
	"github.com/shardfleet/shardfleet/lease"
)

// Defaults for [Options].
const (
	DefaultWarmTimeout     = 10 * time.Second
	DefaultShutdownTimeout = 20 * time.Second
)

// Options tune a replica's handovers.
type Options struct {
	// WarmTimeout is how long no partition may become warm before the replica takes the rest cold, so that one
	// slow list or worker cannot hold up the other keys.
	WarmTimeout time.Duration
	// ShutdownTimeout is how long a stopping replica waits for others to take its partitions.
	ShutdownTimeout time.Duration
}

// Replica is one process's part in a fleet. Create its caches, tasks and sources before [Replica.Run].
type Replica struct {
	mgr     manager.Manager
	member  *lease.Member
	opts    Options
	client  client.WithWatch
	view    *handover.View
	tenures *tenures
	// progress is raised when there may be something new to report.
	progress notify.Signal
	// settled is true from the first time that the replica has its partitions, until it leaves.
	settled atomic.Bool

	followers []follower
	// weighers each add what one cache or task costs.
	weighers []func(*handover.Weights)
	changes  changeCounts
	// awaitTurn, if set, is called before the replica joins. It reports false if its context ended.
	awaitTurn func(context.Context) bool
	// shared is the kinds that must be in the manager's cache before the replica can work.
	shared []client.Object

	mu     sync.Mutex // guards onGain
	onGain []func(gained partition.Set)
}

// follower keeps something for each partition that the replica owns or is warming.
type follower interface {
	run(ctx context.Context)
	// rescope must not block.
	rescope(scope partition.Set)
	// status returns the partitions that are ready for work, and those for which anything still runs.
	status() (warm, busy partition.Set)
}

// New makes no call to the hub.
func New(mgr manager.Manager, member *lease.Member, opts Options) (*Replica, error) {
	if opts.WarmTimeout < 0 || opts.ShutdownTimeout < 0 {
		return nil, fmt.Errorf("the warm timeout (%s) and the shutdown timeout (%s) must be positive", opts.WarmTimeout, opts.ShutdownTimeout)
	}
	opts.WarmTimeout = cmp.Or(opts.WarmTimeout, DefaultWarmTimeout)
	opts.ShutdownTimeout = cmp.Or(opts.ShutdownTimeout, DefaultShutdownTimeout)
	r := &Replica{mgr: mgr, member: member, opts: opts, progress: notify.New()}
	r.tenures = &tenures{mayWrite: member.MayWrite, drained: r.progress.Raise}

	var err error
	r.client, err = client.NewWithWatch(r.Fence(mgr.GetConfig()), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return nil, fmt.Errorf("creating the fenced client: %w", err)
	}
	r.view, err = handover.NewView(member, client.ObjectKey{Namespace: r.Namespace(), Name: member.Options().Fleet})
	if err != nil {
		return nil, fmt.Errorf("creating the ShardMap's client: %w", err)
	}
	return r, nil
}

// Name returns the replica's identity.
func (r *Replica) Name() string { return r.member.Options().Identity }

// Namespace returns the fleet's namespace.
func (r *Replica) Namespace() string { return r.member.Options().Namespace }

// HubTime returns the time to compare with timestamps that the hub wrote. See [lease.Member.HubTime].
func (r *Replica) HubTime() time.Time { return r.member.HubTime() }

// Client returns a hub client whose writes are fenced and whose reads are not cached.
func (r *Replica) Client() client.WithWatch { return r.client }

// Owns reports whether key is this replica's just now. Only the fence can promise that for a write.
func (r *Replica) Owns(key Key) bool { return r.tenures.partitions().Has(key.Partition()) }

// Acquire returns a context that permits fenced writes and is cancelled when key is lost. It fails
// with [ErrNotOwned]. Call the returned function when the work is done.
func (r *Replica) Acquire(ctx context.Context, key Key) (context.Context, context.CancelFunc, error) {
	return r.tenures.acquire(ctx, key)
}

// WhileOwner calls run once each time that this replica comes to own key, and at once if it does
// already. run's context is as from [Replica.Acquire], and run must return promptly when that ends.
// Calls never overlap. WhileOwner returns when ctx has ended and run has returned.
func (r *Replica) WhileOwner(ctx context.Context, key Key, run func(owned context.Context)) {
	r.tenures.whileOwner(ctx, key, run)
}

// Ready is a readiness check. It passes once the replica has received its partitions, so a rolling
// restart waits for each handover, and fails while the Lease is overdue or the replica is stopping.
func (r *Replica) Ready(*http.Request) error {
	switch {
	case !r.member.MayWrite(r.member.Incarnation()):
		return errors.New("the replica's Lease is not held or is overdue")
	case !r.settled.Load():
		return errors.New("the replica is taking or handing over its partitions")
	}
	return nil
}

func (r *Replica) subscribe(onGain func(gained partition.Set)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.onGain = append(r.onGain, onGain)
}

func (r *Replica) announce(gained partition.Set) {
	r.mu.Lock()
	subscribers := r.onGain
	r.mu.Unlock()
	for _, onGain := range subscribers {
		go onGain(gained)
	}
}
