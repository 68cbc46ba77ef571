package operators

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	podresource "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

const (
	examples = "../../examples/jobs"
	// queueCPUs is more than any one Job here needs.
	queueCPUs = "8"
)

var must = fleettest.Must

type (
	object   = unstructured.Unstructured
	workload = v1alpha1.QueuedWorkload
)

// A tenant is a namespace with a queue of its own, as one test sees it.
type tenant struct {
	*fleettest.Env
	t    *testing.T
	name string
	// place is where its pods run.
	place *controlplane.Cluster
	cli   commandLine
}

type commandLine struct{ program, kubeconfig string }

// flavor gives pods a node label and a toleration of its name.
func flavor(name string) v1alpha1.Flavor {
	return v1alpha1.Flavor{
		Name: name, Quota: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(queueCPUs)},
		NodeLabels: map[string]string{name: "true"}, Tolerations: []corev1.Toleration{{Key: name, Operator: corev1.TolerationOpExists}},
	}
}

func (x *tenant) install(runOn v1alpha1.RunOn) {
	x.t.Helper()
	if x.place = x.Hub; runOn == v1alpha1.RunOnWorkers {
		x.place = x.Workers[0]
	}
	for _, cluster := range x.Clusters() {
		must(x.t, client.IgnoreAlreadyExists(cluster.Client.Create(x.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: x.name}})))
	}
	queue := x.queue()
	queue.Spec = v1alpha1.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{}, RunOn: runOn, Flavors: []v1alpha1.Flavor{flavor("spot")},
		Preemption: v1alpha1.Preemption{WithinQueue: "LowerPriority"},
	}
	x.Create(x.Hub, queue, &v1alpha1.LocalQueue{ObjectMeta: metav1.ObjectMeta{Namespace: x.name, Name: "main"}, Spec: v1alpha1.LocalQueueSpec{ClusterQueue: x.name}})
}

func (x *tenant) queue() *v1alpha1.ClusterQueue {
	return &v1alpha1.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: x.name}}
}

// respecifyQueue returns once the queue's owner has seen a merge patch of its spec.
func (x *tenant) respecifyQueue(patch string) {
	x.t.Helper()
	queue := x.queue()
	x.Patch(x.Hub, queue, `{"spec":%s}`, patch)
	x.eventually("the queue to change", func(ctx context.Context) error {
		err := x.Hub.Client.Get(ctx, client.ObjectKeyFromObject(queue), queue)
		if active := meta.FindStatusCondition(queue.Status.Conditions, v1alpha1.QueueActive); err != nil || active != nil && active.ObservedGeneration == queue.Generation {
			return err
		}
		return fmt.Errorf("its status is %+v", queue.Status)
	})
}

// example returns a file of examples/jobs in the tenant's namespace, after merge patches in YAML.
func (x *tenant) example(name string, patches ...string) *object {
	x.t.Helper()
	text, err := os.ReadFile(filepath.Join(examples, name+".yaml"))
	must(x.t, err)
	text, err = yaml.YAMLToJSON(text)
	must(x.t, err)
	for _, patch := range patches {
		asJSON, err := yaml.YAMLToJSON([]byte(patch))
		must(x.t, err)
		text, err = jsonpatch.MergePatch(text, asJSON)
		must(x.t, err)
	}
	obj := &object{}
	must(x.t, obj.UnmarshalJSON(text))
	obj.SetNamespace(x.name)
	return obj
}

func (x *tenant) submit(job *object) *object {
	x.t.Helper()
	must(x.t, x.Hub.Client.Create(x.t.Context(), job, client.FieldValidation(metav1.FieldValidationStrict)))
	return job
}

func (x *tenant) eventually(what string, check func(context.Context) error) {
	x.t.Helper()
	fleettest.Eventually(x.t, what, check)
}

// workloadOf returns nil if there is none.
func (x *tenant) workloadOf(ctx context.Context, job client.Object) (*workload, error) {
	var list v1alpha1.QueuedWorkloadList
	err := x.Hub.Client.List(ctx, &list, client.InNamespace(x.name))
	if i := slices.IndexFunc(list.Items, func(w workload) bool { return w.Spec.Job.UID == job.GetUID() }); i >= 0 {
		return &list.Items[i], nil
	}
	return nil, err
}

func (x *tenant) await(job client.Object, what string, holds func(*workload) bool) (w *workload) {
	x.t.Helper()
	x.eventually(job.GetName()+" "+what, func(ctx context.Context) (err error) {
		if w, err = x.workloadOf(ctx, job); w == nil {
			return fmt.Errorf("it has no Workload: %w", err)
		} else if !holds(w) {
			return fmt.Errorf("its obstacle is %+v, its assignment %+v and its status %+v", w.Spec.Obstacle, w.Status.Assignment, w.Status)
		}
		return nil
	})
	return w
}

func (x *tenant) awaitStart(job client.Object) *workload {
	x.t.Helper()
	return x.await(job, "to start", func(w *workload) bool { return w.Admitted() && w.Status.Assignment.Started })
}

// pods returns those that take room.
func (x *tenant) pods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := x.place.Client.List(ctx, &pods, client.InNamespace(x.name))
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	}), err
}

