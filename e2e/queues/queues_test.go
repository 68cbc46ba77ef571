package queues

import (
	"context"
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// TestQueues runs real Job controllers, whose pods are never scheduled: a Job ends by being deleted.
func TestQueues(t *testing.T) {
	env := fleettest.Start(t, fleet.Options{
		Workers: 2,
		Hub:     controlplane.Options{Controllers: []string{"job", "garbagecollector"}},
		Worker:  controlplane.Options{Controllers: []string{"job", "garbagecollector"}},
	})
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourcePods: resource.MustParse("110")}
	for _, worker := range env.Workers {
		must(t, worker.Client.Create(t.Context(), &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "node", Labels: map[string]string{"pool": worker.Name}},
			Status: corev1.NodeStatus{
				Capacity: size, Allocatable: size, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			},
		}))
	}
	for _, cluster := range env.Clusters() {
		must(t, cluster.Client.Create(t.Context(), &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Value: 100}))
	}
	must(t, env.JoinWorkers(t.Context()))
	env.LaunchN(2)
	awaitWorkers(t, env)

	t.Run("side by side", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T, *fleettest.Env){
			"bad specs are refused or reported":           testBadSpecs,
			"Jobs start by priority, then age":            testOrder,
			"a namespace must be selected":                testNamespaceSelector,
			"a higher priority preempts":                  testPreemption,
			"either queue can be held and drained":        testStopPolicies,
			"a queue can shrink, and waits to be gone":    testShrinkAndDelete,
			"a large Job says why no worker is for it":    testNoWorker,
			"a flavor's labels reach the worker's copy":   testFlavors,
			"one quota holds over pods, Jobs and flavors": testOneQuotaOverEverything,
			"a Job on the hub is charged in its flavor":   testHubPodsAreChargedInTheirFlavor,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, env)
			})
		}
	})
	t.Run("Jobs spread over schedulable workers", func(t *testing.T) { testPlacement(t, env) })
	t.Run("a burst keeps the limit while its owner is frozen", func(t *testing.T) { testBurst(t, env) })
}

// awaitWorkers labels each worker with its name, and waits until it can take Jobs.
func awaitWorkers(t *testing.T, env *fleettest.Env) {
	for _, worker := range env.Workers {
		remote := &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: worker.Name}}
		label := fmt.Appendf(nil, `{"metadata": {"labels": {"site": %q}}}`, worker.Name)
		must(t, env.Hub.Client.Patch(t.Context(), remote, client.RawPatch(types.MergePatchType, label)))
		fleettest.Eventually(t, worker.Name+" to be ready", func(ctx context.Context) error {
			err := env.Hub.Client.Get(ctx, client.ObjectKeyFromObject(remote), remote)
			if err == nil && (remote.Status.Summary == nil || !meta.IsStatusConditionTrue(remote.Status.Conditions, v1alpha1.RemoteClusterActive)) {
				err = fmt.Errorf("its status is %+v", remote.Status)
			}
			return err
		})
	}
}

func testBadSpecs(t *testing.T, env *fleettest.Env) {
	n := newTenant(t, env, "bad", queueOf(v1alpha1.RunOnHub, "1"))
	for _, bad := range []struct {
		obj        client.Object
		spec, says string
	}{
		{n.queue(), `{"runOn": "Workers"}`, "runOn cannot be changed"},
		{n.queue(), `{"flavors": []}`, "at least 1"},
		{n.queue(), `{"flavors": [{"name": "a"}, {"name": "a"}]}`, "Duplicate value"},
		{n.queue(), `{"flavors": [{"name": "a", "quota": {"requests.cpu": 1}}]}`, "as a container requests it"},
		{n.queue(), `{"flavors": [{"name": "a", "clusterSelector": {}}]}`, "chooses no worker"},
		{n.queue(), `{"start": {"timeout": "0s"}}`, "positive duration"},
		{n.queue(), `{"start": {"timeout": "1 day"}}`, "positive duration"},
		{n.queue(), `{"lostWorker": {"timeout": "soon"}}`, "positive duration"},
		{n.queue(), `{"retention": {"failed": "-1h"}}`, "not negative"},
		{n.local(), `{"clusterQueue": "another"}`, "clusterQueue cannot be changed"},
	} {
		err := env.Hub.Client.Patch(t.Context(), bad.obj, controlplane.MergePatch(`{"spec": %s}`, bad.spec))
		if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), bad.says) {
			t.Errorf("%s gave %v, want a refusal that says %q", bad.spec, err, bad.says)
		}
	}

	n.patch(n.queue(), `{"spec": {"flavors": [{"name": "a", "quota": {"cpu": "-1"}}]}}`)
	if c := n.reports(v1alpha1.ReasonInvalidSpec, 0, 0).Conditions[0]; !strings.Contains(c.Message, "spec.flavors[0].quota[cpu]") {
		t.Errorf("the condition does not name the field: %q", c.Message)
	}
}

