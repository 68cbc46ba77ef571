package dispatch

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const (
	// aWhile is how long a test watches for something that must not happen.
	aWhile = 2 * time.Second
	// nameLabel lets a Job choose its worker.
	nameLabel  = "example.com/name"
	localQueue = "main"
	// runFor tells KWOK when a pod succeeds.
	runFor = "e2e.shardfleet.dev/run-for"
)

var must = fleettest.Must

// A fixture is a fleet as one test sees it. After tenant, it has a namespace and queues of its own.
type fixture struct {
	*fleettest.Env
	t *testing.T
	// name is that of the namespace and of the ClusterQueue.
	name string
}

func start(t *testing.T, workers int, flags ...string) *fixture {
	t.Helper()
	return &fixture{t: t, Env: fleettest.Start(t, fleet.Options{
		// The hub has a Job controller too, which must leave these Jobs alone.
		Hub: controlplane.Options{Controllers: []string{"job-controller", "garbage-collector-controller", "ttl-after-finished-controller"}},
		Worker: controlplane.Options{
			Controllers: []string{"job-controller", "garbage-collector-controller", "ttl-after-finished-controller"},
			// Any one worker has room for all that the largest queue admits.
			Nodes: 2, NodeSize: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("64")},
		},
		Workers:      workers,
		ReplicaFlags: flags,
	})}
}

func (f *fixture) run(name string, test func(*fixture)) {
	f.t.Run(name, func(t *testing.T) { test(&fixture{Env: f.For(t), t: t}) })
}

func (f *fixture) eventually(what string, check func(context.Context) error) {
	f.t.Helper()
	fleettest.Eventually(f.t, what, check)
}

func (f *fixture) remove(cluster *controlplane.Cluster, obj client.Object) {
	f.t.Helper()
	must(f.t, cluster.Client.Delete(f.t.Context(), obj, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// await reads an object again and again until it is as wanted, and returns it.
func await[T any, P interface {
	*T
	client.Object
}](f *fixture, cluster *controlplane.Cluster, obj P, what string, wanted func(P) bool) P {
	f.t.Helper()
	var now P
	f.eventually(fmt.Sprintf("%s on %s %s", obj.GetName(), cluster.Name, what), func(ctx context.Context) error {
		now = new(T)
		now.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
		if err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(obj), now); err != nil {
			return err
		}
		if !wanted(now) {
			now.SetManagedFields(nil)
			return fmt.Errorf("it is %s", dump(now))
		}
		return nil
	})
	return now
}

func (f *fixture) awaitGone(cluster *controlplane.Cluster, obj client.Object) {
	f.t.Helper()
	f.eventually(obj.GetName()+" to go from "+cluster.Name, func(ctx context.Context) error {
		now := obj.DeepCopyObject().(client.Object)
		if err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(obj), now); err != nil || now.GetUID() != obj.GetUID() {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("it is %s", dump(now))
	})
}

// expectKept fails if obj is deleted or its spec changed.
func (f *fixture) expectKept(cluster *controlplane.Cluster, obj client.Object) {
	f.t.Helper()
	fleettest.Consistently(f.t, aWhile, obj.GetName()+" to stay on "+cluster.Name, func(ctx context.Context) error {
		now := obj.DeepCopyObject().(client.Object)
		if err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(obj), now); err != nil {
			return err
		}
		if now.GetUID() != obj.GetUID() || now.GetGeneration() != obj.GetGeneration() {
			return fmt.Errorf("it is %s", dump(now))
		}
		return nil
	})
}

func remoteCluster(worker *controlplane.Cluster) *v1alpha1.RemoteCluster {
	return &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: worker.Name}}
}

