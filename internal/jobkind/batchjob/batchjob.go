// Package batchjob is the kind batch/v1 Job.
package batchjob

import (
	"fmt"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
)

// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=batch,resources=jobs/status;jobs/finalizers,verbs=update

// Kind describes it.
var Kind = &jobkind.Kind{
	GroupVersionKind: batchv1.SchemeGroupVersion.WithKind("Job"), Resource: "jobs",
	New:         func() client.Object { return &batchv1.Job{} },
	Dispatcher:  v1alpha1.Dispatcher,
	SuspendPath: "spec.suspend", PodLabel: batchv1.ControllerUidLabel, PodLabelsPath: "spec.template.?metadata.?labels",
	Native: true, EndsAfterPods: true,
}

// Wrap refers to Kind, and so cannot be part of its declaration.
func init() { Kind.Wrap = func(obj client.Object) jobkind.Job { return batchJob{obj.(*batchv1.Job)} } }

var _ interface {
	jobkind.SelfLabelling
	jobkind.Selecting
	jobkind.Shrinking
	jobkind.Limited
	jobkind.Resumable
	jobkind.Restartable
} = batchJob{}

// mainPodSet names its one pod set.
const mainPodSet = "main"

// generatedLabels are those that the API server adds for the selector that it generates.
var generatedLabels = []string{batchv1.ControllerUidLabel, batchv1.JobNameLabel, "controller-uid", "job-name"}

type batchJob struct{ job *batchv1.Job }

func (batchJob) Kind() *jobkind.Kind     { return Kind }
func (b batchJob) Object() client.Object { return b.job }

func (b batchJob) PodSets() ([]jobkind.PodSet, error) {
	if err := jobkind.CheckAmounts(&b.job.Spec.Template.Spec); err != nil {
		return nil, err
	}
	return []jobkind.PodSet{{Name: mainPodSet, Count: b.count(), Template: &b.job.Spec.Template}}, nil
}

func (b batchJob) count() int32 {
	parallelism := ptr.Deref(b.job.Spec.Parallelism, 1)
	return min(parallelism, ptr.Deref(b.job.Spec.Completions, parallelism))
}

func (b batchJob) EditTemplate(podSet string, edit func(*corev1.PodTemplateSpec)) error {
	if podSet != mainPodSet {
		return fmt.Errorf("a Job has no pod set %q", podSet)
	}
	edit(&b.job.Spec.Template)
	return nil
}

func (b batchJob) UseTemplates(from jobkind.Job) {
	b.job.Spec.Template = *from.Object().(*batchv1.Job).Spec.Template.DeepCopy()
}

func (b batchJob) Suspended() bool             { return ptr.Deref(b.job.Spec.Suspend, false) }
func (b batchJob) SetSuspended(suspended bool) { b.job.Spec.Suspend = &suspended }

func (b batchJob) ManagedBy() string {
	if name := ptr.Deref(b.job.Spec.ManagedBy, ""); name != batchv1.JobControllerName {
		return name
	}
	return ""
}

func (b batchJob) SetManagedBy(controller string) {
	if b.job.Spec.ManagedBy = &controller; controller == "" {
		b.job.Spec.ManagedBy = nil
	}
}

func (b batchJob) ActiveDeadlineSeconds() *int64 { return b.job.Spec.ActiveDeadlineSeconds }

func (b batchJob) PodsReady() bool {
	// Without completions, no pod is replaced after the first success.
	if b.job.Spec.Completions == nil && b.done() > 0 {
		return true
	}
	return ptr.Deref(b.job.Status.Ready, 0)+b.done() >= b.count()
}

func (b batchJob) Stopped() bool {
	return b.Suspended() && b.has(batchv1.JobSuspended) && b.job.Status.Active == 0 && ptr.Deref(b.job.Status.Terminating, 0) == 0
}

// ForgetStart is needed before Kubernetes 1.36, where a suspended Job keeps its start time.
func (b batchJob) ForgetStart() bool {
	started := b.job.Status.StartTime != nil
	b.job.Status.StartTime = nil
	return started
}

func (b batchJob) Outcome() (v1alpha1.Result, bool) {
	switch {
	case b.has(batchv1.JobComplete):
		return v1alpha1.ResultSucceeded, true
	case b.has(batchv1.JobFailed):
		return v1alpha1.ResultFailed, true
	case b.has(batchv1.JobFailureTarget):
		return v1alpha1.ResultFailed, false
	case b.has(batchv1.JobSuccessCriteriaMet):
		return v1alpha1.ResultSucceeded, false
	}
	return "", false
}

func (b batchJob) has(condition batchv1.JobConditionType) bool {
	for _, c := range b.job.Status.Conditions {
		if c.Type == condition {
			return c.Status == corev1.ConditionTrue
		}
	}
	return false
}

func (b batchJob) Work() any {
	spec := b.job.Spec
	spec.Suspend, spec.ManagedBy, spec.TTLSecondsAfterFinished = nil, nil, nil
	return &spec
}

func (b batchJob) Bare() jobkind.Job {
	spec := b.job.Spec.DeepCopy()
	spec.TTLSecondsAfterFinished = nil
	delete(spec.Template.Labels, v1alpha1.KueueQueueLabel)
	if !ptr.Deref(spec.ManualSelector, false) {
		spec.Selector = nil
		maps.DeleteFunc(spec.Template.Labels, func(key, _ string) bool { return slices.Contains(generatedLabels, key) })
	}
	return batchJob{&batchv1.Job{Spec: *spec}}
}

// LabelsPods is also true if a selector of the user's own may rest on that label.
func (b batchJob) LabelsPods() bool {
	_, has := b.job.Spec.Template.Labels[batchv1.ControllerUidLabel]
	return has || !ptr.Deref(b.job.Spec.ManualSelector, false)
}

func (b batchJob) PodSelector() (labels.Selector, error) {
	return metav1.LabelSelectorAsSelector(b.job.Spec.Selector)
}
