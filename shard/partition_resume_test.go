package shard

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

func TestPartitionWatchListsOnlyWhenItCannotResume(t *testing.T) {
	closed := (*watch.RaceFreeFakeWatcher).Stop
	expired := func(w *watch.RaceFreeFakeWatcher) { w.Error(&apierrors.NewResourceExpired("too old").ErrStatus) }
	type endings []func(*watch.RaceFreeFakeWatcher)
	for name, tc := range map[string]struct {
		endings endings
		want    []string
	}{
		"a watch is closed at once":   {endings{closed}, []string{"watch 5", "watch 5"}},
		"a version has expired":       {endings{expired}, []string{"watch 5", "list", "watch 9"}},
		"watches never make progress": {endings{closed, closed, closed}, []string{"watch 5", "watch 5", "watch 5", "list", "watch 9"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := newStore(func(p *corev1.Pod) Key { return NamespaceKey(p.Namespace) }, cachedObjects.WithLabelValues("Pod", "test"))
				store.partitionVersions[0] = "5"
				sink := &partitionSink[*corev1.Pod]{cache: &Cache[*corev1.Pod]{replica: &Replica{}, store: store}, partitions: partition.Of(0)}
				var calls []string
				server := listwatch.Source[*corev1.Pod]{
					List: func(context.Context) ([]*corev1.Pod, string, error) {
						calls = append(calls, "list")
						return nil, "9", nil
					},
					Watch: func(_ context.Context, opts metav1.ListOptions) (watch.Interface, error) {
						calls = append(calls, "watch "+opts.ResourceVersion)
						w := watch.NewRaceFreeFake()
						if len(tc.endings) > 0 {
							tc.endings[0](w)
							tc.endings = tc.endings[1:]
						}
						return w, nil
					},
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				listwatch.Run(ctx, sink.resuming(server), sink)
				if !slices.Equal(calls, tc.want) {
					t.Errorf("got %q, want %q", calls, tc.want)
				}
			})
		})
	}
}
