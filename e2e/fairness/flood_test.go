package fairness

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// The two namespaces share all that they can: replica, ClusterQuota, ClusterQueue and worker.
const flooder, bystander = "flooder", "bystander"

var must = fleettest.Must

func TestAFloodOfJobs(t *testing.T) {
	fleettest.OnlyWide(t)
	t.Parallel()
	env := fleettest.Start(t, fleet.Options{Workers: 1})
	hub, worker := env.Hub.Client, env.Workers[0]
	must(t, env.JoinWorkers(t.Context()))
	must(t, hub.Patch(t.Context(), &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: worker.Name}}, controlplane.MergePatch(`{"spec":{"autoscaling":true}}`)))
	addTenants(t, env, "1M")
	must(t, hub.Create(t.Context(), &v1alpha1.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: "shared"}, Spec: v1alpha1.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{},
		Flavors:           []v1alpha1.Flavor{{Name: "default", Quota: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1M")}}},
	}}))
	for _, namespace := range []string{flooder, bystander} {
		must(t, hub.Create(t.Context(), &v1alpha1.LocalQueue{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "main"}, Spec: v1alpha1.LocalQueueSpec{ClusterQueue: "shared"},
		}))
	}
	line := watchFinishLine(t, worker, &batchv1.Job{}, func(job *batchv1.Job) bool { return !*job.Spec.Suspend })
	race(t, hub, line, func(namespace, name string) client.Object { return newJob(namespace, name) }, func() { env.LaunchN(1) })
}

func TestAFloodOfPods(t *testing.T) {
	t.Parallel()
	env := fleettest.Start(t, fleet.Options{})
	env.LaunchN(1)
	quota := addTenants(t, env, "0")
	fleettest.Eventually(t, "the quota to be enforced", func(ctx context.Context) error {
		if err := env.Hub.Client.Get(ctx, client.ObjectKeyFromObject(quota), quota); err != nil || meta.IsStatusConditionTrue(quota.Status.Conditions, v1alpha1.ClusterQuotaEnforced) {
			return err
		}
		return fmt.Errorf("its status is %+v", quota.Status)
	})
	line := watchFinishLine(t, env.Hub, &corev1.Pod{}, func(pod *corev1.Pod) bool { return len(pod.Spec.SchedulingGates) == 0 })
	race(t, env.Hub.Client, line, func(namespace, name string) client.Object {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: podSpec()}
	}, func() {
		must(t, env.Hub.Client.Patch(t.Context(), quota, controlplane.MergePatch(`{"spec":{"hard":{"pods":"1M"}}}`)))
	})
}

// race makes most of the flood before open lets any of it in, so that there is a backlog on a machine of
// any speed. The bystander comes once that has begun to move, and while the rest is being created.
func race(t *testing.T, hub client.Client, line *finishLine, object func(namespace, name string) client.Object, open func()) {
	floodSize := fleettest.Size(800, 5000)
	flood := func(from, to int) error {
		var creating errgroup.Group
		creating.SetLimit(16)
		for i := from; i < to; i++ {
			creating.Go(func() error { return hub.Create(t.Context(), object(flooder, fmt.Sprint("flood-", i))) })
		}
		return creating.Wait()
	}
	backlog := floodSize * 9 / 10
	must(t, flood(0, backlog))
	open()
	select {
	case <-line.moving:
	case <-time.After(fleettest.Patience):
		t.Fatal("none of the flood was admitted")
	}

	var rest errgroup.Group
	rest.Go(func() error { return flood(backlog, floodSize) })
	defer func() { must(t, rest.Wait()) }()
	before, created := line.flooded(), time.Now()
	must(t, hub.Create(t.Context(), object(bystander, "late")))
	var got arrival
	select {
	case got = <-line.bystander:
	case <-time.After(fleettest.Patience):
		t.Fatalf("the bystander was not admitted, and %d of the flood were", line.flooded())
	}

	t.Logf("the bystander took %s; %d of %d were admitted before it came, and %d meanwhile",
		got.time.Sub(created).Round(time.Millisecond), before, floodSize, got.behind-before)
	if waiting := backlog - before; got.behind-before >= waiting/2 {
		t.Errorf("the bystander waited for %d of a backlog of %d", got.behind-before, waiting)
	}
}

func addTenants(t *testing.T, env *fleettest.Env, pods string) *v1alpha1.ClusterQuota {
	t.Helper()
	shared := map[string]string{"quota": "shared"}
	for _, cluster := range env.Clusters() {
		for _, name := range []string{flooder, bystander} {
			must(t, cluster.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: shared}}))
		}
	}
	quota := &v1alpha1.ClusterQuota{ObjectMeta: metav1.ObjectMeta{Name: "shared"}, Spec: v1alpha1.ClusterQuotaSpec{
		Selector: v1alpha1.QuotaSelector{Labels: &metav1.LabelSelector{MatchLabels: shared}},
		Hard:     corev1.ResourceList{corev1.ResourcePods: resource.MustParse(pods)},
	}}
	must(t, env.Hub.Client.Create(t.Context(), quota))
	return quota
}

func podSpec() corev1.PodSpec {
	return corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "none"}}}
}

// newJob is as the webhook would leave it, so that it can be made before any replica runs.
func newJob(namespace, name string) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.QueueLabel: "main"}},
		Spec:       batchv1.JobSpec{ManagedBy: new(v1alpha1.Dispatcher), Template: corev1.PodTemplateSpec{Spec: podSpec()}},
	}
}

// finishLine sees admissions in the order in which the API server stored them.
type finishLine struct {
	// moving is closed at the flood's first.
	moving    chan struct{}
	bystander chan arrival

	mu    sync.Mutex // guards flood
	flood sets.Set[string]
}

type arrival struct {
	time time.Time
	// behind is how many of the flood came first.
	behind int
}

func watchFinishLine[T client.Object](t *testing.T, cluster *controlplane.Cluster, kind T, admitted func(T) bool) *finishLine {
	line := &finishLine{moving: make(chan struct{}), bystander: make(chan arrival, 1), flood: sets.New[string]()}
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() { listwatch.Run(t.Context(), listwatch.Of(cluster.Client, kind), judge[T]{line, admitted}) })
	return line
}

func (l *finishLine) flooded() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.flood)
}

type judge[T client.Object] struct {
	*finishLine
	admitted func(T) bool
}

func (j judge[T]) Delete(T) {}

func (j judge[T]) Replace(objects []T, _ string) {
	for _, obj := range objects {
		j.Put(obj)
	}
}

func (j judge[T]) Put(obj T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case !j.admitted(obj):
	case obj.GetNamespace() == flooder:
		if len(j.flood) == 0 {
			close(j.moving)
		}
		j.flood.Insert(obj.GetName())
	case len(j.bystander) == 0:
		j.bystander <- arrival{time.Now(), len(j.flood)}
	}
}
