package worker

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

const (
	// requestTimeout bounds a list of Nodes, and the opening of a watch.
	requestTimeout = time.Minute
	// failureGrace is how long requests must have failed before that is reported, unless they are forbidden or
	// too large. A worker that is simply gone loses its connection sooner. It also caps the pause between attempts.
	failureGrace = 30 * time.Second
)

// Follower watches a collection that a session can do without.
type Follower[T client.Object] struct {
	// Plural is for messages.
	Plural      string
	Source      listwatch.Source[T]
	Sink        listwatch.Sink[T]
	ListTimeout time.Duration
	// Report is told why the collection cannot be read, or nil when a watch opens. A list alone is no
	// success: an account that may list but not watch would succeed and fail by turns.
	Report func(*Error)

	// failingSince is when requests began to fail, or zero.
	failingSince time.Time
}

// Run returns when ctx has ended.
func (f *Follower[T]) Run(ctx context.Context) {
	source := f.Source
	source.List, source.Watch = f.list, f.watch
	// The watch would log what the other end sent, word for word.
	listwatch.Run(log.IntoContext(ctx, logr.Discard()), source, f.Sink)
}

func (f *Follower[T]) list(ctx context.Context) ([]T, string, error) {
	bounded, cancel := context.WithTimeout(ctx, f.ListTimeout)
	defer cancel()
	start := time.Now()
	objects, version, err := f.Source.List(bounded)
	if err != nil {
		f.failed(ctx, start, Explain("list "+f.Plural, err))
	}
	return objects, version, err
}

func (f *Follower[T]) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	bounded, cancel := context.WithCancelCause(ctx)
	hung := time.AfterFunc(requestTimeout, func() { cancel(context.DeadlineExceeded) })
	start := time.Now()
	w, err := f.Source.Watch(bounded, opts)
	hung.Stop()
	if err != nil {
		cancel(nil)
		f.failed(ctx, start, Explain("watch "+f.Plural, err))
		return nil, err
	}
	f.failingSince = time.Time{}
	f.Report(nil)
	return releasing{w, cancel}, nil
}

// failed also pauses for as long as the trouble has lasted, since a missing permission may be meant.
func (f *Follower[T]) failed(ctx context.Context, start time.Time, failure *Error) {
	if ctx.Err() != nil {
		return
	}
	if f.failingSince.IsZero() {
		f.failingSince = start
	}
	lasted := time.Since(f.failingSince)
	if failure.Reason == v1alpha1.ReasonPermissionDenied || failure.Reason == v1alpha1.ReasonAnswerTooLarge || lasted >= failureGrace {
		f.Report(failure)
	}
	notify.Sleep(ctx.Done(), min(lasted, failureGrace))
}

// releasing is a watch that releases its context when it is stopped.
type releasing struct {
	watch.Interface
	cancel context.CancelCauseFunc
}

func (r releasing) Stop() {
	r.Interface.Stop()
	r.cancel(nil)
}
