package lease

import (
	"context"
	"errors"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/sharding/leaseconn"
	"github.com/shardfleet/shardfleet/internal/sharding/leasemeta"
)

// ErrIdentityInUse means that another process keeps renewing this replica's Lease, or that the
// Lease is not this fleet's.
var ErrIdentityInUse = errors.New("identity is in use")

// conn lets packages shard and coordinator share the member's connection, and nobody else.
type conn = leaseconn.Conn

// Member is one replica's membership of a fleet.
type Member struct {
	conn
	opts     Options
	client   client.WithWatch
	clock    hubClock
	observer *observer
	renewNow notify.Signal

	mu          sync.Mutex // guards the fields below
	incarnation string
	deadline    time.Time
	report      string
	subscribers []notify.Signal
}

// New checks opts and prepares a connection of the member's own, which no other work can starve.
// It makes no call to the hub.
func New(config *rest.Config, opts Options) (*Member, error) {
	opts.setDefaults()
	if err := opts.validate(); err != nil {
		return nil, err
	}
	m := newMember(opts)
	var err error
	if m.conn, err = leaseconn.New(config, m.clock.wrap); err != nil {
		return nil, err
	}
	m.client, err = leaseconn.Client(m, coordinationv1.SchemeGroupVersion.WithKind("Lease"), coordinationv1.AddToScheme)
	if err != nil {
		return nil, err
	}
	return m, nil
}

func newMember(opts Options) *Member {
	m := &Member{opts: opts, renewNow: notify.New()}
	m.observer = newObserver(opts, m.changed)
	return m
}

// Run holds the Lease until ctx ends, and then releases it. It outlasts any hub outage, and joins
// again if the Lease is revoked. Its only error is [ErrIdentityInUse].
func (m *Member) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(log.IntoContext(ctx, log.FromContext(ctx).WithName("lease")))
	var observing sync.WaitGroup
	defer observing.Wait()
	defer cancel()
	observing.Go(func() {
		leases := listwatch.Of(m.client, &coordinationv1.Lease{},
			client.InNamespace(m.opts.Namespace), client.MatchingLabels{leasemeta.FleetLabel: m.opts.Fleet})
		listwatch.Run(ctx, leases, m.observer)
	})

	// Only a new process has a predecessor in its pod. Later, any other holder is a live process.
	for first := true; ctx.Err() == nil; first = false {
		held, err := m.claim(ctx, first)
		if held == nil {
			return err
		}
		m.hold(ctx, held)
	}
	return nil
}

// Options returns the member's options, with defaults filled in.
func (m *Member) Options() Options { return m.opts }

// HubTime estimates the hub's wall clock from the Date of its answers. It is within a second of it, and
// is the local time while that is.
func (m *Member) HubTime() time.Time { return m.clock.now() }

// Incarnation names the present term of holding the Lease. It is empty between terms.
func (m *Member) Incarnation() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.incarnation
}

// MayWrite reports whether incarnation is the present one and within its write deadline.
func (m *Member) MayWrite(incarnation string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return incarnation != "" && incarnation == m.incarnation && time.Now().Before(m.deadline)
}

// Publish puts a short text in the Lease, without delay, for peers to read as [Peer.Report]. It does
// nothing if incarnation has ended.
func (m *Member) Publish(incarnation, report string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if incarnation == m.incarnation && report != m.report {
		m.report = report
		m.renewNow.Raise()
	}
}

// Subscribe returns a channel that receives after this member's incarnation, or any peer's
// incarnation or report, has changed. Changes that follow each other closely arrive as one.
// Expiry is not signalled: it comes with time, so poll [Member.Peers] for it.
func (m *Member) Subscribe() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	signal := notify.New()
	m.subscribers = append(m.subscribers, signal)
	return signal
}

func (m *Member) changed() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, signal := range m.subscribers {
		signal.Raise()
	}
}

// begin starts an incarnation, or with an empty name ends one. It may not write until it is renewed.
func (m *Member) begin(incarnation string) {
	m.mu.Lock()
	m.incarnation, m.deadline, m.report = incarnation, time.Time{}, ""
	m.mu.Unlock()
	m.changed()
}

// call returns the context for one request to the hub.
func (m *Member) call(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, m.opts.requestTimeout())
}

func (m *Member) get(ctx context.Context, name string) (*coordinationv1.Lease, error) {
	lease := &coordinationv1.Lease{}
	return lease, m.client.Get(ctx, client.ObjectKey{Namespace: m.opts.Namespace, Name: name}, lease)
}
