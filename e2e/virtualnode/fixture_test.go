package virtualnode

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const (
	workerName  = "worker-1"
	virtualName = "shardfleet-worker-1"

	// aWhile is how long a test watches for something that must not happen.
	aWhile = 2 * time.Second
	// grace is how long the hub's node lifecycle controller lets a Lease go stale.
	grace = 15 * time.Second
)

var must = fleettest.Must

// A fixture is a hub and one worker, whose Nodes the test plays.
type fixture struct {
	*fleettest.Env
	t      *testing.T
	worker *controlplane.Cluster
}

func start(t *testing.T, hubControllers ...string) *fixture {
	t.Helper()
	env := fleettest.Start(t, fleet.Options{
		Hub: controlplane.Options{
			Controllers:            append(hubControllers, "node-lifecycle-controller"),
			ControllerManagerFlags: []string{"--node-monitor-period=500ms", "--node-monitor-grace-period=" + grace.String()},
		},
		Workers: 1,
		ReplicaFlags: []string{
			"--node-summary-interval=100ms", "--virtual-node-renew-interval=1s", "--worker-probe-interval=500ms",
			"--lease-renew-interval=1s", "--lease-write-deadline=4s", "--lease-duration=5s",
		},
	})
	return &fixture{Env: env, t: t, worker: env.Workers[0]}
}

// step runs a subtest on the same clusters. Each builds on the last, so a failure ends the test.
func (f *fixture) step(name string, test func(*fixture)) {
	passed := f.t.Run(name, func(t *testing.T) {
		sub := *f
		sub.Env, sub.t = f.For(t), t
		test(&sub)
	})
	if !passed {
		f.t.FailNow()
	}
}

// amounts parses "cpu=4,memory=1Gi".
func amounts(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for pair := range strings.SplitSeq(text, ",") {
		name, amount, _ := strings.Cut(pair, "=")
		list[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

func node(name string) *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}} }

func remoteCluster() *v1alpha1.RemoteCluster {
	return &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: workerName}}
}

func nodeLease() *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: virtualName}}
}

// addNode gives the worker a Ready node.
func (f *fixture) addNode(name, size string, labels map[string]string) {
	f.t.Helper()
	n := node(name)
	n.Labels = labels
	n.Status = corev1.NodeStatus{Capacity: amounts(size), Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}
	must(f.t, f.worker.Client.Create(f.t.Context(), n))
}

// heartbeat posts a worker node's status, as its kubelet would.
func (f *fixture) heartbeat(name string, ready corev1.ConditionStatus, at time.Time) {
	f.t.Helper()
	patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "status": %q, "lastHeartbeatTime": %q}]}}`, ready, at.Format(time.RFC3339))
	must(f.t, f.worker.Client.Status().Patch(f.t.Context(), node(name), client.RawPatch(types.MergePatchType, patch)))
}

func (f *fixture) setSpec(spec string) {
	f.t.Helper()
	f.Patch(f.Hub, remoteCluster(), `{"spec": %s}`, spec)
}

// await waits until a hub object passes a check, and returns it.
func await[T client.Object](f *fixture, like T, what string, check func(T) error) T {
	f.t.Helper()
	var obj T
	fleettest.Eventually(f.t, what, func(ctx context.Context) error {
		obj = like.DeepCopyObject().(T)
		if err := f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(like), obj); err != nil {
			return err
		}
		return check(obj)
	})
	return obj
}

func (f *fixture) awaitGone(obj client.Object) {
	f.t.Helper()
	fleettest.Eventually(f.t, fmt.Sprintf("%T %s to go", obj, obj.GetName()), func(ctx context.Context) error { return f.absent(ctx, obj) })
}

func (f *fixture) absent(ctx context.Context, obj client.Object) error {
	if err := f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj); !apierrors.IsNotFound(err) {
		return fmt.Errorf("reading %s gives the error %w", obj.GetName(), err)
	}
	return nil
}

// awaitCondition waits for a condition of the current spec, with that reason and text in its message.
func (f *fixture) awaitCondition(kind string, status metav1.ConditionStatus, reason, text string) *v1alpha1.RemoteCluster {
	f.t.Helper()
	return await(f, remoteCluster(), kind+" to be "+reason, func(cluster *v1alpha1.RemoteCluster) error {
		c := meta.FindStatusCondition(cluster.Status.Conditions, kind)
		if c == nil || c.Status != status || c.Reason != reason || !strings.Contains(c.Message, text) || c.ObservedGeneration != cluster.Generation {
			return fmt.Errorf("it is %+v", c)
		}
		return nil
	})
}

func readyOf(n *corev1.Node) corev1.NodeCondition {
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c
		}
	}
	return corev1.NodeCondition{}
}

func (f *fixture) awaitReady(status corev1.ConditionStatus, reason string) *corev1.Node {
	f.t.Helper()
	return await(f, node(virtualName), "Ready to be "+string(status), func(n *corev1.Node) error {
		if ready := readyOf(n); ready.Status != status || ready.Reason != reason {
			return fmt.Errorf("it is %+v", ready)
		}
		return nil
	})
}

// awaitRenewal waits for the node's Lease to be renewed once more.
func (f *fixture) awaitRenewal() *coordinationv1.Lease {
	f.t.Helper()
	var first *metav1.MicroTime
	return await(f, nodeLease(), "a renewal", func(lease *coordinationv1.Lease) error {
		if first == nil {
			first = lease.Spec.RenewTime
		}
		if !first.Before(lease.Spec.RenewTime) {
			return fmt.Errorf("the last was at %s", lease.Spec.RenewTime)
		}
		return nil
	})
}

func (f *fixture) evidence() *audit.Evidence {
	f.t.Helper()
	evidence, err := audit.Collect(f.Fleet)
	must(f.t, err)
	return evidence
}

func same(want, got any) error {
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		return fmt.Errorf("(-want +got):\n%s", diff)
	}
	return nil
}