func testOrder(t *testing.T, env *fleettest.Env) {
	spec := queueOf(v1alpha1.RunOnHub, "4")
	spec.QueueingStrategy, spec.StopPolicy = v1alpha1.StrictFIFO, v1alpha1.StopHold
	n := newTenant(t, env, "order", spec)
	n.submit("a-large", "3")
	n.submit("b-small", "1")
	n.submit("c-urgent", "2", urgent)
	n.reports(v1alpha1.ReasonStopped, 3, 0)

	n.stop(n.queue(), v1alpha1.StopNone)
	n.told("a-large", "WaitingForRoom", `waiting for ClusterQueue "order": needs cpu 3 in flavor "plain", 2 of 4 free`)
	n.told("b-small", "WaitingForRoom", "StrictFIFO")
	n.waitFor("WaitingForRoom", "a-large", "b-small")
	n.runs("c-urgent")

	n.patch(n.queue(), `{"spec": {"queueingStrategy": "BestEffortFIFO"}}`)
	n.runs("c-urgent", "b-small")
	n.remove("c-urgent")
	n.runs("a-large", "b-small")
	status := n.reports(v1alpha1.ReasonReady, 0, 2)
	for _, usage := range [][]v1alpha1.FlavorUsage{status.FlavorsReservation, status.FlavorsUsage} {
		if len(usage) != 1 || usage[0].Name != "plain" || usage[0].Resources.Cpu().Value() != 4 {
			t.Errorf("the status has %+v, want cpu 4 of plain", usage)
		}
	}
}

func testNamespaceSelector(t *testing.T, env *fleettest.Env) {
	spec := queueOf(v1alpha1.RunOnHub, "4")
	spec.NamespaceSelector.MatchLabels = map[string]string{"team": "a"}
	n := newTenant(t, env, "selector", spec)
	n.submit("job", "1")
	n.told("job", "NamespaceNotSelected", `does not select namespace "selector"`)
	n.runs()
	n.patch(n.namespace(), `{"metadata": {"labels": {"team": "a"}}}`)
	n.runs("job")
}

func testPreemption(t *testing.T, env *fleettest.Env) {
	spec := queueOf(v1alpha1.RunOnWorkers, "4")
	spec.Preemption.WithinQueue = v1alpha1.PreemptLowerPriority
	n := newTenant(t, env, "preempt", spec)
	n.submit("large", "3")
	n.submit("small", "1")
	n.runs("large", "small")

	n.submit("urgent", "2", urgent)
	n.runs("urgent", "small")
	n.told("large", "TakenBack", "needs the room for a Job of priority 100")
	n.remove("urgent")
	n.runs("large", "small")

	var workloads v1alpha1.QueuedWorkloadList
	must(t, env.Hub.Client.List(t.Context(), &workloads, client.InNamespace(n.name)))
	attempts := map[string]int32{}
	for _, w := range workloads.Items {
		attempts[w.Spec.Job.Name] = w.Status.Attempt
	}
	if attempts["large"] != 2 || attempts["small"] != 1 {
		t.Errorf("the attempts are %v, want 2 of large and 1 of small", attempts)
	}
}

func testStopPolicies(t *testing.T, env *fleettest.Env) {
	n := newTenant(t, env, "stop", queueOf(v1alpha1.RunOnHub, "4"))
	n.submit("first", "1")
	n.runs("first")

	n.stop(n.queue(), v1alpha1.StopHold)
	n.reports(v1alpha1.ReasonStopped, 0, 1)
	n.submit("second", "1")
	n.told("second", "QueueInactive", "its stopPolicy is Hold")
	n.runs("first")

	for _, queue := range []client.Object{n.queue(), n.local()} {
		n.stop(queue, v1alpha1.StopHoldAndDrain)
		n.runs()
		n.stop(queue, v1alpha1.StopNone)
		n.runs("first", "second")
	}
}

