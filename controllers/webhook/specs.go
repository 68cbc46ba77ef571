package webhook

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// specWatch has the manager cache ClusterQuotas, and reports changes to their specs.
type specWatch struct {
	cache   cache.Cache
	changed func()
	synced  atomic.Bool
}

// Start waits for as long as the hub is unreachable or lacks the CRD.
func (w *specWatch) Start(ctx context.Context) error {
	w.synced.Store(control.Retry(ctx, 2*time.Second, "Cannot watch ClusterQuotas for the webhooks yet", func() error {
		informer, err := w.cache.GetInformer(ctx, &v1alpha1.ClusterQuota{})
		if err == nil {
			_, err = informer.AddEventHandler(w.handler())
		}
		return err
	}))
	return nil
}

func (w *specWatch) handler() toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { w.changed() },
		DeleteFunc: func(any) { w.changed() },
		UpdateFunc: func(before, after any) {
			a, _ := before.(*v1alpha1.ClusterQuota)
			b, _ := after.(*v1alpha1.ClusterQuota)
			if a == nil || b == nil || a.UID != b.UID || a.Generation != b.Generation {
				w.changed()
			}
		},
	}
}

func (w *specWatch) ready() error {
	if !w.synced.Load() {
		return errors.New("ClusterQuotas have not been read yet")
	}
	return nil
}
