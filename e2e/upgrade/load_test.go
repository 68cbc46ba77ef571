package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

const (
	tick = 250 * time.Millisecond
	// backlog is how many pods, and how many Jobs, a tenant keeps beyond its limit.
	backlog = 2
)

// A load keeps the busy tenants asking for more than they may have, so that any room given twice is used.
type load struct {
	*fixture
	// stop returns the errors of the requests that failed.
	stop         func() error
	podsReplaced atomic.Int32
	// counting is held to create or delete ConfigMaps. ResourceQuota can miss a create that races with a deletion.
	counting sync.Mutex
}

func (f *fixture) startLoad() *load {
	l := &load{fixture: f}
	users := []func(ctx context.Context, step int) error{
		l.replacePods,
		l.addConfigMaps,
		func(ctx context.Context, step int) error { return l.submitJobs(ctx, busy, step) },
		func(ctx context.Context, step int) error { return l.submitJobs(ctx, busyHub, step) },
	}
	var running sync.WaitGroup
	stopped, failures := make(chan struct{}), make([]error, len(users))
	for i, act := range users {
		running.Go(func() {
			for step := 0; notify.Sleep(stopped, tick); step++ {
				if err := act(f.t.Context(), step); err != nil {
					failures[i] = errors.Join(failures[i], fmt.Errorf("%s: %w", time.Now().Format(time.StampMilli), err))
				}
			}
		})
	}
	l.stop = sync.OnceValue(func() error {
		close(stopped)
		running.Wait()
		return errors.Join(failures...)
	})
	return l
}

func (l *load) replacePods(ctx context.Context, step int) error {
	pods := current[*corev1.Pod](l.fixture, busy, hub)
	if len(pods) < busy.quota+backlog {
		return l.Hub.Client.Create(ctx, newPod(busy.namespace(step), fmt.Sprintf("pod-%05d", step)))
	}
	oldest := slices.IndexFunc(pods, func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
	})
	if oldest < 0 {
		return nil
	}
	l.podsReplaced.Add(1)
	return client.IgnoreNotFound(l.Hub.Client.Delete(ctx, pods[oldest]))
}

func (l *load) addConfigMaps(ctx context.Context, step int) error {
	l.counting.Lock()
	defer l.counting.Unlock()
	err := l.Hub.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: named(busy.namespace(step), fmt.Sprintf("map-%05d", step))})
	// ResourceQuota's admission answers with a conflict when its status changes under it.
	if apierrors.IsConflict(err) || apierrors.IsForbidden(err) && strings.Contains(strings.ToLower(err.Error()), "quota") {
		return nil
	}
	return err
}

func (l *load) submitJobs(ctx context.Context, t tenant, step int) error {
	if len(current[*batchv1.Job](l.fixture, t, hub))-l.completed(t) >= t.queue+backlog {
		return nil
	}
	return l.Hub.Client.Create(ctx, newJob(t.namespace(step), fmt.Sprintf("job-%05d", step), map[string]string{controlplane.RunFor: "1s"}))
}

func (l *load) completed(t tenant) int {
	return len(slices.DeleteFunc(current[*batchv1.Job](l.fixture, t, hub), func(job *batchv1.Job) bool { return !has(job, batchv1.JobComplete) }))
}

// freeConfigMaps deletes two, and returns them once the ResourceQuotas have counted what is left.
func (l *load) freeConfigMaps() []*corev1.ConfigMap {
	l.t.Helper()
	l.counting.Lock()
	defer l.counting.Unlock()
	freed := current[*corev1.ConfigMap](l.fixture, busy, hub)
	freed = freed[:min(len(freed), 2)]
	for _, configMap := range freed {
		must(l.t, l.Hub.Client.Delete(l.t.Context(), configMap))
		fleettest.Eventually(l.t, "a recount of "+configMap.Namespace, func(ctx context.Context) error {
			var (
				left  corev1.ConfigMapList
				quota corev1.ResourceQuota
			)
			err := errors.Join(l.Hub.Client.List(ctx, &left, client.InNamespace(configMap.Namespace)),
				l.Hub.Client.Get(ctx, client.ObjectKey{Namespace: configMap.Namespace, Name: "shardfleet-" + busy.name}, &quota))
			if used := quota.Status.Used[corev1.ResourceConfigMaps]; err == nil && used.Value() != int64(len(left.Items)) {
				return fmt.Errorf("it has %d ConfigMaps, and its ResourceQuota counts %s", len(left.Items), &used)
			}
			return err
		})
	}
	return freed
}

// awaitProgress waits until the fleet, as it now is, has given away all the room of each limit once more.
func (l *load) awaitProgress() {
	l.t.Helper()
	freed := l.freeConfigMaps()
	pods, onWorkers, onHub := int(l.podsReplaced.Load()), l.completed(busy), l.completed(busyHub)
	fleettest.Eventually(l.t, "the load to make progress", func(context.Context) (err error) {
		configMaps := slices.DeleteFunc(current[*corev1.ConfigMap](l.fixture, busy, hub), func(c *corev1.ConfigMap) bool {
			return slices.ContainsFunc(freed, func(gone *corev1.ConfigMap) bool { return gone.UID == c.UID })
		})
		for _, count := range []struct {
			what      string
			got, want int
		}{
			{"pods have been replaced", int(l.podsReplaced.Load()) - pods, busy.quota + 1},
			{"Jobs have completed on workers", l.completed(busy) - onWorkers, busy.queue + 1},
			{"Jobs have completed on the hub", l.completed(busyHub) - onHub, busyHub.queue + 1},
			{"ConfigMaps exist", len(configMaps), busy.configMaps},
		} {
			if count.got < count.want {
				err = errors.Join(err, fmt.Errorf("%d %s, want %d", count.got, count.what, count.want))
			}
		}
		return err
	})
}
