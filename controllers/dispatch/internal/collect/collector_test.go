package collect

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
)

// These tests give a collector the answers that a real API server cannot be made to give on cue.
// They run on a virtual clock.

var (
	jobs        = batchv1.Resource("jobs")
	errNotFound = apierrors.NewNotFound(jobs, "train")
)

type rig struct {
	*collector
	*worker.Copies
	gained chan struct{}

	mu      sync.Mutex // guards deletes
	deletes []metav1.DeleteOptions
}

// start runs a collector whose hub answers each read with hubErr, or else with the Job "a". Its lists
// are always empty, as those of a cache that lags would be.
func start(t *testing.T, interval time.Duration, hubErr func() error, deleteErr func(metav1.DeleteOptions) error) *rig {
	r := startWarming(t, interval, hubErr, deleteErr)
	close(r.gained)
	return r
}

// startWarming is start on a replica that owns the worker only once gained is closed.
func startWarming(t *testing.T, interval time.Duration, hubErr func() error, deleteErr func(metav1.DeleteOptions) error) *rig {
	r := &rig{Copies: worker.NewCopies(batchv1.SchemeGroupVersion.WithKind("Job")), gained: make(chan struct{})}
	clusters := interceptor.NewClient(fake.NewFakeClient(), interceptor.Funcs{
		Get: func(_ context.Context, _ client.WithWatch, _ client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
			obj.SetUID("a")
			return hubErr()
		},
		List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error { return nil },
		Watch: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) (watch.Interface, error) {
			return watch.NewFake(), nil
		},
		Delete: func(_ context.Context, _ client.WithWatch, _ client.Object, opts ...client.DeleteOption) error {
			options := *new(client.DeleteOptions).ApplyOptions(opts).AsDeleteOptions()
			if deleteErr != nil {
				if err := deleteErr(options); err != nil {
					return err
				}
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			r.deletes = append(r.deletes, options)
			return nil
		},
	})
	r.collector = newCollector(options{
		Copies: r.Copies, Hub: clusters, Worker: clusters, MaxWatches: 1,
		Interval: func() (time.Duration, <-chan struct{}) { return interval, nil },
		WhileOwner: func(ctx context.Context, run func(context.Context)) {
			select {
			case <-r.gained:
				run(ctx)
			case <-ctx.Done():
			}
		},
		Collected: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "collected_total", Help: "Deletions."}, []string{"cause"}),
		Errors:    prometheus.NewCounter(prometheus.CounterOpts{Name: "errors_total", Help: "Errors."}),
	})
	var running sync.WaitGroup
	running.Go(func() { r.run(t.Context()) })
	t.Cleanup(running.Wait)
	return r
}

// deletedAfter returns the deletions that have succeeded once d has passed.
func (r *rig) deletedAfter(d time.Duration) []metav1.DeleteOptions {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.deletes)
}

func TestDoubtDeletesNothing(t *testing.T) {
	for name, doubt := range map[string]error{
		"the hub is down":            errors.New("connection refused"),
		"the read is forbidden":      apierrors.NewForbidden(jobs, "train", errors.New("no")),
		"a proxy answers 404":        apierrors.NewGenericServerResponse(http.StatusNotFound, http.MethodGet, jobs, "train", "no such route", 0, true),
		"Jobs are not served":        &apierrors.StatusError{ErrStatus: metav1.Status{Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound}},
		"only a list misses the Job": nil,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var certain atomic.Bool
				r := start(t, time.Minute, func() error {
					if certain.Load() {
						return errNotFound
					}
					return doubt
				}, nil)
				r.Put(copyFor("a"))
				if got := r.deletedAfter(5 * time.Minute); len(got) > 0 {
					t.Fatal("the copy was deleted")
				}
				certain.Store(true)
				if got := r.deletedAfter(2 * time.Minute); len(got) == 0 {
					t.Error("the copy stayed after the doubt had passed")
				}
			})
		})
	}
}

func TestAConflictIsJudgedAgainAtTheNewVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, 0, func() error { return errNotFound }, func(opts metav1.DeleteOptions) error {
			if *opts.Preconditions.ResourceVersion != "2" {
				return apierrors.NewConflict(jobs, "train", errors.New("changed"))
			}
			return nil
		})
		for _, version := range []string{"1", "2"} {
			seen := copyFor("a")
			seen.ResourceVersion = version
			r.Put(seen)
			synctest.Wait()
		}
		want := []metav1.DeleteOptions{{
			Preconditions:     &metav1.Preconditions{UID: new(types.UID("copy")), ResourceVersion: new("2")},
			PropagationPolicy: new(metav1.DeletePropagationBackground),
		}}
		if diff := cmp.Diff(want, r.deletedAfter(time.Minute)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAWarmingReplicaCollectsOnlyOnceItOwns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startWarming(t, 0, func() error { return errNotFound }, nil)
		dropped := copyFor("a")
		dropped.Name = "dropped"
		r.Replace([]*job{copyFor("a"), dropped}, "1")
		r.Replace([]*job{copyFor("a")}, "2")
		if got := r.deletedAfter(time.Minute); len(got) > 0 {
			t.Fatal("a replica that is only warming deleted a copy")
		}
		close(r.gained)
		if got := r.deletedAfter(time.Second); len(got) != 1 {
			t.Errorf("got %d deletions, want one for the copy in the last list", len(got))
		}
	})
}

func TestAFreedWatchPassesToACopyThatHadNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, 0, func() error { return nil }, nil)
		wantWatched := func(j *job) {
			t.Helper()
			synctest.Wait()
			r.collector.mu.Lock()
			defer r.collector.mu.Unlock()
			if len(r.watches) != 1 || r.watches[client.ObjectKeyFromObject(j)] == nil {
				t.Fatalf("got the watches %v, want one on %s", r.watches, j.Name)
			}
		}
		first, second := copyFor("a"), copyFor("a")
		second.Name = "second"
		r.Put(first)
		wantWatched(first)
		r.Put(second)
		wantWatched(first)
		r.Delete(first)
		wantWatched(second)
	})
}
