package lease

import (
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// observer times the fleet's Leases on this process's monotonic clock.
//
// It counts as connected to the hub while its own renewals come back through its watch.
// Only such time counts against a peer, so an outage, or a pause of this process, expires nobody.
type observer struct {
	opts    Options
	changed func()

	mu      sync.Mutex // guards the fields below
	leases  map[string]observation
	missing map[string]time.Time // by incarnation: when its Lease was found deleted
	// Our own renewals have arrived without a gap from connectedSince to lastOwnRenewal.
	connectedSince, lastOwnRenewal time.Time
}

// observation is a version of a Lease and when it arrived.
type observation struct {
	lease *coordinationv1.Lease
	at    time.Time
}

func newObserver(opts Options, changed func()) *observer {
	return &observer{opts: opts, changed: changed, leases: map[string]observation{}, missing: map[string]time.Time{}}
}

func (o *observer) Replace(leases []*coordinationv1.Lease, _ string) {
	o.mu.Lock()
	before := o.leases
	o.leases = make(map[string]observation, len(leases))
	for _, lease := range leases {
		o.record(lease, before[lease.Name])
	}
	o.mu.Unlock()
	o.changed()
}

func (o *observer) Put(lease *coordinationv1.Lease) {
	o.mu.Lock()
	before := o.leases[lease.Name]
	o.record(lease, before)
	o.mu.Unlock()
	if before.lease == nil || peerOf(before.lease) != peerOf(lease) {
		o.changed()
	}
}

func (o *observer) Delete(lease *coordinationv1.Lease) {
	o.mu.Lock()
	delete(o.leases, lease.Name)
	o.mu.Unlock()
	o.changed()
}

func (o *observer) record(lease *coordinationv1.Lease, before observation) {
	if before.lease != nil && before.lease.ResourceVersion == lease.ResourceVersion {
		o.leases[lease.Name] = before
		return
	}
	now := time.Now()
	o.leases[lease.Name] = observation{lease, now}
	if lease.Name == o.opts.Identity {
		if !o.connected() {
			o.connectedSince = now
		}
		o.lastOwnRenewal = now
	}
}

func (o *observer) connected() bool {
	return !o.lastOwnRenewal.IsZero() && time.Since(o.lastOwnRenewal) <= 2*o.opts.RenewInterval
}

// connectedFor reports whether span has passed since start with this observer connected throughout.
func (o *observer) connectedFor(start time.Time, span time.Duration) bool {
	return o.connected() && time.Since(start) >= span && time.Since(o.connectedSince) >= span
}

func (o *observer) expired(s observation) bool {
	return o.connectedFor(s.at, duration(s.lease, o.opts))
}

// hasExpired reports whether this very version of a Lease has been seen for its whole duration.
func (o *observer) hasExpired(lease *coordinationv1.Lease) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	s, seen := o.leases[lease.Name]
	return seen && s.lease.ResourceVersion == lease.ResourceVersion && o.expired(s)
}

// hasBeenMissing reports whether a whole duration has passed since it was first asked about incarnation.
func (o *observer) hasBeenMissing(incarnation string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	since, known := o.missing[incarnation]
	if !known {
		o.missing[incarnation] = time.Now()
	}
	return known && o.connectedFor(since, o.opts.Duration)
}
