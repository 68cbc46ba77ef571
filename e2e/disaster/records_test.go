package disaster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/lease"
)

const podLimit, podNamespaces = 20, 9

func TestDeletedRecordsHeal(t *testing.T) {
	t.Parallel()
	f := &fixture{t: t, Env: fleettest.Start(t, fleet.Options{})}
	f.LaunchN(3)
	quota := f.addPodQuota()

	ctx, stop := context.WithCancel(t.Context())
	var watching, churning sync.WaitGroup
	defer watching.Wait()
	defer stop()
	seen := &observer{running: sets.New[client.ObjectKey]()}
	watching.Go(func() { listwatch.Run(ctx, listwatch.Of(f.Hub.Client, &corev1.Pod{}), seen) })
	f.awaitAdmissions(seen, 0)
	for i := range 2 * podLimit {
		f.Create(f.Hub, newPod(i))
	}
	load, stopLoad := context.WithCancel(ctx)
	defer churning.Wait()
	defer stopLoad()
	churning.Go(func() { f.churn(load, seen) })

	shardMap, leases := &v1alpha1.ShardMap{}, &coordinationv1.Lease{}
	wipe := func(f *fixture, kinds ...client.Object) {
		for _, kind := range kinds {
			must(f.t, f.Hub.Client.DeleteAllOf(f.t.Context(), kind, client.InNamespace(fleet.Namespace)))
		}
	}
	for _, c := range []struct {
		name string
		lose func(*fixture)
	}{
		{"the ShardMap", func(f *fixture) { wipe(f, shardMap) }},
		{"the Leases", func(f *fixture) { wipe(f, leases) }},
		{"both, while one replica cannot notice", func(f *fixture) {
			late := f.Running()[0]
			late.Pause()
			defer late.Resume()
			wipe(f, leases, shardMap)
			// The others are back within two renewals, and must wait for as long as it may write.
			fleettest.Consistently(f.t, lease.DefaultDuration/2, "no new map", func(ctx context.Context) error {
				if _, err := f.Assignment(ctx); !apierrors.IsNotFound(err) {
					return errors.Join(err, errors.New("there is one"))
				}
				return nil
			})
		}},
		{"every QuotaShare", func(f *fixture) { f.loseShares(f.remove) }},
		{"every QuotaShare, without its finalizer", func(f *fixture) { f.loseShares(f.erase) }},
		{"a QuotaShare, which someone then restores", (*fixture).restoreShare},
	} {
		f.step(c.name, func(f *fixture) {
			c.lose(f)
			f.Settle()
			f.awaitAdmissions(seen, podLimit/2)
		})
	}
	stopLoad()
	churning.Wait()

	f.eventually("the quota to be full, and its total true", func(ctx context.Context) error {
		quota, err := get(ctx, f.Hub, quota)
		if running, _ := seen.read(); err == nil && (len(running) != podLimit || quota.Status.Used.Pods().Value() != podLimit ||
			!meta.IsStatusConditionTrue(quota.Status.Conditions, v1alpha1.ClusterQuotaEnforced)) {
			return fmt.Errorf("%d pods run, and the status is %+v", len(running), quota.Status)
		}
		return err
	})
	f.step("the QuotaShare of a terminating namespace, without its finalizer", func(f *fixture) { f.loseTerminatingShare(seen, quota) })
	if _, counts := seen.read(); counts.most != podLimit || counts.lists != 1 {
		t.Errorf("at most %d pods ran at once under a limit of %d; the observer listed %d times", counts.most, podLimit, counts.lists)
	}
	f.judge()
}

func podNamespace(i int) string { return fmt.Sprint("pods-", i%podNamespaces) }

func newPod(i int) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: podNamespace(i), Name: fmt.Sprint("pod-", i)}, Spec: podSpec()}
}

func (f *fixture) addPodQuota() *v1alpha1.ClusterQuota {
	team := map[string]string{"team": "pods"}
	for i := range podNamespaces {
		f.Create(f.Hub, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: podNamespace(i), Labels: team}})
	}
	quota := &v1alpha1.ClusterQuota{ObjectMeta: metav1.ObjectMeta{Name: "pods"}, Spec: v1alpha1.ClusterQuotaSpec{
		Selector: v1alpha1.QuotaSelector{Labels: &metav1.LabelSelector{MatchLabels: team}},
		Hard:     corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(podLimit, resource.DecimalSI)},
	}}
	f.Create(f.Hub, quota)
	return await(f, f.Hub, quota, "to be enforced", func(q *v1alpha1.ClusterQuota) bool {
		return meta.IsStatusConditionTrue(q.Status.Conditions, v1alpha1.ClusterQuotaEnforced)
	})
}

// loseShares deletes each share in some way, and waits until each has been made again.
func (f *fixture) loseShares(lose func(...client.Object)) {
	var shares []*v1alpha1.QuotaShare
	for i := range podNamespaces {
		share, err := get(f.t.Context(), f.Hub, &v1alpha1.QuotaShare{ObjectMeta: metav1.ObjectMeta{Namespace: podNamespace(i), Name: "pods"}})
		must(f.t, err)
		shares = append(shares, share)
		lose(share)
	}
	for _, old := range shares {
		await(f, f.Hub, old, "to be made again", func(s *v1alpha1.QuotaShare) bool { return s.UID != old.UID })
	}
}