// join has the fleet reach a worker at addr, and waits until it does.
func (f *fixture) join(worker *controlplane.Cluster, addr string) {
	f.t.Helper()
	kubeconfig, err := fleet.WorkerKubeconfig(f.t.Context(), worker, addr)
	must(f.t, err)
	must(f.t, f.Join(f.t.Context(), worker.Name, kubeconfig))
	f.Patch(f.Hub, remoteCluster(worker), `{"metadata":{"labels":{%q:%q}}}`, nameLabel, worker.Name)
	f.awaitActive(worker, true)
}

func (f *fixture) awaitActive(worker *controlplane.Cluster, active bool) *v1alpha1.RemoteCluster {
	f.t.Helper()
	return await(f, f.Hub, remoteCluster(worker), fmt.Sprintf("to have Active=%t", active), func(c *v1alpha1.RemoteCluster) bool {
		return meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.RemoteClusterActive) == active
	})
}

func namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func clusterQueue(name, cpu string) *v1alpha1.ClusterQueue {
	return &v1alpha1.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{},
		Flavors:           []v1alpha1.Flavor{{Name: "default", Quota: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}}},
	}}
}

func queueIn(namespace, clusterQueue string) *v1alpha1.LocalQueue {
	return &v1alpha1.LocalQueue{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: localQueue}, Spec: v1alpha1.LocalQueueSpec{ClusterQueue: clusterQueue}}
}

var tenants atomic.Int32

// tenant gives the test a namespace on every cluster, and a queue of four CPUs.
func (f *fixture) tenant(edits ...func(*v1alpha1.ClusterQueueSpec)) {
	f.t.Helper()
	f.tenantOnHub(edits...)
	for _, worker := range f.Workers {
		f.Create(worker, namespace(f.name))
	}
}

func (f *fixture) tenantOnHub(edits ...func(*v1alpha1.ClusterQueueSpec)) {
	f.t.Helper()
	f.name = fmt.Sprintf("team-%d", tenants.Add(1))
	queue := clusterQueue(f.name, "4")
	for _, edit := range edits {
		edit(&queue.Spec)
	}
	f.Create(f.Hub, namespace(f.name), queue, queueIn(f.name, f.name))
	f.awaitWebhook(f.name)
}

func (f *fixture) awaitWebhook(namespace string) {
	f.t.Helper()
	f.eventually("the webhook to take Jobs in "+namespace, func(ctx context.Context) error {
		job := newJob(namespace, "probe")
		if err := f.Hub.Client.Create(ctx, job, client.DryRunAll); err != nil || job.Spec.ManagedBy != nil {
			return err
		}
		return fmt.Errorf("it left the Job as %s", dump(job))
	})
}

func (f *fixture) editQueue(spec string) {
	f.t.Helper()
	f.Patch(f.Hub, clusterQueue(f.name, "0"), `{"spec":%s}`, spec)
}

func (f *fixture) awaitReserving(count int32) {
	f.t.Helper()
	await(f, f.Hub, clusterQueue(f.name, "0"), fmt.Sprintf("to hold room for %d Jobs", count), func(q *v1alpha1.ClusterQueue) bool {
		return q.Status.ReservingWorkloads == count
	})
}

// judge kills the replicas, so that the audit logs are complete, and holds the run against the
// promises of one owner and of only its shard.
func (f *fixture) judge(freezes ...audit.Freeze) *audit.Evidence {
	f.t.Helper()
	for _, r := range f.Running() {
		r.Kill()
	}
	evidence, err := audit.Collect(f.Fleet)
	must(f.t, err)
	evidence.Resumed = map[string]time.Time{}
	for _, freeze := range freezes {
		evidence.Resumed[freeze.Replica] = freeze.To
	}
	writes, err := evidence.OneOwnerDespite(freezes)
	if err != nil {
		f.t.Errorf("one owner:\n%v", err)
	}
	reads, err := evidence.OnlyItsShard()
	if err != nil {
		f.t.Errorf("only its shard:\n%v", err)
	}
	f.t.Logf("judged %d writes and %d reads", writes, reads)
	return evidence
}
