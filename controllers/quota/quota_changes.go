package quota

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/shard"
)

// quotaChanges tells a quota's namespaces when its spec, its coverage, its DeviceClasses or its totals have changed.
type quotaChanges struct {
	*namespaceReconciler
	wake notify.Signal

	mu      sync.Mutex // guards the fields below
	changed []*quotaspec.Quota
	covered sets.Set[string] // by fingerprint
}

func (n *quotaChanges) handler() handler.TypedEventHandler[*v1alpha1.ClusterQuota, reconcile.Request] {
	return control.OnChange(func(before, quota *v1alpha1.ClusterQuota, _ control.Queue) {
		if before != nil && before.UID == quota.UID && before.Generation == quota.Generation {
			n.totals.observe(n.catalog.Compile(quota), &before.Status, &quota.Status, time.Now())
			return
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		if before != nil {
			n.changed = append(n.changed, quotaspec.Compile(before, n.replica.Namespace()))
			n.totals.forget(before.UID)
		}
		n.changed = append(n.changed, n.catalog.Compile(quota))
		n.totals.forget(quota.UID)
		n.wake.Raise()
	})
}

func (n *quotaChanges) start(ctx context.Context, q control.Queue) error {
	coverage := notify.New()
	coverage.Raise()
	n.board.Subscribe(func(name string) {
		if name == notices.CoverageName {
			coverage.Raise()
		}
	})
	go func() {
		// Sources start in no order, so the cache may not have been asked for these yet.
		if _, err := n.shared.GetInformer(ctx, &v1alpha1.ClusterQuota{}); err != nil {
			log.FromContext(ctx).V(1).Info("The cache is not ready", "err", err)
		}
		tick := time.NewTicker(totalsQuiet / 2)
		defer tick.Stop()
		for {
			var err error
			select {
			case <-ctx.Done():
				return
			case <-coverage:
				err = n.noteCoverage(ctx)
			case <-n.classes.changed:
				err = n.noteClasses(ctx)
			case <-n.wake:
				err = n.spreadChanges(ctx, q)
			case <-tick.C:
				err = n.spreadTotals(ctx, q)
			}
			if err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Cannot tell namespaces of a change to their quota; the next recount will")
			}
		}
	}()
	return nil
}

func (n *quotaChanges) noteCoverage(ctx context.Context) error {
	entries, err := n.catalog.All(ctx)
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	before := n.covered
	n.covered = sets.New[string]()
	for _, entry := range entries {
		fingerprint := notices.Fingerprint(entry.UID, entry.Generation)
		covered, _ := n.board.Covers(entry.UID, entry.Generation)
		if covered {
			n.covered.Insert(fingerprint)
		}
		// A quota that was covered before this cache had it is not in the old set, so an uncovered one always counts.
		if entry.Enforces() && (!covered || !before.Has(fingerprint)) {
			n.changed = append(n.changed, entry.Quota)
		}
	}
	n.wake.Raise()
	return nil
}

func (n *quotaChanges) noteClasses(ctx context.Context) error {
	entries, err := n.catalog.All(ctx)
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, entry := range entries {
		if entry.LimitsDevices() {
			n.changed = append(n.changed, entry.Quota)
		}
	}
	n.wake.Raise()
	return err
}

func (n *quotaChanges) spreadChanges(ctx context.Context, q control.Queue) error {
	n.mu.Lock()
	changed := n.changed
	n.changed = nil
	n.mu.Unlock()
	for _, quota := range changed {
		namespaces, err := n.catalog.Namespaces(ctx, quota)
		if err != nil {
			return err
		}
		for i := range namespaces {
			name := namespaces[i].Name
			n.claims.Reselect(name)
			if n.pods.Reselect(name); n.replica.Owns(shard.NamespaceKey(name)) {
				q.Add(control.Request(name))
			}
		}
	}
	return nil
}

func (n *quotaChanges) spreadTotals(ctx context.Context, q control.Queue) error {
	for _, quota := range n.totals.due(time.Now()) {
		namespaces, err := n.catalog.Namespaces(ctx, quota)
		if err != nil {
			return err
		}
		spread := max(totalsQuiet, time.Duration(len(namespaces))*copyCost) / 10
		for i := range namespaces {
			if name := namespaces[i].Name; n.replica.Owns(shard.NamespaceKey(name)) {
				n.memory.Get(name).refreshTotals.Store(true)
				q.AddAfter(control.Request(name), rand.N(spread))
			}
		}
	}
	return nil
}
