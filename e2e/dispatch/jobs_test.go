package dispatch

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
)

func dump(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func duration(d time.Duration) *metav1.Duration { return &metav1.Duration{Duration: d} }

type option = func(*batchv1.Job)

// newJob returns a queued Job of one pod and one CPU, which runs until the test ends it.
func newJob(namespace, name string, options ...option) *batchv1.Job {
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.QueueLabel: localQueue}},
		Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers: []corev1.Container{{Name: "main", Image: "none", Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")},
			}}},
		}}},
	}
	for _, apply := range options {
		apply(job)
	}
	return job
}

func annotated(key, value string) option {
	return func(job *batchv1.Job) { metav1.SetMetaDataAnnotation(&job.ObjectMeta, key, value) }
}

func on(worker *controlplane.Cluster) option {
	return annotated(v1alpha1.ClusterSelectorAnnotation, nameLabel+"="+worker.Name)
}

// brief makes a Job's pods succeed by themselves.
func brief(job *batchv1.Job) {
	metav1.SetMetaDataAnnotation(&job.Spec.Template.ObjectMeta, runFor, "100ms")
}

// gated keeps a Job's pods from becoming ready.
func gated(job *batchv1.Job) {
	job.Spec.Template.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/hold"}}
}

func (f *fixture) submit(name string, options ...option) *batchv1.Job {
	f.t.Helper()
	job := newJob(f.name, name, options...)
	f.Create(f.Hub, job)
	return job
}

func condition(job *batchv1.Job, kind batchv1.JobConditionType) batchv1.JobCondition {
	for _, c := range job.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return batchv1.JobCondition{}
}

func is(job *batchv1.Job, kind batchv1.JobConditionType) bool {
	return condition(job, kind).Status == corev1.ConditionTrue
}

// awaitCondition waits for a true condition whose reason starts as given.
func (f *fixture) awaitCondition(job *batchv1.Job, kind batchv1.JobConditionType, reason string) *batchv1.Job {
	f.t.Helper()
	return await(f, f.Hub, job, fmt.Sprintf("to be %s (%s)", kind, reason), func(job *batchv1.Job) bool {
		return is(job, kind) && strings.HasPrefix(condition(job, kind).Reason, reason)
	})
}

// awaitRunning waits until the hub shows a ready pod of the given attempt, and returns the worker that
// it names and the copy there.
func (f *fixture) awaitRunning(job *batchv1.Job, attempt int32) (*controlplane.Cluster, *batchv1.Job) {
	f.t.Helper()
	w := f.awaitWorkload(job, fmt.Sprintf("to start attempt %d", attempt), func(w *v1alpha1.QueuedWorkload) bool {
		return w.Status.Attempt == attempt && w.Status.Assignment != nil && w.Status.Assignment.Started
	})
	worker := f.workerOf(w)
	await(f, f.Hub, job, "to run on "+worker.Name, func(job *batchv1.Job) bool {
		return ptr.Deref(job.Status.Ready, 0) > 0 && !is(job, batchv1.JobSuspended) && job.Annotations[v1alpha1.WorkerAnnotation] == worker.Name
	})
	return worker, f.copyOn(worker, job)
}

func (f *fixture) workerOf(w *v1alpha1.QueuedWorkload) *controlplane.Cluster {
	return f.Workers[slices.IndexFunc(f.Workers, func(c *controlplane.Cluster) bool { return c.Name == w.Status.Assignment.Cluster.Name })]
}

// copyOn waits for a started copy.
func (f *fixture) copyOn(worker *controlplane.Cluster, job *batchv1.Job) *batchv1.Job {
	f.t.Helper()
	return await(f, worker, job, "to be started", func(c *batchv1.Job) bool {
		return c.Labels[v1alpha1.JobUIDLabel] == string(job.UID) && !*c.Spec.Suspend && c.DeletionTimestamp == nil
	})
}