// restoreShare tries to bring back a share with a grant of the whole quota.
func (f *fixture) restoreShare() {
	share, err := get(f.t.Context(), f.Hub, &v1alpha1.QuotaShare{ObjectMeta: metav1.ObjectMeta{Namespace: podNamespace(0), Name: "pods"}})
	must(f.t, err)
	f.erase(share)
	share.UID, share.ResourceVersion, share.Spec.Granted = "", "", share.Status.Hard
	native := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: share.Namespace, Name: v1alpha1.ResourceQuotaPrefix + share.Name}}
	for _, backup := range []client.Object{share, native} {
		if err := f.Hub.Client.Create(f.t.Context(), backup); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "leave it out of a restore") {
			f.t.Errorf("restoring a %T: %v", backup, err)
		}
	}
}

// loseTerminatingShare takes a full quota with pods waiting. No namespace controller runs, so a
// terminating namespace keeps its pods until they are deleted.
func (f *fixture) loseTerminatingShare(seen *observer, quota *v1alpha1.ClusterQuota) {
	running, before := seen.read()
	doomed := running[0].Namespace
	for i := range 2 * podLimit {
		if pod := newPod(1_000_000 + i); pod.Namespace != doomed {
			f.Create(f.Hub, pod)
		}
	}
	f.remove(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: doomed}})
	f.erase(&v1alpha1.QuotaShare{ObjectMeta: metav1.ObjectMeta{Namespace: doomed, Name: quota.Name}})
	await(f, f.Hub, quota, "to wait for that namespace", func(q *v1alpha1.ClusterQuota) bool {
		return strings.HasSuffix(meta.FindStatusCondition(q.Status.Conditions, v1alpha1.ClusterQuotaEnforced).Message, "usage of namespace "+doomed)
	})
	fleettest.Consistently(f.t, aWhile, "no pod to start", func(context.Context) error {
		if _, now := seen.read(); now.admitted != before.admitted {
			return fmt.Errorf("%d have", now.admitted-before.admitted)
		}
		return nil
	})
	must(f.t, f.Hub.Client.DeleteAllOf(f.t.Context(), &corev1.Pod{}, client.InNamespace(doomed)))
	f.eventually("other pods to take their room", func(context.Context) error {
		if running, _ := seen.read(); len(running) != podLimit || slices.ContainsFunc(running, func(pod client.ObjectKey) bool { return pod.Namespace == doomed }) {
			return fmt.Errorf("these run: %v", running)
		}
		return nil
	})
}

// churn keeps replacing a running pod with a new one.
func (f *fixture) churn(ctx context.Context, seen *observer) {
	for i := 2 * podLimit; notify.Sleep(ctx.Done(), 60*time.Millisecond); i++ {
		running, _ := seen.read()
		// A create fails while no replica is ready to answer the webhook.
		if len(running) == 0 || f.Hub.Client.Create(ctx, newPod(i)) != nil {
			continue
		}
		victim := running[rand.IntN(len(running))]
		// A cancelled deletion could stop half way, and leave a pod that exists and does not count.
		err := f.Hub.Client.Delete(context.WithoutCancel(ctx), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: victim.Namespace, Name: victim.Name}})
		if client.IgnoreNotFound(err) != nil {
			f.t.Errorf("deleting %s: %v", victim, err)
		}
	}
}

func (f *fixture) awaitAdmissions(seen *observer, more int) {
	f.t.Helper()
	_, before := seen.read()
	f.eventually("admissions to go on", func(context.Context) error {
		if _, now := seen.read(); now.lists == 0 {
			return errors.New("the observer has not listed")
		} else if now.admitted < before.admitted+more {
			return fmt.Errorf("%d of %d so far", now.admitted-before.admitted, more)
		}
		return nil
	})
}

// observer sees every change to the pods in the order in which the hub made them.
type observer struct {
	mu      sync.Mutex // guards the fields below
	running sets.Set[client.ObjectKey]
	counts  counts
}

type counts struct{ most, admitted, lists int }

func (o *observer) Replace([]*corev1.Pod, string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.counts.lists++
}

func (o *observer) Put(pod *corev1.Pod) {
	if pod.DeletionTimestamp != nil {
		o.Delete(pod) // An unbound pod gets no grace period.
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if name := client.ObjectKeyFromObject(pod); len(pod.Spec.SchedulingGates) == 0 && !o.running.Has(name) {
		o.running.Insert(name)
		o.counts.most = max(o.counts.most, len(o.running))
		o.counts.admitted++
	}
}

func (o *observer) Delete(pod *corev1.Pod) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.running.Delete(client.ObjectKeyFromObject(pod))
}

func (o *observer) read() ([]client.ObjectKey, counts) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.running.UnsortedList(), o.counts
}
