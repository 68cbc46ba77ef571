package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/internal/collect"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/mirror"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// collectors holds one connection's Collector for each kind of job.
type collectors map[schema.GroupKind]*collect.Collector

// startCollectors watches and collects every kind of job until ctx ends. Only the watch on batch/v1
// Jobs calls watching and fail, so a worker that lacks another kind is still used.
func (s *session) startCollectors(ctx context.Context, running *sync.WaitGroup, session worker.Session, watching func(), fail context.CancelCauseFunc) collectors {
	all := collectors{}
	for _, kind := range s.opts.Kinds.All() {
		gvk := kind.GroupVersionKind()
		collector := collect.New(collect.Options{
			Kind: gvk, Workloads: s.workloads, Changed: session.Copies.Publish,
			Hub: s.replica.Client(), Worker: session.Client,
			Acquire: func(ctx context.Context) (context.Context, context.CancelFunc, error) {
				return s.replica.Acquire(ctx, s.key)
			},
			Interval:   s.opts.CollectInterval,
			MaxWatches: s.opts.CollectWatches,
			Copies:     copies.WithLabelValues(s.key.Name, gvk.GroupKind().String()),
			Collected:  collected.MustCurryWith(labelsOf(s.key.Name)),
			Errors:     collectErrors.WithLabelValues(s.key.Name),
		})
		all[gvk.GroupKind()] = collector

		source := collect.Copies(session.Connection, gvk, session.Origin)
		if kind == jobkind.Batch {
			source = supervised(source, watching, fail)
		} else {
			source = s.patient(source, collector, gvk.Kind, log.FromContext(ctx))
		}
		running.Go(func() { collector.Run(ctx) })
		// The mirror would log what the other end sent, word for word.
		running.Go(func() { mirror.Run(log.IntoContext(ctx, logr.Discard()), source, collector) })
	}
	s.collectors.Store(&all)
	running.Go(func() { s.patrol(ctx, session.Connection, all) })
	running.Go(func() {
		<-ctx.Done()
		s.collectors.Store(nil)
	})
	return all
}

// patient lists once a probe interval until the worker serves the kind, and says so only once.
func (s *session) patient(source jobSource, collector *collect.Collector, kind string, logger logr.Logger) jobSource {
	list := source.List
	source.List = func(ctx context.Context) ([]*metav1.PartialObjectMetadata, string, error) {
		for first := true; ; first = false {
			call, cancel := context.WithTimeout(ctx, listTimeout)
			jobs, version, err := list(call)
			cancel()
			if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
				collector.Unserved()
			}
			if err != nil && first && ctx.Err() == nil {
				logger.Info("The worker cannot run a kind of job", "kind", kind, "cause", worker.Explain("list that kind", err).Message)
			}
			if err == nil || !notify.Sleep(ctx.Done(), s.opts.ProbeInterval) {
				return jobs, version, err
			}
		}
	}
	return source
}

// nominateCopies has a copy reviewed when the assignment that kept it from collection changes.
func (c *controller) nominateCopies() handler.TypedFuncs[*v1alpha1.QueuedWorkload, reconcile.Request] {
	nominate := func(w *v1alpha1.QueuedWorkload) {
		a, ref := w.Status.Assignment, w.Spec.Job
		if a == nil || a.Cluster == nil {
			return
		}
		c.mu.Lock()
		s := c.supervisors[a.Cluster.Name]
		c.mu.Unlock()
		if s == nil {
			return
		}
		if all := s.collectors.Load(); all != nil {
			if collector := (*all)[schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()]; collector != nil {
				collector.Reconsider(client.ObjectKey{Namespace: w.Namespace, Name: ref.Name})
			}
		}
	}
	return handler.TypedFuncs[*v1alpha1.QueuedWorkload, reconcile.Request]{
		UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[*v1alpha1.QueuedWorkload], _ control.Queue) {
			nominate(e.ObjectOld)
		},
		DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[*v1alpha1.QueuedWorkload], _ control.Queue) {
			nominate(e.Object)
		},
	}
}

type jobSource = mirror.Source[*metav1.PartialObjectMetadata]

// supervised calls watching whenever a watch opens, and fail when a request fails or hangs. A watch
// that ends or expires is no failure: the mirror resumes it, or lists again.
func supervised(source jobSource, watching func(), fail context.CancelCauseFunc) jobSource {
	guard := func(action string, request func() error) error {
		hung := time.AfterFunc(listTimeout, func() { fail(worker.Explain(action, context.DeadlineExceeded)) })
		defer hung.Stop()
		err := request()
		if err != nil {
			fail(worker.Explain(action, err))
		}
		return err
	}
	inner := source
	source.List = func(ctx context.Context) (jobs []*metav1.PartialObjectMetadata, version string, err error) {
		err = guard("list Jobs", func() (err error) {
			jobs, version, err = inner.List(ctx)
			return err
		})
		return jobs, version, err
	}
	source.Watch = func(ctx context.Context, opts metav1.ListOptions) (w watch.Interface, err error) {
		err = guard("watch Jobs", func() (err error) {
			w, err = inner.Watch(ctx, opts)
			return err
		})
		if err == nil {
			watching()
		}
		return w, err
	}
	return source
}