func (f *fixture) awaitWorkload(job client.Object, what string, wanted func(*v1alpha1.QueuedWorkload) bool) *v1alpha1.QueuedWorkload {
	f.t.Helper()
	var found *v1alpha1.QueuedWorkload
	f.eventually("the Workload of "+job.GetName()+" "+what, func(ctx context.Context) error {
		var list v1alpha1.QueuedWorkloadList
		if err := f.Hub.Client.List(ctx, &list, client.InNamespace(job.GetNamespace())); err != nil {
			return err
		}
		i := slices.IndexFunc(list.Items, func(w v1alpha1.QueuedWorkload) bool { return w.Spec.Job.UID == job.GetUID() })
		if i < 0 {
			return fmt.Errorf("it is not among %d", len(list.Items))
		}
		if found = &list.Items[i]; !wanted(found) {
			return fmt.Errorf("its status is %s", dump(found.Status))
		}
		return nil
	})
	return found
}

// leftToCount reports whether nothing keeps a Workload but the next count of its use.
func leftToCount(w *v1alpha1.QueuedWorkload) bool {
	return w.Status.Assignment == nil && (len(w.Finalizers) == 0 || len(w.Status.Spent) > 0 && w.DeletionTimestamp == nil)
}

// awaitRest ends the retention of successes, waits until a Job has ended and left its worker, and checks how many attempts that took.
func (f *fixture) awaitRest(job client.Object, attempts int32) {
	f.t.Helper()
	f.editQueue(`{"retention":{"succeeded":"0s"}}`)
	w := f.awaitWorkload(job, "to come to rest", func(w *v1alpha1.QueuedWorkload) bool {
		return w.Status.Outcome != nil && leftToCount(w)
	})
	if w.Status.Attempt != attempts {
		f.t.Errorf("%s took %d attempts, want %d", job.GetName(), w.Status.Attempt, attempts)
	}
}

func (f *fixture) awaitEvent(job client.Object, reason string, texts ...string) {
	f.t.Helper()
	f.eventually(fmt.Sprintf("an Event %s %q about %s", reason, texts, job.GetName()), func(ctx context.Context) error {
		var events corev1.EventList
		if err := f.Hub.Client.List(ctx, &events, client.InNamespace(job.GetNamespace()), client.MatchingFields{"involvedObject.uid": string(job.GetUID())}); err != nil {
			return err
		}
		var seen []string
		for _, e := range events.Items {
			if e.Reason == reason && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(e.Message, text) }) {
				return nil
			}
			seen = append(seen, e.Reason+": "+e.Message)
		}
		return fmt.Errorf("there are %q", seen)
	})
}

// awaitPod returns one of a copy's pods in the given phase.
func (f *fixture) awaitPod(worker *controlplane.Cluster, workerCopy *batchv1.Job, phase corev1.PodPhase) *corev1.Pod {
	f.t.Helper()
	var pods corev1.PodList
	f.eventually(fmt.Sprintf("a %s pod of %s", phase, workerCopy.Name), func(ctx context.Context) error {
		pods = corev1.PodList{}
		err := worker.Client.List(ctx, &pods, client.InNamespace(workerCopy.Namespace),
			client.MatchingLabels{batchv1.ControllerUidLabel: string(workerCopy.UID)}, client.MatchingFields{"status.phase": string(phase)})
		if err == nil && len(pods.Items) == 0 {
			return fmt.Errorf("%s has none", worker.Name)
		}
		return err
	})
	return &pods.Items[0]
}

// endPod does what a kubelet would when one of a copy's pods exits.
func (f *fixture) endPod(worker *controlplane.Cluster, workerCopy *batchv1.Job, phase corev1.PodPhase) *corev1.Pod {
	f.t.Helper()
	pod := f.awaitPod(worker, workerCopy, corev1.PodRunning)
	patch := fmt.Appendf(nil, `{"status":{"phase":%q,"conditions":null}}`, phase)
	must(f.t, worker.Client.Status().Patch(f.t.Context(), pod, client.RawPatch(types.MergePatchType, patch)))
	return pod
}
