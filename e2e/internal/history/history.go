// Package history records what happens in clusters, so that a test can judge every instant of a run.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// A Change is one version of one object.
type Change struct {
	// Version orders the changes of all clusters exactly, since they share one etcd.
	Version int64
	Seen    time.Time
	Cluster string
	Object  client.Object
	Gone    bool
}

// A Snapshot is the objects of all clusters at one time.
type Snapshot map[types.UID]Change

// Apply moves the snapshot on by one change.
func (s Snapshot) Apply(c Change) {
	if s[c.Object.GetUID()] = c; c.Gone {
		delete(s, c.Object.GetUID())
	}
}

// A Recorder watches the clusters directly, with no fault in between. It never lists to get over a gap:
// a watch that cannot resume is an error.
type Recorder struct {
	feeds []*feed

	mu      sync.Mutex // guards the fields below, and each feed's versions
	latest  Snapshot
	history []Change
	gaps    []error
}

// A feed is the watch of one kind on one cluster.
type feed struct {
	cluster *controlplane.Cluster
	kind    client.Object
	// replayed says that every change is kept, and not only the latest.
	replayed bool
	versions map[types.UID]string
	stop     func()
}

func (f *feed) String() string { return fmt.Sprintf("the watch of %T on %s", f.kind, f.cluster.Name) }

// Keep asks, before Start, for every change to some kinds.
func (r *Recorder) Keep(cluster *controlplane.Cluster, kinds ...client.Object) {
	r.add(cluster, true, kinds)
}

// Track asks, before Start, for only the latest version of some kinds.
func (r *Recorder) Track(cluster *controlplane.Cluster, kinds ...client.Object) {
	r.add(cluster, false, kinds)
}

func (r *Recorder) add(cluster *controlplane.Cluster, replayed bool, kinds []client.Object) {
	for _, kind := range kinds {
		r.feeds = append(r.feeds, &feed{cluster: cluster, kind: kind, replayed: replayed, versions: map[types.UID]string{}, stop: func() {}})
	}
}

// Start lists every kind and then watches it, until ctx ends or Stop is called.
func (r *Recorder) Start(ctx context.Context) error {
	r.latest = Snapshot{}
	for _, f := range r.feeds {
		objects, version, err := f.awaitList(ctx)
		if err != nil {
			return err
		}
		for _, obj := range objects {
			r.record(f, obj, false)
		}
		if err := r.follow(ctx, f, version); err != nil {
			return err
		}
	}
	return nil
}

// Stop ends the watches.
func (r *Recorder) Stop() {
	for _, f := range r.feeds {
		f.stop()
	}
}

// Across carries a cluster's watches over a restart of its API server, during which nobody may write
// there. It proves that nobody did: the lists before and after are both what the watches had shown.
func (r *Recorder) Across(ctx context.Context, cluster *controlplane.Cluster, restart func() error) error {
	feeds := slices.DeleteFunc(slices.Clone(r.feeds), func(f *feed) bool { return f.cluster != cluster })
	if err := r.catchUp(ctx, feeds); err != nil {
		return err
	}
	for _, f := range feeds {
		f.stop()
	}
	if err := restart(); err != nil {
		return err
	}
	for _, f := range feeds {
		objects, version, err := f.awaitList(ctx)
		if err != nil {
			return err
		}
		if err := r.compare(f, objects); err != nil {
			r.noteGap(fmt.Errorf("after a restart: %w", err))
		}
		if err := r.follow(ctx, f, version); err != nil {
			return err
		}
	}
	return nil
}

// catchUp waits until the feeds show what consistent lists do.
func (r *Recorder) catchUp(ctx context.Context, feeds []*feed) error {
	for _, f := range feeds {
		if err := fleettest.Patiently(ctx, "a watch to catch up", func(ctx context.Context) error {
			objects, _, err := f.list(ctx, "")
			return cmp.Or(err, r.compare(f, objects))
		}); err != nil {
			return err
		}
	}
	return nil
}

// awaitList reads from the server's watch cache, so a watch can start at the version that it returns.
func (f *feed) awaitList(ctx context.Context) (objects []client.Object, version string, err error) {
	err = fleettest.Patiently(ctx, "a list for "+f.String(), func(ctx context.Context) (err error) {
		objects, version, err = f.list(ctx, "0")
		return err
	})
	return objects, version, err
}

func (f *feed) list(ctx context.Context, notOlderThan string) (objects []client.Object, version string, err error) {
	list, err := listwatch.NewList(f.cluster.Client.Scheme(), f.kind)
	if err != nil {
		return nil, "", err
	}
	if err := f.cluster.Client.List(ctx, list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: notOlderThan}}); err != nil {
		return nil, "", err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		objects = append(objects, item.(client.Object))
		return nil
	})
	return objects, list.GetResourceVersion(), err
}

func (r *Recorder) compare(f *feed, listed []client.Object) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, obj := range listed {
		if seen := f.versions[obj.GetUID()]; seen != obj.GetResourceVersion() {
			return fmt.Errorf("%s has %s at version %q, and a list at %q", f, client.ObjectKeyFromObject(obj), seen, obj.GetResourceVersion())
		}
	}
	if len(listed) != len(f.versions) {
		return fmt.Errorf("%s has %d objects, and a list %d", f, len(f.versions), len(listed))
	}
	return nil
}

func (r *Recorder) follow(ctx context.Context, f *feed, version string) error {
	ctx, cancel := context.WithCancel(ctx)
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, version, &cache.ListWatch{WatchFuncWithContext: listwatch.Of(f.cluster.Client, f.kind).Watch})
	if err != nil {
		cancel()
		return err
	}
	var running sync.WaitGroup
	f.stop = func() { cancel(); running.Wait() }
	running.Go(func() {
		cause := errors.New("it ended")
		for event := range watcher.ResultChan() {
			if obj, ok := event.Object.(client.Object); ok && event.Type != watch.Error {
				r.record(f, obj, event.Type == watch.Deleted)
			} else {
				cause = apierrors.FromObject(event.Object)
			}
		}
		if ctx.Err() == nil {
			r.noteGap(fmt.Errorf("%s cannot resume: %w", f, cause))
		}
	})
	return nil
}

func (r *Recorder) record(f *feed, obj client.Object, gone bool) {
	version, err := strconv.ParseInt(obj.GetResourceVersion(), 10, 64)
	if err != nil {
		r.noteGap(fmt.Errorf("%s: %w", f, err))
	}
	obj.SetManagedFields(nil)
	c := Change{Version: version, Seen: time.Now(), Cluster: f.cluster.Name, Object: obj, Gone: gone}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest.Apply(c)
	if f.versions[obj.GetUID()] = obj.GetResourceVersion(); gone {
		delete(f.versions, obj.GetUID())
	}
	if f.replayed {
		r.history = append(r.history, c)
	}
}

func (r *Recorder) noteGap(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gaps = append(r.gaps, err)
}

// Now returns the latest version of every object. The objects must not be changed.
func (r *Recorder) Now() Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.latest)
}

// Finish ends the watches, and returns every change in the order in which it was made. With an error,
// some may be missing.
func (r *Recorder) Finish(ctx context.Context) ([]Change, error) {
	err := r.catchUp(ctx, r.feeds)
	r.Stop()
	slices.SortStableFunc(r.history, func(a, b Change) int { return cmp.Compare(a.Version, b.Version) })
	return r.history, errors.Join(append(r.gaps, err)...)
}