// awaitPricedPods waits until the namespace runs exactly the pods that w was charged for, in its flavor alone.
func (x *tenant) awaitPricedPods(w *workload, flavor string) (pods []corev1.Pod) {
	x.t.Helper()
	var priced []string
	for _, set := range w.Spec.PodSets {
		priced = append(priced, slices.Repeat([]string{resources.String(set.Requests)}, int(set.Count))...)
	}
	slices.Sort(priced)
	x.eventually(fmt.Sprintf("pods that request %q", priced), func(ctx context.Context) (err error) {
		var running []string
		pods, err = x.pods(ctx)
		for _, pod := range pods {
			if pod.Status.Phase == corev1.PodRunning {
				running = append(running, resources.String(podresource.PodRequests(&pod, podresource.PodResourcesOptions{})))
			}
		}
		if slices.Sort(running); err == nil && (len(running) < len(pods) || !slices.Equal(running, priced)) {
			return fmt.Errorf("of %d, those that run request %q", len(pods), running)
		}
		return err
	})
	for _, pod := range pods {
		var tolerated []string
		for _, toleration := range pod.Spec.Tolerations {
			if !strings.Contains(toleration.Key, "/") {
				tolerated = append(tolerated, toleration.Key)
			}
		}
		if selector := pod.Spec.NodeSelector; len(selector) != 1 || selector[flavor] != "true" || !slices.Equal(tolerated, []string{flavor}) {
			x.t.Errorf("in flavor %s, pod %s selects %v and tolerates %v", flavor, pod.Name, selector, tolerated)
		}
	}
	return pods
}

// end has the pods whose names match a pattern end, as an annotation of KWOK's says.
func (x *tenant) end(pods []corev1.Pod, pattern, annotation string) {
	x.t.Helper()
	for _, pod := range pods {
		if match, _ := filepath.Match(pattern, pod.Name); match {
			must(x.t, client.IgnoreNotFound(x.place.Client.Patch(x.t.Context(), &pod, controlplane.MergePatch(`{"metadata":{"annotations":{%q:"1ms"}}}`, annotation))))
		}
	}
}

// awaitEnd also checks that the room was not freed while a pod had it, and that the hub's Job shows its end.
func (x *tenant) awaitEnd(job *object, result v1alpha1.Result, shown string) *workload {
	x.t.Helper()
	w := x.await(job, "to end", func(w *workload) bool { return w.Status.Outcome != nil })
	pods, err := x.pods(x.t.Context())
	if err != nil || len(pods) > 0 || w.Status.Outcome.Result != result {
		x.t.Errorf("it ended as %+v with %d pods left (%v), want %s with none", w.Status.Outcome, len(pods), err, result)
	}
	x.awaitShown(job, shown)
	return w
}

func (x *tenant) awaitShown(job *object, state string) {
	x.t.Helper()
	x.eventually(job.GetName()+" to be shown as "+state, func(ctx context.Context) error { return x.shown(ctx, job, state) })
}

// shown fails unless the hub's Job has a true condition, or a RayJob a deployment status, of that name.
func (x *tenant) shown(ctx context.Context, job *object, state string) error {
	err := x.Hub.Client.Get(ctx, client.ObjectKeyFromObject(job), job)
	if field, _, _ := unstructured.NestedString(job.Object, "status", "jobDeploymentStatus"); err != nil || field == state {
		return err
	}
	conditions, _, _ := unstructured.NestedSlice(job.Object, "status", "conditions")
	for _, item := range conditions {
		if c := item.(map[string]any); c["type"] == state && c["status"] == "True" {
			return nil
		}
	}
	return fmt.Errorf("its status is %v", job.Object["status"])
}

// remove deletes the hub's Job, and waits until its copy, its pods and its Workload have gone.
func (x *tenant) remove(job *object) {
	x.t.Helper()
	must(x.t, x.Hub.Client.Delete(x.t.Context(), job))
	x.eventually("all of "+job.GetName()+" to be collected", func(ctx context.Context) error {
		if err := x.place.Client.Get(ctx, client.ObjectKeyFromObject(job), job.DeepCopy()); !apierrors.IsNotFound(err) {
			return fmt.Errorf("it is still on %s: %w", x.place.Name, err)
		}
		var pods corev1.PodList
		if err := x.place.Client.List(ctx, &pods, client.InNamespace(x.name)); err != nil || len(pods.Items) > 0 {
			return fmt.Errorf("%d pods are left: %w", len(pods.Items), err)
		}
		if w, err := x.workloadOf(ctx, job); w != nil || err != nil {
			return fmt.Errorf("its Workload is left: %w", err)
		}
		return nil
	})
}

// expectOutput runs a command of the command line on job.
func (x *tenant) expectOutput(command string, job *object, wanted ...string) {
	x.t.Helper()
	x.eventually(fmt.Sprintf("%s to print %q", command, wanted), func(ctx context.Context) error {
		out, err := exec.CommandContext(ctx, x.cli.program, command, job.GetKind()+"/"+job.GetName(), "-n", x.name, "--kubeconfig", x.cli.kubeconfig).CombinedOutput()
		if err != nil || slices.ContainsFunc(wanted, func(want string) bool { return !strings.Contains(string(out), want) }) {
			return errors.Join(err, fmt.Errorf("it prints:\n%s", out))
		}
		return nil
	})
}
