package sharding

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// teams is how many ClusterQuotas there are. Namespaces are dealt to them in turn.
const teams = 5

func team(i int) string { return "team-" + strconv.Itoa(i%teams) }

func tenantNames(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("tenant-%03d", i)
	}
	return names
}

// addTenants makes the quotas and the namespaces, with a pod in each.
func (f *fixture) addTenants(namespaces []string) {
	f.t.Helper()
	for i := range teams {
		must(f.t, f.Hub.Client.Create(f.t.Context(), &v1alpha1.ClusterQuota{
			ObjectMeta: metav1.ObjectMeta{Name: team(i)},
			Spec: v1alpha1.ClusterQuotaSpec{
				Selector: v1alpha1.QuotaSelector{Labels: &metav1.LabelSelector{MatchLabels: map[string]string{"team": team(i)}}},
				// These tests are about counting. No pod waits, so the fleet has no reason to write one.
				Enforcement: v1alpha1.EnforcementAudit,
				Hard:        corev1.ResourceList{corev1.ResourcePods: resource.MustParse("100k"), corev1.ResourceRequestsCPU: resource.MustParse("100k")},
			},
		}))
	}
	f.namespaces = namespaces
	f.inEachNamespace(func(ctx context.Context, i int, name string) error {
		return f.Hub.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": team(i)}}})
	})
	f.addPods()
}

// addPods gives every namespace one more pod, so that every owner has work to do.
func (f *fixture) addPods() {
	f.t.Helper()
	f.inEachNamespace(func(ctx context.Context, i int, name string) error {
		return f.Hub.Client.Create(ctx, newPod(name, 1, 100+i))
	})
}

func (f *fixture) inEachNamespace(do func(ctx context.Context, i int, name string) error) {
	f.t.Helper()
	group, ctx := errgroup.WithContext(f.t.Context())
	group.SetLimit(4)
	for i, name := range f.namespaces {
		group.Go(func() error { return do(ctx, i, name) })
	}
	must(f.t, group.Wait())
}

func newPod(namespace string, containers, milliCPU int) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "pod-"}}
	for i := range containers {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
			Name:  "c" + strconv.Itoa(i),
			Image: "none",
			Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(int64(milliCPU), resource.DecimalSI)},
			},
		})
	}
	return pod
}

// withChurn creates, finishes and deletes pods at random from before change begins until it returns.
func (f *fixture) withChurn(seed uint64, change func()) {
	f.t.Helper()
	var pods corev1.PodList
	must(f.t, f.Hub.Client.List(f.t.Context(), &pods))
	random := rand.New(rand.NewPCG(seed, 0))
	step := func(ctx context.Context) error {
		if len(pods.Items) == 0 || random.IntN(2) == 0 {
			pod := newPod(f.namespaces[random.IntN(len(f.namespaces))], 1+random.IntN(3), 1+random.IntN(2000))
			err := f.Hub.Client.Create(ctx, pod)
			pods.Items = append(pods.Items, *pod)
			return err
		}
		i, last := random.IntN(len(pods.Items)), len(pods.Items)-1
		pod := pods.Items[i]
		pods.Items[i], pods.Items = pods.Items[last], pods.Items[:last]
		if random.IntN(3) == 0 {
			return f.Hub.Client.Status().Patch(ctx, &pod, controlplane.MergePatch(`{"status": {"phase": "Succeeded"}}`))
		}
		return f.Hub.Client.Delete(ctx, &pod)
	}
	// A head start leaves the replicas with work in hand when the change begins.
	for range 30 {
		must(f.t, step(f.t.Context()))
	}

	changing, stop := context.WithTimeout(f.t.Context(), 2*fleettest.Patience)
	var churn errgroup.Group
	churn.Go(func() error {
		for tick := time.Tick(40 * time.Millisecond); changing.Err() == nil; <-tick {
			// A step is never cut short, or it could land after the count that follows.
			if err := step(f.t.Context()); err != nil {
				return err
			}
		}
		return nil
	})
	defer func() {
		stop()
		if err := churn.Wait(); err != nil {
			f.t.Errorf("churning pods: %v", err)
		}
	}()
	change()
}

type total struct {
	Namespaces     int
	Pods, MilliCPU int64
	Shard          string
}

// awaitTotals waits until each quota's status agrees with a count that shares no code with the product.
func (f *fixture) awaitTotals() {
	f.t.Helper()
	want, teamOf := map[string]*total{}, map[string]*total{}
	for i := range teams {
		want[team(i)] = &total{}
	}
	for i, name := range f.namespaces {
		teamOf[name] = want[team(i)]
		teamOf[name].Namespaces++
	}
	var pods corev1.PodList
	must(f.t, f.Hub.Client.List(f.t.Context(), &pods, client.MatchingFields{"status.phase": string(corev1.PodPending)}))
	for _, pod := range pods.Items {
		sum := teamOf[pod.Namespace]
		sum.Pods++
		for _, c := range pod.Spec.Containers {
			sum.MilliCPU += c.Resources.Requests.Cpu().MilliValue()
		}
	}

	fleettest.Eventually(f.t, "the totals", func(ctx context.Context) error {
		var quotas v1alpha1.ClusterQuotaList
		if err := f.Hub.Client.List(ctx, &quotas); err != nil {
			return err
		}
		// Balancing may move a quota at any time.
		a, err := f.Assignment(ctx)
		if err != nil {
			return err
		}
		for name, sum := range want {
			sum.Shard = a.Owner(keyof.Quota(name))
		}
		got := map[string]*total{}
		for _, q := range quotas.Items {
			cpu := q.Status.Used[corev1.ResourceRequestsCPU]
			got[q.Name] = &total{Namespaces: int(q.Status.Namespaces), Pods: q.Status.Used.Pods().Value(), MilliCPU: cpu.MilliValue(), Shard: q.Status.Shard}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			return fmt.Errorf("(-counted +reported):\n%s", diff)
		}
		return nil
	})
}

// expectWork shows that every namespace and quota has a working owner.
func (f *fixture) expectWork() {
	f.t.Helper()
	f.addPods()
	f.awaitTotals()
}
