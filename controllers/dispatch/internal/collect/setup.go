// Package collect deletes the Jobs on workers that this hub made and no longer wants.
//
// Watches only nominate. Each deletion follows an uncached read of the hub that began after the copy
// was seen, and holds only for the UID and resourceVersion that were judged. A started copy of which
// the hub has no record at all is left to package brake, which sees the whole worker.
package collect

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/internal/syncmap"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/shard"
)

// Controller runs a collector for each kind of job on each connected worker.
type Controller struct {
	Replica   *shard.Replica
	Workloads *workloadcache.Cache
	// Interval and MaxWatches are dispatch's CollectInterval and CollectWatches.
	Interval   time.Duration
	MaxWatches int

	collectors syncmap.Map[string, []*collector] // by RemoteCluster
}

// Setup subscribes c to the workers.
func (c *Controller) Setup(workers worker.Connections) {
	workers.Subscribe(c.serve)
	workers.OnLeave(func(name string) {
		collected.DeletePartialMatch(prometheus.Labels{"cluster": name})
		collectErrors.DeleteLabelValues(name)
	})
}

func (c *Controller) serve(ctx context.Context, session worker.Session) {
	opts := options{
		Workloads: c.Workloads, Hub: c.Replica.Client(), Worker: session.Client, MaxWatches: c.MaxWatches,
		WhileOwner: func(ctx context.Context, run func(context.Context)) {
			c.Replica.WhileOwner(ctx, keyof.Cluster(session.Name), run)
		},
		Interval: func() (time.Duration, <-chan struct{}) {
			tuning, changed := session.Tuning()
			return control.DurationOr(tuning.CollectInterval, c.Interval), changed
		},
		Collected: collected.MustCurryWith(prometheus.Labels{"cluster": session.Name}),
		Errors:    collectErrors.WithLabelValues(session.Name),
	}
	var all []*collector
	for _, copies := range session.Copies {
		opts.Copies = copies
		all = append(all, newCollector(opts))
	}
	// This comes before any review, so that no change to a Workload is missed after one.
	c.collectors.Store(session.Name, all)
	defer c.collectors.Delete(session.Name)

	var running sync.WaitGroup
	for _, kind := range all {
		running.Go(func() { kind.run(ctx) })
	}
	running.Wait()
}

// Source has a copy reviewed when the Workload that may have kept it from collection changes or goes.
// A controller must start it, but gets no request from it.
func (c *Controller) Source() source.Source {
	nominate := func(w *v1alpha1.QueuedWorkload) {
		a, ref := w.Status.Assignment, w.Spec.Job
		if a == nil || a.Cluster == nil {
			return
		}
		for _, kind := range c.collectors.Get(a.Cluster.Name) {
			if kind.opts.Copies.Kind.GroupKind() == schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() {
				kind.nominate(client.ObjectKey{Namespace: w.Namespace, Name: ref.Name})
			}
		}
	}
	return c.Workloads.Source(handler.TypedFuncs[*v1alpha1.QueuedWorkload, reconcile.Request]{
		UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[*v1alpha1.QueuedWorkload], _ control.Queue) {
			nominate(e.ObjectOld)
		},
		DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[*v1alpha1.QueuedWorkload], _ control.Queue) {
			nominate(e.Object)
		},
	})
}
