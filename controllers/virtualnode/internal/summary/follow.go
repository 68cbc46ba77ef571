package summary

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

const (
	// requestTimeout bounds a list of Nodes, and the opening of a watch on them.
	requestTimeout = time.Minute
	// failureGrace is how long requests must have failed before that is reported, unless they are
	// forbidden or too large. A worker that is simply gone loses its connection sooner. It also caps the pause
	// between attempts.
	failureGrace = 30 * time.Second
)

// Report receives a summary of a worker's Nodes, or why they cannot be read.
type Report func(*v1alpha1.NodeSummary, *worker.Error)

// Follow watches a worker's Nodes until ctx ends. It calls report when they change in a way that
// matters to a summary, at most once in each interval.
func Follow(ctx context.Context, conn *worker.Connection, interval time.Duration, report Report) {
	follow(ctx, worker.Collection(conn, "Nodes", &corev1.Node{}, trim), interval, report)
}

func follow(ctx context.Context, source listwatch.Source[*corev1.Node], interval time.Duration, report Report) {
	f := &follower{changed: notify.New()}
	// The watch would log what the other end sent, word for word.
	defer control.Go(log.IntoContext(ctx, logr.Discard()), func(ctx context.Context) { listwatch.Run(ctx, f.monitored(source), f) })()
	for f.changed.Wait(ctx.Done()) {
		f.mu.Lock()
		nodes, watched, failure := slices.Collect(maps.Values(f.nodes)), f.watched, f.failure
		f.mu.Unlock()
		switch {
		case failure != nil:
			report(nil, failure)
		case watched:
			report(summarize(nodes), nil)
		default:
			continue
		}
		notify.Sleep(ctx.Done(), interval)
	}
}

// follower is a watch's sink for trimmed Nodes.
type follower struct {
	changed notify.Signal
	// failingSince is when requests began to fail, or zero. Only the watch uses it.
	failingSince time.Time

	mu    sync.Mutex // guards the fields below
	nodes map[string]*corev1.Node
	// watched is set once a watch has opened. A list alone is no success: an account that may list
	// but not watch would succeed and fail by turns.
	watched bool
	failure *worker.Error
}

func (f *follower) Replace(nodes []*corev1.Node, _ string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.nodes = make(map[string]*corev1.Node, len(nodes))
	for _, node := range nodes {
		f.nodes[node.Name] = node
	}
	f.changed.Raise()
}

func (f *follower) Put(node *corev1.Node) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if old := f.nodes[node.Name]; old == nil || !alike(old, node) {
		f.nodes[node.Name] = node
		f.changed.Raise()
	}
}

func (f *follower) Delete(node *corev1.Node) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.nodes, node.Name)
	f.changed.Raise()
}

func alike(a, b *corev1.Node) bool {
	return a.Spec.Unschedulable == b.Spec.Unschedulable && maps.Equal(a.Labels, b.Labels) &&
		maps.EqualFunc(a.Status.Capacity, b.Status.Capacity, resource.Quantity.Equal) &&
		resources.Equal(a.Status.Allocatable, b.Status.Allocatable)
}

// monitored bounds the source's requests, and notes how they end.
func (f *follower) monitored(source listwatch.Source[*corev1.Node]) listwatch.Source[*corev1.Node] {
	inner := source
	source.List = func(ctx context.Context) ([]*corev1.Node, string, error) {
		bounded, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		start := time.Now()
		nodes, version, err := inner.List(bounded)
		if err != nil {
			f.failed(ctx, start, worker.Explain("list Nodes", err))
		}
		return nodes, version, err
	}
	source.Watch = func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
		bounded, cancel := context.WithCancelCause(ctx)
		hung := time.AfterFunc(requestTimeout, func() { cancel(context.DeadlineExceeded) })
		start := time.Now()
		w, err := inner.Watch(bounded, opts)
		hung.Stop()
		if err != nil {
			cancel(nil)
			f.failed(ctx, start, worker.Explain("watch Nodes", err))
			return nil, err
		}
		f.succeeded()
		return releasing{w, cancel}, nil
	}
	return source
}

// failed also pauses for as long as the trouble has lasted, since a missing permission may be meant.
func (f *follower) failed(ctx context.Context, start time.Time, failure *worker.Error) {
	if ctx.Err() != nil {
		return
	}
	if f.failingSince.IsZero() {
		f.failingSince = start
	}
	lasted := time.Since(f.failingSince)
	if failure.Reason == v1alpha1.ReasonPermissionDenied || failure.Reason == v1alpha1.ReasonAnswerTooLarge || lasted >= failureGrace {
		f.mu.Lock()
		f.failure = failure
		f.mu.Unlock()
		f.changed.Raise()
	}
	notify.Sleep(ctx.Done(), min(lasted, failureGrace))
}

func (f *follower) succeeded() {
	f.failingSince = time.Time{}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.watched || f.failure != nil {
		f.watched, f.failure = true, nil
		f.changed.Raise()
	}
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
