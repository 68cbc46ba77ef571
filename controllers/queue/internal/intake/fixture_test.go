package intake

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/batchjob"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// amounts takes names and amounts in turn.
func amounts(pairs ...string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for i := 0; i < len(pairs); i += 2 {
		list[corev1.ResourceName(pairs[i])] = resource.MustParse(pairs[i+1])
	}
	return list
}

// newJob returns a Job as the webhook leaves it.
func newJob(runOn v1alpha1.RunOn) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "train", UID: "1", Labels: map[string]string{v1alpha1.QueueLabel: "main"}}}
	job.CreationTimestamp.Time = epoch
	job.Spec.Template.Spec.Containers = []corev1.Container{{Name: "work", Resources: corev1.ResourceRequirements{Requests: amounts("cpu", "1")}}}
	if runOn == v1alpha1.RunOnHub {
		job.Spec.Suspend, job.Annotations = new(true), map[string]string{v1alpha1.RunOnAnnotation: jobkind.RunOnHub}
	} else {
		job.Spec.ManagedBy = new(v1alpha1.Dispatcher)
	}
	return job
}

func stateOf(runOn v1alpha1.RunOn, job *batchv1.Job, w *v1alpha1.QueuedWorkload) state {
	s := state{workload: w, pods: &podList{}, now: epoch, backoff: 10 * time.Second}
	s.local = &v1alpha1.LocalQueue{ObjectMeta: metav1.ObjectMeta{Name: "main"}, Spec: v1alpha1.LocalQueueSpec{ClusterQueue: "pool"}}
	s.cluster = &v1alpha1.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: "pool"}, Spec: v1alpha1.ClusterQueueSpec{RunOn: runOn}}
	if job != nil {
		s.job = digestOf(batchjob.Kind.Wrap(job))
	}
	return s
}

func assign(w *v1alpha1.QueuedWorkload) *v1alpha1.Assignment {
	w.Status.Attempt++
	w.Status.Assignment = &v1alpha1.Assignment{
		Time: metav1.NewTime(epoch), Charged: true,
		PodSets: []v1alpha1.PodSetAssignment{{Name: "main", Flavor: "spot", Usage: amounts("cpu", "1"), NodeLabels: map[string]string{"pool": "spot"}}},
	}
	return w.Status.Assignment
}

func only(condition batchv1.JobConditionType) []batchv1.JobCondition {
	return []batchv1.JobCondition{{Type: condition, Status: corev1.ConditionTrue}}
}
