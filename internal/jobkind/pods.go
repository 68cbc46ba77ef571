package jobkind

import (
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// PodLabel returns the label in which the pods of a kind, enabled or not, hold their Job's UID. Unlike
// an owner reference, it outlasts an orphaning delete and reaches the pods of a Job's children.
func PodLabel(kind schema.GroupKind) string {
	switch kind {
	case Batch.GroupVersionKind().GroupKind():
		return batchv1.ControllerUidLabel
	case JobSet.GroupVersionKind().GroupKind():
		return jobSetUIDLabel
	}
	return v1alpha1.JobUIDLabel
}

func podLabelOf(job Job) string { return PodLabel(job.Kind().GroupVersionKind().GroupKind()) }

// MarkPods puts uid in the templates' [PodLabel], unless the kind's controller sees to that. It reports whether it did.
func MarkPods(job Job, uid types.UID) bool {
	if job.labelsPods() {
		return false
	}
	sets, _ := job.PodSets()
	for _, set := range sets {
		job.setPodLabel(set.Name, podLabelOf(job), string(uid))
	}
	return true
}

// labelsPods is also true if a selector of the user's own may rest on that label.
func (b batchJob) labelsPods() bool {
	_, has := b.job.Spec.Template.Labels[batchv1.ControllerUidLabel]
	return has || !ptr.Deref(b.job.Spec.ManualSelector, false)
}

func (genericJob) labelsPods() bool { return false }
func (jobSetJob) labelsPods() bool  { return true }

// Need is how many pods of one set a started Job needs room for.
type Need struct {
	// Count is the pod set's, which an edit may have changed.
	Count int32
	// ToRun is the most of those that its controller will run at once from now on.
	ToRun int32
	// Present is how many exist now, terminating ones included. It is nil if the status does not tell.
	Present *int32
}

// Needs returns each pod set's Need, or nil if the pod sets cannot be read.
func Needs(job Job) map[string]Need {
	sets, err := job.PodSets()
	if err != nil {
		return nil
	}
	needs := make(map[string]Need, len(sets))
	for _, set := range sets {
		needs[set.Name] = job.need(set)
	}
	return needs
}

func (b batchJob) need(set PodSet) Need {
	need := Need{Count: set.Count, ToRun: set.Count, Present: new(b.job.Status.Active + ptr.Deref(b.job.Status.Terminating, 0))}
	if completions := b.job.Spec.Completions; completions != nil {
		need.ToRun = max(0, min(set.Count, *completions-b.done()))
	} else if b.done() > 0 {
		need.ToRun = 0 // No pod is replaced after the first success.
	}
	return need
}

func (genericJob) need(set PodSet) Need { return Need{Count: set.Count, ToRun: set.Count} }

// need leaves out the Jobs that have succeeded, unless they may run again: all by a failure policy, or
// one that its TTL has removed.
func (j jobSetJob) need(set PodSet) Need {
	need := j.genericJob.need(set)
	named := func(list fieldPath) object {
		for _, item := range list.objects(j.obj.Object) {
			if item["name"] == set.Name {
				return item
			}
		}
		return nil
	}
	replicas, _ := fieldPath("replicas").count(named(replicatedJobs), 1)
	succeeded, _ := fieldPath("succeeded").count(named(replicatedJobsStatus), 0)
	repeats := fieldPath("spec.failurePolicy").get(j.obj.Object) != nil || fieldPath("template.spec.ttlSecondsAfterFinished").get(named(replicatedJobs)) != nil
	if !repeats && replicas > 0 {
		need.ToRun = int32(int64(set.Count) / replicas * max(0, replicas-succeeded))
	}
	return need
}