func testShrinkAndDelete(t *testing.T, env *fleettest.Env) {
	n := newTenant(t, env, "shrink", queueOf(v1alpha1.RunOnHub, "4"))
	n.submit("first", "3")
	n.runs("first")
	n.patch(n.queue(), `{"spec": {"flavors": [{"name": "plain", "quota": {"cpu": 2}}]}}`)
	n.reports(v1alpha1.ReasonReady, 0, 1)
	n.submit("second", "1")
	n.reports(v1alpha1.ReasonReady, 1, 1)

	must(t, env.Hub.Client.Delete(t.Context(), n.queue()))
	n.reports(v1alpha1.ReasonTerminating, 1, 1)
	n.runs("first")
	n.remove("first")
	fleettest.Eventually(t, "the queue to go", func(ctx context.Context) error {
		if err := env.Hub.Client.Get(ctx, client.ObjectKey{Name: n.name}, n.queue()); !apierrors.IsNotFound(err) {
			return fmt.Errorf("reading it gave: %w", err)
		}
		return nil
	})
	n.runs()

	again := n.queue()
	again.Spec = queueOf(v1alpha1.RunOnHub, "1")
	must(t, env.Hub.Client.Create(t.Context(), again))
	n.runs("second")
}

func testNoWorker(t *testing.T, env *fleettest.Env) {
	spec := queueOf(v1alpha1.RunOnWorkers, "100")
	spec.QueueingStrategy = v1alpha1.StrictFIFO
	n := newTenant(t, env, "large", spec)
	n.submit("a-large", "65")
	n.submit("b-gpu", "1", func(job *batchv1.Job) {
		job.Spec.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"example.com/gpu": resource.MustParse("1")}
	})
	n.submit("c-claim", "1", func(job *batchv1.Job) {
		job.Spec.Template.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "tpu", ResourceClaimTemplateName: new("tpu")}}
	})
	n.submit("d-small", "1")
	n.told("a-large", "NoWorker", "worker-1: needs a node with 65 free cpu; even when empty, it has none")
	n.told("b-gpu", "Inadmissible", "example.com/gpu, which no flavor lists")
	n.told("c-claim", "Inadmissible", `device claim "tpu"`)
	n.runs("d-small")
}

func testFlavors(t *testing.T, env *fleettest.Env) {
	spec := queueOf(v1alpha1.RunOnWorkers, "0")
	spec.Flavors = nil
	for _, worker := range env.Workers {
		spec.Flavors = append(spec.Flavors, v1alpha1.Flavor{
			Name: worker.Name, Quota: cpu("2"), ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"site": worker.Name}},
			NodeLabels: map[string]string{"pool": worker.Name}, Tolerations: []corev1.Toleration{{Key: "pool", Value: worker.Name}},
		})
	}
	n := newTenant(t, env, "flavors", spec)
	n.submit("choosy", "1", func(job *batchv1.Job) { job.Spec.Template.Spec.NodeSelector = map[string]string{"pool": "worker-2"} })
	n.submit("first", "2")
	n.runs("choosy", "first")
	n.submit("overflow", "1")
	if where := n.runs("choosy", "first", "overflow"); where["choosy"] != "worker-2" || where["first"] != "worker-1" || where["overflow"] != "worker-2" {
		t.Fatalf("the Jobs run on %v", where)
	}

	var job batchv1.Job
	must(t, env.Workers[1].Client.Get(t.Context(), client.ObjectKey{Namespace: n.name, Name: "overflow"}, &job))
	if pod := job.Spec.Template.Spec; pod.NodeSelector["pool"] != "worker-2" || len(pod.Tolerations) != 1 || pod.Tolerations[0].Value != "worker-2" {
		t.Errorf("the copy has the node selector %v and the tolerations %v", pod.NodeSelector, pod.Tolerations)
	}
}

func testPlacement(t *testing.T, env *fleettest.Env) {
	n := newTenant(t, env, "place", queueOf(v1alpha1.RunOnWorkers, "100"))
	cordon := func(worker string, on bool) {
		n.patch(&v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: worker}}, fmt.Sprintf(`{"spec": {"unschedulable": %t}}`, on))
	}
	cordon("worker-1", true)
	cordon("worker-2", true)
	n.submit("a", "1")
	n.submit("b", "1")
	n.told("b", "NoWorker", "worker-1: it is unschedulable; worker-2: it is unschedulable")
	cordon("worker-2", false)
	n.runs("a", "b")

	// Once this one runs, the queue's owner has seen that worker-1 is back.
	cordon("worker-1", false)
	n.submit("c", "1", func(job *batchv1.Job) {
		job.Annotations = map[string]string{v1alpha1.ClusterSelectorAnnotation: "site=worker-1"}
	})
	n.runs("a", "b", "c")
	n.submit("d", "1")
	if where := n.runs("a", "b", "c", "d"); where["a"] != "worker-2" || where["b"] != "worker-2" || where["c"] != "worker-1" || where["d"] != "worker-1" {
		t.Errorf("the Jobs run on %v", where)
	}
}
