package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
	groups := &groupList{connection: session.Connection, maxAge: c.opts.ProbeInterval / 2}
	for _, kind := range c.opts.Kinds {
		copies := worker.NewCopies(kind.GroupVersionKind)
		copies.Subscribe(func(changes []worker.Change, listed bool) {
			if listed || len(changes) > 0 {
				copyCount.WithLabelValues(c.key.Name, copies.Kind.GroupKind().String()).Set(float64(copies.Len()))
			}
		})
		all = append(all, copies)

		source := worker.CopySource(session.Connection, copies.Kind, session.Origin)
		if kind.Native {
			source = required(source, watching, fail)
		} else {
			source = c.optional(source, copies, groups, log.FromContext(ctx))
		}
		// The watch would log what the other end sent, word for word.
		running.Go(func() { listwatch.Run(log.IntoContext(ctx, logr.Discard()), source, copies) })
	}
	return all
}

// optional looks once a probe interval until the worker serves the kind. It logs only the first failure, and not
// a missing CRD, which is usual.
func (c *connector) optional(source jobSource, copies *worker.Copies, groups *groupList, logger logr.Logger) jobSource {
	list := source.List
	try := func(ctx context.Context) ([]*metav1.PartialObjectMetadata, string, error) {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		if err := groups.find(ctx, copies.Kind); err != nil {
			return nil, "", err
		}
		return list(ctx)
	}
	source.List = func(ctx context.Context) ([]*metav1.PartialObjectMetadata, string, error) {
		for logged := false; ; {
			jobs, version, err := try(ctx)
			if err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
				copies.Unserved.Store(err != nil)
			}
			if err != nil && !apierrors.IsNotFound(err) && !logged && ctx.Err() == nil {
				logger.Info("The worker cannot run a kind of job", "kind", copies.Kind.Kind, "cause", worker.Explain("list that kind", err).Message)
				logged = true
			}
			if err == nil || !notify.Sleep(ctx.Done(), c.opts.ProbeInterval) {
				return jobs, version, err
			}
		}
	}
	return source
}

// groupList lets one request tell of all the kinds that a worker lacks.
type groupList struct {
	connection *worker.Connection
	maxAge     time.Duration

	mu     sync.Mutex // guards the rest
	groups []metav1.APIGroup
	err    error
	read   time.Time
}

// find fails with NotFound if the worker lacks the kind's group or version.
func (l *groupList) find(ctx context.Context, kind schema.GroupVersionKind) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.read) > l.maxAge {
		l.groups, l.err = l.connection.Groups(ctx)
		l.read = time.Now()
	}
	if l.err != nil || slices.Contains(metav1.ExtractGroupVersions(&metav1.APIGroupList{Groups: l.groups}), kind.GroupVersion().String()) {
		return l.err
	}
	return apierrors.NewNotFound(schema.GroupResource{Group: kind.Group}, kind.Kind)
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
