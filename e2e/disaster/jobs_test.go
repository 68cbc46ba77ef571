package disaster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const (
	team = "team"
	// nameLabel lets a Job choose its worker.
	nameLabel = "example.com/name"
)

func newJob(name string) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: name, Labels: map[string]string{v1alpha1.QueueLabel: "main"}},
		Spec:       batchv1.JobSpec{ManagedBy: new(v1alpha1.Dispatcher), Template: corev1.PodTemplateSpec{Spec: podSpec()}},
	}
}

func jobFor(worker *controlplane.Cluster, name string) *batchv1.Job {
	job := newJob(name)
	job.Annotations = map[string]string{v1alpha1.ClusterSelectorAnnotation: nameLabel + "=" + worker.Name}
	return job
}

func remoteCluster(worker *controlplane.Cluster) *v1alpha1.RemoteCluster {
	return &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: worker.Name}}
}

// run is a started copy, and where it is.
type run struct {
	worker *controlplane.Cluster
	*batchv1.Job
}

// start submits Jobs, and waits until they run.
func (f *fixture) start(jobs ...*batchv1.Job) []run {
	f.t.Helper()
	for _, job := range jobs {
		f.Create(f.Hub, job)
	}
	runs := make([]run, len(jobs))
	for i, job := range jobs {
		runs[i] = f.awaitRun(job.Name)
	}
	return runs
}

// awaitRun waits until the hub's Job names a worker, and the copy there names that very Job.
func (f *fixture) awaitRun(name string) (found run) {
	f.t.Helper()
	f.eventually(name+" to run", func(ctx context.Context) error {
		job, err := get(ctx, f.Hub, newJob(name))
		i := slices.IndexFunc(f.Workers, func(c *controlplane.Cluster) bool { return c.Name == job.Annotations[v1alpha1.WorkerAnnotation] })
		if err != nil || i < 0 {
			return fmt.Errorf("it names no worker (%w)", err)
		}
		found.worker = f.Workers[i]
		cluster, _ := get(ctx, f.Hub, remoteCluster(found.worker))
		if found.Job, err = get(ctx, found.worker, job); err != nil {
			return err
		}
		w := &v1alpha1.QueuedWorkload{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: found.Annotations[v1alpha1.WorkloadAnnotation]}}
		if w, err = get(ctx, f.Hub, w); err != nil {
			return err
		}
		if *found.Spec.Suspend || found.Labels[v1alpha1.JobUIDLabel] != string(job.UID) || found.Labels[v1alpha1.WorkloadUIDLabel] != string(w.UID) ||
			job.Annotations[v1alpha1.WorkerUIDAnnotation] != string(cluster.UID) {
			return fmt.Errorf("it is annotated %v, and its copy labelled %v", job.Annotations, found.Labels)
		}
		return nil
	})
	return found
}

// succeed does what the worker's Job controller would, and waits until the hub shows it.
func (f *fixture) succeed(r run) {
	f.t.Helper()
	must(f.t, r.worker.Client.Status().Patch(f.t.Context(), r.DeepCopy(), controlplane.MergePatch(`{"status":{"succeeded":1,"startTime":%q,"completionTime":%[1]q,
		"conditions":[{"type":"SuccessCriteriaMet","status":"True"},{"type":"Complete","status":"True"}]}}`, time.Now().UTC().Format(time.RFC3339))))
	f.awaitEnd(r.Name, batchv1.JobComplete, "")
}

func (f *fixture) awaitEnd(name string, kind batchv1.JobConditionType, reason string) {
	f.t.Helper()
	await(f, f.Hub, newJob(name), "to be "+string(kind), func(job *batchv1.Job) bool {
		return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Type == kind && c.Status == corev1.ConditionTrue && c.Reason == reason
		})
	})
}

// expectUndisturbed fails if a copy is deleted, suspended or replaced.
func (f *fixture) expectUndisturbed(runs ...run) {
	f.t.Helper()
	fleettest.Consistently(f.t, aWhile, "the copies to go on running", func(ctx context.Context) error {
		for _, r := range runs {
			if now, err := get(ctx, r.worker, r.Job); err != nil || now.UID != r.UID || now.Generation != r.Generation {
				return fmt.Errorf("%s on %s is %+v (%w)", r.Name, r.worker.Name, now.ObjectMeta, err)
			}
		}
		return nil
	})
}

func (f *fixture) awaitGone(runs ...run) {
	f.t.Helper()
	for _, r := range runs {
		f.eventually(r.Name+" to leave "+r.worker.Name, func(ctx context.Context) error {
			if now, err := get(ctx, r.worker, r.Job); err != nil || now.UID != r.UID {
				return client.IgnoreNotFound(err)
			}
			return fmt.Errorf("%s is still there", r.UID)
		})
	}
}

// expectStarts holds the workers' audit logs against the number of copies that each Job should ever have had.
func (f *fixture) expectStarts(want int, runs ...run) {
	f.t.Helper()
	evidence, err := audit.Collect(f.Fleet)
	must(f.t, err)
	made := map[string]int{}
	for _, r := range evidence.Requests {
		if r.Worker != "" && r.Resource == "jobs" && r.Verb == "create" && r.Code/100 == 2 {
			made[r.Name]++
		}
	}
	for _, r := range runs {
		if made[r.Name] != want {
			f.t.Errorf("%s was made %d times on workers, want %d", r.Name, made[r.Name], want)
		}
	}
}

func (f *fixture) awaitEvent(name, reason, text string) {
	f.t.Helper()
	f.eventually(fmt.Sprintf("an Event %s about %s", reason, name), func(ctx context.Context) error {
		var events corev1.EventList
		err := f.Hub.Client.List(ctx, &events, client.InNamespace(team), client.MatchingFields{"involvedObject.name": name, "reason": reason})
		if err == nil && !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, text) }) {
			return fmt.Errorf("none of %d says %q", len(events.Items), text)
		}
		return err
	})
}

// all lists the hub's objects of some kinds.
func (f *fixture) all(lists ...client.ObjectList) (objects []client.Object) {
	f.t.Helper()
	for _, list := range lists {
		must(f.t, f.Hub.Client.List(f.t.Context(), list))
		must(f.t, meta.EachListItem(list, func(item runtime.Object) error {
			objects = append(objects, item.(client.Object))
			return nil
		}))
	}
	return objects
}

// restore does what a backup tool does. Owner references stay, and so go stale. So does a status that
// is no subresource.
func (f *fixture) restore(backup ...client.Object) {
	f.t.Helper()
	for _, obj := range backup {
		obj = clone(obj)
		obj.SetUID("")
		obj.SetResourceVersion("")
		obj.SetManagedFields(nil)
		if job, ok := obj.(*batchv1.Job); ok {
			job.Spec.Selector = nil
			delete(job.Spec.Template.Labels, batchv1.ControllerUidLabel)
			delete(job.Spec.Template.Labels, "controller-uid")
		}
		// The webhook fails while no replica is ready.
		f.eventually("the hub to take "+obj.GetName(), func(ctx context.Context) error { return f.Hub.Client.Create(ctx, clone(obj)) })
	}
}
