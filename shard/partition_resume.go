package shard

import (
	"context"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// maxResumes is how often a watch starts from one version before a list is the only way forward.
const maxResumes = 3

// firstWatchSeconds makes the first watch after a change of partitions short. The server sends a
// bookmark just before a watch ends, and otherwise only once a minute. Without it, a cache that gets
// no events would keep its version through a series of handovers, until that expired.
const firstWatchSeconds int64 = 4

// resuming answers the Reflector's lists with no objects and the store's oldest version, so that it
// only watches. That covers its first list, and the one that it makes when a watch closes within a
// second, as a busy server does to a watch that has fallen behind. After an error, it really lists.
func (p *partitionSink[T]) resuming(server listwatch.Source[T]) listwatch.Source[T] {
	var (
		failed  atomic.Bool
		from    string
		resumes int
		watched bool
	)
	source := server
	source.Watch = func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
		if !watched {
			watched, opts.TimeoutSeconds = true, new(firstWatchSeconds)
		}
		w, err := server.Watch(ctx, opts)
		if err != nil {
			failed.Store(true)
			return nil, err
		}
		return listwatch.Checked(w, func(e watch.Event) *apierrors.StatusError {
			if e.Type == watch.Error {
				failed.Store(true)
			}
			return nil
		}), nil
	}
	source.List = func(ctx context.Context) ([]T, string, error) {
		p.cache.store.mu.RLock()
		oldest := p.cache.store.oldestVersion(p.partitions)
		p.cache.store.mu.RUnlock()
		if oldest != from {
			from, resumes = oldest, 0
		}
		if !failed.Load() && resumes < maxResumes {
			resumes++
			p.resumed = false
			return nil, from, nil
		}
		objects, version, err := server.List(ctx)
		if err == nil {
			failed.Store(false)
			resumes = 0
		}
		return objects, version, err
	}
	return source
}
