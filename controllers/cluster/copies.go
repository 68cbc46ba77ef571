package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// watchCopies starts the watch on each kind of job, which lasts until ctx ends. Only that on a native
// kind calls watching and fail, so a worker that lacks another kind is still used.
func (c *connector) watchCopies(ctx context.Context, running *sync.WaitGroup, session worker.Session, watching func(), fail context.CancelCauseFunc) []*worker.Copies {
	var all []*worker.Copies
	for _, kind := range c.opts.Kinds {
		copies := worker.NewCopies(kind.GroupVersionKind)
		count := copyCount.WithLabelValues(c.key.Name, copies.Kind.GroupKind().String())
		copies.Subscribe(func(changes []worker.Change, listed bool) {
			if listed || len(changes) > 0 {
				count.Set(float64(copies.Len()))
			}
		})
		all = append(all, copies)

		source := worker.CopySource(session.Connection, copies.Kind, session.Origin)
		if kind.Native {
			source = required(source, watching, fail)
		} else {
			source = c.optional(source, copies, log.FromContext(ctx))
		}
		// The watch would log what the other end sent, word for word.
		running.Go(func() { listwatch.Run(log.IntoContext(ctx, logr.Discard()), source, copies) })
	}
	return all
}

// optional lists once a probe interval until the worker serves the kind, and logs only the first failure.
func (c *connector) optional(source jobSource, copies *worker.Copies, logger logr.Logger) jobSource {
	list := source.List
	source.List = func(ctx context.Context) ([]*metav1.PartialObjectMetadata, string, error) {
		for first := true; ; first = false {
			call, cancel := context.WithTimeout(ctx, listTimeout)
			jobs, version, err := list(call)
			cancel()
			if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
				copies.Unserved.Store(true)
			}
			if err != nil && first && ctx.Err() == nil {
				logger.Info("The worker cannot run a kind of job", "kind", copies.Kind.Kind, "cause", worker.Explain("list that kind", err).Message)
			}
			if err == nil || !notify.Sleep(ctx.Done(), c.opts.ProbeInterval) {
				return jobs, version, err
			}
		}
	}
	return source
}

type jobSource = listwatch.Source[*metav1.PartialObjectMetadata]

// required calls watching whenever a watch opens, and fail when a request fails or hangs. A watch
// that ends or expires is no failure: the watch resumes it, or lists again.
func required(source jobSource, watching func(), fail context.CancelCauseFunc) jobSource {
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
