package queue

import (
	"context"
	"maps"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/place"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// offers watches WorkerOffers while the replica has Jobs to place, so that no other replica pays for workers' churn.
type offers struct {
	hub client.WithWatch
	// needed reports whether some pool has Jobs that wait for workers. changed wakes those pools.
	needed  func() bool
	changed func()
	asked   chan struct{}

	mu sync.Mutex // guards the fields below
	// byName is nil unless the watch has listed them.
	byName    map[string]*place.Offer
	lastAsked time.Time
}

// get returns nil until the watch, which it starts, has listed them.
func (o *offers) get() map[string]*place.Offer {
	select {
	case o.asked <- struct{}{}:
	default:
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lastAsked = time.Now()
	return maps.Clone(o.byName)
}

// Start runs the watch at each need, until ctx ends.
func (o *offers) Start(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-o.asked:
		}
		stop := control.Go(ctx, func(ctx context.Context) {
			listwatch.Run(ctx, listwatch.Trimmed(o.hub, &v1alpha1.WorkerOffer{}, control.WithoutManagedFields), o)
		})
		for notify.Sleep(ctx.Done(), offersLinger) && (o.needed() || o.askedLately()) {
			select {
			case <-o.asked:
			default:
			}
		}
		stop()
		o.edit(func() { o.byName = nil })
	}
}

func (o *offers) askedLately() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return time.Since(o.lastAsked) < offersLinger
}

func (o *offers) edit(change func()) {
	o.mu.Lock()
	change()
	o.mu.Unlock()
	o.changed()
}

// Replace, Put and Delete make it a [listwatch.Sink].
func (o *offers) Replace(all []*v1alpha1.WorkerOffer, _ string) {
	byName := make(map[string]*place.Offer, len(all))
	for _, offer := range all {
		byName[offer.Name] = place.NewOffer(&offer.Offer)
	}
	o.edit(func() { o.byName = byName })
}

func (o *offers) Put(offer *v1alpha1.WorkerOffer) {
	converted := place.NewOffer(&offer.Offer)
	o.edit(func() { o.byName[offer.Name] = converted })
}

func (o *offers) Delete(offer *v1alpha1.WorkerOffer) { o.edit(func() { delete(o.byName, offer.Name) }) }
