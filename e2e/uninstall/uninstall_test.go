package uninstall

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

const otherFinalizer = "example.com/other"

var (
	ourGate   = corev1.PodSchedulingGate{Name: v1alpha1.QuotaGate}
	otherGate = corev1.PodSchedulingGate{Name: "example.com/other"}

	// held is what a busy fleet leaves on its hub once admission and the StatefulSet have gone.
	held = []string{
		"ClusterQueue finalizer", "CustomConfig finalizer", "Lease", "Namespace label", "Node", "Pod gate", "Pod label",
		"QueuedWorkload finalizer", "QuotaShare", "QuotaShare finalizer", "RemoteCluster finalizer", "ResourceQuota", "ShardMap",
	}
	installed = append([]string{"APIService", "MutatingWebhookConfiguration", "StatefulSet", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration"}, held...)
)

func TestUninstallAndInstallAgain(t *testing.T) {
	f := start(t)
	replica := f.LaunchN(1)[0]
	running, finishing := f.populate()
	f.awaitTraces(installed...)
	twiceGated, bystanders := f.addBystanders()

	t.Log("Nothing happens without consent, or to the wrong namespace")
	f.expectFailure(f.uninstall(), `the fleet in namespace "shardfleet-system" of https://`+f.Hub.Addr)
	f.expectFailure(f.uninstall("--yes", "--namespace=default"), `the fleet is in namespace "shardfleet-system", not "default"`)
	f.expectTraces(installed...)

	t.Log("It touches nothing that a live replica would put back, and can be interrupted")
	stopLoad := f.createPods()
	first := f.uninstall("--yes")
	f.awaitOutput(first, "replicas have yet to stop: shardfleet-0")
	first.Signal(syscall.SIGTERM)
	f.expectFailure(first, "can be run again")
	f.expectTraces(held...)

	t.Log("It resumes, and waits out a replica that never released its Lease")
	replica.Kill()
	second := f.uninstall("--yes")
	f.expectSuccess(second)
	t.Logf("It said:\n%s%s", first.Log(), second.Log())
	must(t, stopLoad())
	f.expectTraces()
	await(f, f.Hub, twiceGated, "to keep another's gate", func(p *corev1.Pod) bool {
		return slices.Equal(p.Spec.SchedulingGates, []corev1.PodSchedulingGate{otherGate})
	})
	await(f, f.Hub, queue(), "to keep another's finalizer", func(q *v1alpha1.ClusterQueue) bool { return slices.Contains(q.Finalizers, otherFinalizer) })
	for _, obj := range bystanders {
		must(t, f.Hub.Client.Get(t.Context(), client.ObjectKeyFromObject(obj), obj))
	}
	third := f.uninstall("--yes")
	if f.expectSuccess(third); strings.Count(third.Log(), "\n") != 1 {
		t.Errorf("a repeat found something to do:\n%s", third.Log())
	}

	t.Log("A new install carries on with the Jobs")
	must(t, f.Hub.Client.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace(tenant)))
	f.finish(finishing)
	f.apply("charts/shardfleet/manifests/hub")
	f.Create(f.Hub, statefulSet())
	f.LaunchN(1)
	await(f, f.Hub, job(finishing.Name), "to be complete", func(j *batchv1.Job) bool { return j.Status.CompletionTime != nil })
	f.awaitCopy("waiting")
	f.awaitEnforced()
	f.Create(f.Hub, bigPod(tenant))
	f.awaitTraces(installed...)
	if now := f.awaitCopy(running.Name); now.UID != running.UID || now.Generation != running.Generation {
		t.Errorf("the running copy was disturbed: it was %+v, and is %+v", running.ObjectMeta, now.ObjectMeta)
	}
	var workloads v1alpha1.QueuedWorkloadList
	must(t, f.Hub.Client.List(t.Context(), &workloads))
	for _, w := range workloads.Items {
		if w.Status.Attempt != 1 || w.Status.Outcome == nil && len(w.Finalizers) == 0 {
			t.Errorf("%s is at attempt %d with finalizers %v, want its first, and to be held while it runs", w.Name, w.Status.Attempt, w.Finalizers)
		}
	}
}

// populate puts every controller to work, and returns the copies of two Jobs. A third Job waits.
func (f *fixture) populate() (running, finishing *batchv1.Job) {
	ctx := f.t.Context()
	f.apply("examples/config")
	must(f.t, f.JoinWorkers(ctx))
	must(f.t, f.Hub.Client.Patch(ctx, &v1alpha1.RemoteCluster{ObjectMeta: named(f.worker.Name)}, controlplane.MergePatch(`{"spec":{"virtualNode":{}}}`)))
	shared := queue()
	shared.Finalizers = []string{otherFinalizer}
	f.Create(f.worker, &corev1.Namespace{ObjectMeta: named(tenant)})
	f.Create(f.Hub, statefulSet(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tenant, Annotations: owner}}, quota(), shared,
		&v1alpha1.LocalQueue{ObjectMeta: metav1.ObjectMeta{Namespace: tenant, Name: tenant}, Spec: v1alpha1.LocalQueueSpec{ClusterQueue: tenant}})
	f.awaitEnforced()
	f.Create(f.Hub, job("running"), job("finishing"))
	running, finishing = f.awaitCopy("running"), f.awaitCopy("finishing")
	f.Create(f.Hub, job("waiting"), bigPod(tenant))
	return running, finishing
}

