package dependencies

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
)

const (
	// aWhile is how long a test watches for something that must not happen. It spans a sweep.
	aWhile = 2 * time.Second
	// password is in every Secret, and must be in no log or Event.
	password = "correct-horse-battery"
)

var must = fleettest.Must

// A fixture is a fleet as one test sees it, with a namespace and queues of that test's own.
type fixture struct {
	*fleettest.Env
	t *testing.T
	// worker is where Jobs go unless they say otherwise. The fleet reaches it through front.
	worker *controlplane.Cluster
	front  *proxy.Front
	name   string
}

var tenants atomic.Int32

func (f *fixture) run(name string, test func(*fixture)) {
	f.t.Run(name, func(t *testing.T) {
		test(&fixture{Env: f.For(t), t: t, worker: f.worker, front: f.front, name: fmt.Sprint("team-", tenants.Add(1))})
	})
}

// tenant makes the namespace and its queues on the hub alone.
func (f *fixture) tenant() {
	f.t.Helper()
	f.apply(f.Hub, `{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, f.name)
	f.apply(f.Hub, `{apiVersion: shardfleet.dev/v1alpha1, kind: ClusterQueue, metadata: {name: %s},
		spec: {namespaceSelector: {}, flavors: [{name: any, quota: {cpu: "4"}}]}}`, f.name)
	f.apply(f.Hub, `{apiVersion: shardfleet.dev/v1alpha1, kind: LocalQueue, metadata: {name: main}, spec: {clusterQueue: %s}}`, f.name)
	f.eventually("the webhook to take Jobs", func(ctx context.Context) error {
		job := f.newJob("probe", "")
		if err := f.Hub.Client.Create(ctx, job, client.DryRunAll); err != nil || job.Spec.ManagedBy != nil {
			return err
		}
		return fmt.Errorf("it left %s alone", job.Name)
	})
}

// allowSecrets does for this namespace what the chart's exportSecrets does.
func (f *fixture) allowSecrets() {
	f.t.Helper()
	f.apply(f.Hub, `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: export}, rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]}`)
	f.apply(f.Hub, `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: export}, roleRef: {kind: Role, name: export},
		subjects: [{kind: ServiceAccount, name: shardfleet, namespace: shardfleet-system}]}`)
}

func (f *fixture) decode(into any, manifest string, args ...any) {
	f.t.Helper()
	must(f.t, yaml.UnmarshalStrict([]byte(strings.ReplaceAll(fmt.Sprintf(manifest, args...), "\t", " ")), into))
}

// apply creates an object, in the test's namespace if its kind has one.
func (f *fixture) apply(cluster *controlplane.Cluster, manifest string, args ...any) *unstructured.Unstructured {
	f.t.Helper()
	obj := &unstructured.Unstructured{}
	f.decode(obj, manifest, args...)
	obj.SetNamespace(f.name)
	f.Create(cluster, obj)
	return obj
}

func (f *fixture) configMap(cluster *controlplane.Cluster, name, value string) client.Object {
	f.t.Helper()
	return f.apply(cluster, `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %s}}`, name, value)
}

func (f *fixture) secret(name string, exported bool) client.Object {
	f.t.Helper()
	return f.apply(f.Hub, `{apiVersion: v1, kind: Secret, metadata: {name: %s, labels: {%s: "%t"}}, stringData: {value: %s}}`, name, v1alpha1.ExportLabel, exported, password)
}

// newJob returns a Job for f.worker that runs until the test ends it. podSpec is further fields of its pod.
func (f *fixture) newJob(name, podSpec string) *batchv1.Job {
	f.t.Helper()
	job := &batchv1.Job{}
	f.decode(job, `{metadata: {namespace: %s, name: %s, labels: {shardfleet.dev/queue: main}, annotations: {shardfleet.dev/cluster-selector: name=%s}},
		spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none, resources: {requests: {cpu: 100m}}}], %s}}}}`,
		f.name, name, f.worker.Name, podSpec)
	return job
}

func (f *fixture) submit(name, podSpec string) *batchv1.Job {
	f.t.Helper()
	job := f.newJob(name, podSpec)
	f.Create(f.Hub, job)
	return job
}

func started(w *v1alpha1.QueuedWorkload) bool {
	return w.Status.Assignment != nil && w.Status.Assignment.Started
}

// start submits a Job, and waits until it runs.
func (f *fixture) start(name, podSpec string) *batchv1.Job {
	f.t.Helper()
	job := f.submit(name, podSpec)
	f.awaitWorkload(job, "to run", started)
	return job
}

func (f *fixture) eventually(what string, check func(context.Context) error) {
	f.t.Helper()
	fleettest.Eventually(f.t, what, check)
}

func (f *fixture) awaitWorkload(job *batchv1.Job, what string, wanted func(*v1alpha1.QueuedWorkload) bool) *v1alpha1.QueuedWorkload {
	f.t.Helper()
	var found *v1alpha1.QueuedWorkload
	f.eventually(job.Name+" "+what, func(ctx context.Context) error {
		var list v1alpha1.QueuedWorkloadList
		err := f.Hub.Client.List(ctx, &list, client.InNamespace(f.name))
		i := slices.IndexFunc(list.Items, func(w v1alpha1.QueuedWorkload) bool { return w.Spec.Job.UID == job.UID })
		if i < 0 {
			return fmt.Errorf("it has no Workload (%w)", err)
		}
		if found = &list.Items[i]; !wanted(found) {
			return fmt.Errorf("its status is %+v", found.Status)
		}
		return nil
	})
	if found.Status.FailedStarts > 0 {
		f.t.Errorf("%s has failed to start: %+v", job.Name, found.Status)
	}
	return found
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// awaitRefusal waits until a Job holds nothing, and a worker has said all this in one refusal.
func (f *fixture) awaitRefusal(job *batchv1.Job, texts ...string) {
	f.t.Helper()
	f.awaitWorkload(job, fmt.Sprintf("to be refused with %q", texts), func(w *v1alpha1.QueuedWorkload) bool {
		return !w.Reserving() && slices.ContainsFunc(w.Status.Refusals, func(r v1alpha1.Refusal) bool {
			return r.Cause == v1alpha1.RefusedLacking && containsAll(r.Message, texts)
		})
	})
}

func (f *fixture) awaitEvent(job *batchv1.Job, reason string, texts ...string) {
	f.t.Helper()
	f.eventually(fmt.Sprintf("an Event %s with %q", reason, texts), func(ctx context.Context) error {
		var events corev1.EventList
		err := f.Hub.Client.List(ctx, &events, client.InNamespace(f.name), client.MatchingFields{"involvedObject.uid": string(job.UID)})
		var seen []string
		for _, e := range events.Items {
			if seen = append(seen, e.Reason+": "+e.Message); e.Reason == reason && containsAll(e.Message, texts) {
				return nil
			}
		}
		return fmt.Errorf("there are %q (%w)", seen, err)
	})
}

// get reads one of the worker's objects.
func get[T any, P interface {
	*T
	client.Object
}](f *fixture, name string) P {
	f.t.Helper()
	obj := P(new(T))
	must(f.t, f.worker.Client.Get(f.t.Context(), client.ObjectKey{Namespace: f.name, Name: name}, obj))
	return obj
}

func (f *fixture) remove(cluster *controlplane.Cluster, obj client.Object) {
	f.t.Helper()
	must(f.t, cluster.Client.Delete(f.t.Context(), obj, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// cancel deletes a hub Job, and waits until its copy has gone.
func (f *fixture) cancel(job *batchv1.Job) {
	f.t.Helper()
	f.remove(f.Hub, job)
	f.awaitGone(job)
}

// awaitGone waits until the worker has nothing of these objects' kinds and names.
func (f *fixture) awaitGone(objects ...client.Object) {
	f.t.Helper()
	for _, obj := range objects {
		f.eventually(obj.GetName()+" to go", func(ctx context.Context) error {
			if err := f.worker.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj.DeepCopyObject().(client.Object)); err != nil {
				return client.IgnoreNotFound(err)
			}
			return fmt.Errorf("%s has it", f.worker.Name)
		})
	}
}

// expectUnchanged fails if the worker's objects are written or deleted.
func (f *fixture) expectUnchanged(objects ...client.Object) {
	f.t.Helper()
	fleettest.Consistently(f.t, aWhile, "objects to stay as they are", func(ctx context.Context) error {
		for _, obj := range objects {
			now := obj.DeepCopyObject().(client.Object)
			if err := f.worker.Client.Get(ctx, client.ObjectKeyFromObject(obj), now); err != nil {
				return err
			} else if now.GetResourceVersion() != obj.GetResourceVersion() {
				return fmt.Errorf("%s has become %+v", obj.GetName(), now)
			}
		}
		return nil
	})
}
