package summary

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

const (
	interval = 5 * time.Second
	// These are as in package worker.
	requestTimeout, failureGrace = time.Minute, 30 * time.Second
)

func TestMain(m *testing.M) {
	// The default handlers sleep until a time on the real clock, which is decades ahead of synctest's.
	utilruntime.ErrorHandlers = nil //nolint:reassign // It is the only way to replace them.
	m.Run()
}

// scripted is a worker with no Nodes at first, whose answers the test chooses. Time is synctest's.
type scripted struct {
	t      *testing.T
	events *watch.FakeWatcher

	mu       sync.Mutex // guards the fields below
	answer   func(ctx context.Context, verb string) error
	requests int
	reports  []string
}

func followScripted(t *testing.T, answer func(ctx context.Context, verb string) error) *scripted {
	s := &scripted{t: t, events: watch.NewFake(), answer: answer}
	source := listwatch.Source[*corev1.Node]{
		List: func(ctx context.Context) ([]*corev1.Node, string, error) { return nil, "1", s.ask(ctx, "list") },
		Watch: func(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
			return s.events, s.ask(ctx, "watch")
		},
	}
	nodes := &worker.Nodes{}
	go nodes.Follow(t.Context(), source)
	go Follow(t.Context(), nodes, interval, func(summary *v1alpha1.NodeSummary, failure *worker.Error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if failure == nil {
			s.reports = append(s.reports, fmt.Sprint(summary.Nodes, " nodes"))
		} else if n := len(s.reports); n == 0 || s.reports[n-1] != failure.Reason {
			s.reports = append(s.reports, failure.Reason)
		}
	})
	return s
}

func (s *scripted) ask(ctx context.Context, verb string) error {
	s.mu.Lock()
	answer := s.answer
	s.requests++
	s.mu.Unlock()
	if answer == nil {
		return nil
	}
	return answer(ctx, verb)
}

// heal makes requests succeed, and returns how many there have been.
func (s *scripted) heal() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer = nil
	return s.requests
}

// after lets time pass, and checks what was reported in it.
func (s *scripted) after(d time.Duration, want ...string) {
	s.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if diff := cmp.Diff(want, s.reports); diff != "" {
		s.t.Errorf("after %s (-want +got):\n%s", d, diff)
	}
	s.reports = nil
}

func named(i int) func(*corev1.Node) { return func(n *corev1.Node) { n.Name = fmt.Sprint("node-", i) } }

func TestChangesAreBatchedAndHeartbeatsIgnored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := followScripted(t, nil)
		s.after(0, "0 nodes")
		for i := range 100 {
			s.events.Add(readyNode("cpu=1", named(i)))
		}
		s.after(interval - time.Millisecond)
		s.after(time.Minute, "100 nodes")

		s.events.Modify(readyNode("cpu=1", named(0), func(n *corev1.Node) { n.Status.Conditions[0].LastHeartbeatTime = metav1.Now() }))
		s.after(time.Minute)
		s.events.Delete(readyNode("cpu=1", named(0)))
		s.after(0, "99 nodes")
	})
}

func TestAnAccountThatMayListButNotWatchDoesNotFlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := followScripted(t, func(_ context.Context, verb string) error {
			if verb == "watch" {
				return apierrors.NewForbidden(corev1.Resource("nodes"), "", nil)
			}
			return nil
		})
		s.after(time.Hour, v1alpha1.ReasonPermissionDenied)
		if got, most := s.heal(), 2*int(time.Hour/failureGrace)+20; got > most {
			t.Errorf("there were %d requests in an hour, want at most %d", got, most)
		}
		time.Sleep(2 * failureGrace)
		s.mu.Lock()
		defer s.mu.Unlock()
		if n := len(s.reports); n == 0 || s.reports[n-1] != "0 nodes" {
			t.Errorf("got the reports %q, want a summary last", s.reports)
		}
	})
}

func TestOnlyLastingTroubleIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := followScripted(t, func(context.Context, string) error { return apierrors.NewServiceUnavailable("busy") })
		s.after(failureGrace - time.Second)
		s.after(2*failureGrace, v1alpha1.ReasonUnreachable)
	})
}

func TestAHungRequestIsGivenUp(t *testing.T) {
	for _, hung := range []string{"list", "watch"} {
		synctest.Test(t, func(t *testing.T) {
			s := followScripted(t, func(ctx context.Context, verb string) error {
				if verb == hung {
					<-ctx.Done()
				}
				return context.Cause(ctx)
			})
			s.after(requestTimeout, v1alpha1.ReasonUnreachable)
		})
	}
}