// addBystanders creates what only looks like the fleet's, or is only partly so.
func (f *fixture) addBystanders() (twiceGated *corev1.Pod, whole []client.Object) {
	// No quota selects this namespace, so the pod has the gate and no label.
	twiceGated = bigPod(metav1.NamespaceDefault, ourGate, otherGate)
	whole = []client.Object{
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "real", Labels: map[string]string{v1alpha1.VirtualNodeLabel: "real"}}},
		&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: tenant, Name: "own"}},
	}
	f.Create(f.Hub, append(whole, twiceGated)...)
	return twiceGated, whole
}

// createPods goes on until stop, which returns the first failure.
func (f *fixture) createPods() (stop func() error) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var load errgroup.Group
	load.Go(func() error {
		for notify.Sleep(ctx.Done(), 50*time.Millisecond) {
			if err := f.Hub.Client.Create(f.t.Context(), bigPod(tenant)); err != nil {
				return fmt.Errorf("creating a pod during the uninstall: %w", err)
			}
		}
		return nil
	})
	return func() error { cancel(); return load.Wait() }
}

func (f *fixture) expectTraces(want ...string) {
	f.t.Helper()
	must(f.t, f.checkTraces(f.t.Context(), want))
}

func (f *fixture) awaitTraces(want ...string) {
	f.t.Helper()
	fleettest.Eventually(f.t, "the fleet to be at work", func(ctx context.Context) error { return f.checkTraces(ctx, want) })
}

// checkTraces looks at every kind of the fleet's own, so that it also finds a finalizer that is new.
func (f *fixture) checkTraces(ctx context.Context, want []string) error {
	found := sets.New[string]()
	mark := func(holds bool, trace string) {
		if holds {
			found.Insert(trace)
		}
	}
	own, err := f.Hub.Clientset.Discovery().ServerResourcesForGroupVersion(v1alpha1.GroupVersion.String())
	if err != nil {
		return err
	}
	const admission = "admissionregistration.k8s.io/v1"
	versions := map[string]string{
		"Namespace": "v1", "Node": "v1", "Pod": "v1", "ResourceQuota": "v1", "Job": "batch/v1", "StatefulSet": "apps/v1", "Lease": "coordination.k8s.io/v1",
		"MutatingWebhookConfiguration": admission, "ValidatingWebhookConfiguration": admission, "ValidatingAdmissionPolicyBinding": admission,
		"APIService": "apiregistration.k8s.io/v1",
	}
	for _, resource := range own.APIResources {
		versions[resource.Kind] = own.GroupVersion
	}
	for kind, version := range versions {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(schema.FromAPIVersionAndKind(version, kind+"List"))
		if err := f.Hub.Client.List(ctx, &list); err != nil {
			return err
		}
		for _, obj := range list.Items {
			mark(slices.ContainsFunc(obj.Finalizers, func(name string) bool { return strings.Contains(name, fleet.Name) }), kind+" finalizer")
			mark(obj.Labels[v1alpha1.WaitingLabel]+obj.Labels[v1alpha1.GatedLabel] != "", kind+" label")
			// These policies bind only the fleet's accounts and kinds, and a node's Lease goes with the node.
			harmless := slices.Contains([]string{"shardfleet-virtual-nodes", "shardfleet-placeholders", "shardfleet-limits"}, obj.Name) || obj.Namespace == corev1.NamespaceNodeLease
			mark(kind == "QuotaShare" || obj.Name == v1alpha1.LogsAPIService || strings.HasPrefix(obj.Name, fleet.Name) && obj.Name != fleet.Namespace && !harmless, kind)
		}
	}
	var pods corev1.PodList
	if err := f.Hub.Client.List(ctx, &pods); err != nil {
		return err
	}
	mark(slices.ContainsFunc(pods.Items, func(p corev1.Pod) bool { return quotaspec.Gated(&p) }), "Pod gate")
	if diff := cmp.Diff(sets.List(sets.New(want...)), sets.List(found)); diff != "" {
		return fmt.Errorf("traces of the fleet (-want +got):\n%s", diff)
	}
	return nil
}
