package jobkind

import (
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Batch is the kind batch/v1 Job.
var Batch Kind = batchKind{}

// mainPodSet names the one pod set of a batch/v1 Job.
const mainPodSet = "main"

type batchKind struct{}

func (batchKind) GroupVersionKind() schema.GroupVersionKind {
	return batchv1.SchemeGroupVersion.WithKind("Job")
}

func (batchKind) GroupVersionResource() schema.GroupVersionResource {
	return batchv1.SchemeGroupVersion.WithResource("jobs")
}

func (batchKind) New() client.Object { return &batchv1.Job{} }

func (batchKind) Wrap(obj client.Object) Job { return batchJob{mustBe[*batchv1.Job](obj)} }

func mustBe[T client.Object](obj client.Object) T {
	typed, ok := obj.(T)
	if !ok {
		panic(fmt.Sprintf("jobkind: got a %T, want a %T", obj, typed))
	}
	return typed
}

type batchJob struct{ job *batchv1.Job }

func (batchJob) Kind() Kind              { return Batch }
func (b batchJob) Object() client.Object { return b.job }

func (b batchJob) PodSets() ([]PodSet, error) {
	if err := checkAmounts(&b.job.Spec.Template.Spec); err != nil {
		return nil, err
	}
	return []PodSet{{Name: mainPodSet, Count: b.count(), Template: &b.job.Spec.Template}}, nil
}

func (b batchJob) count() int32 {
	parallelism := ptr.Deref(b.job.Spec.Parallelism, 1)
	return min(parallelism, ptr.Deref(b.job.Spec.Completions, parallelism))
}

func (b batchJob) SetPlacement(podSet string, nodeSelector map[string]string, tolerations []corev1.Toleration) error {
	if podSet != mainPodSet {
		return fmt.Errorf("a Job has no pod set %q", podSet)
	}
	b.job.Spec.Template.Spec.NodeSelector, b.job.Spec.Template.Spec.Tolerations = nodeSelector, tolerations
	return nil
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

// MayHavePods is false since Kubernetes 1.31, which lets no Job finish before its pods.
func (batchJob) MayHavePods() bool { return false }

func (b batchJob) Ended() time.Time {
	if result, finished := b.Outcome(); finished {
		_, final := resultConditions(result)
		return b.job.Status.Conditions[b.conditionIndex(final)].LastTransitionTime.Time
	}
	return time.Time{}
}

// Expiry leaves it to kube-controller-manager, which removes a Job whoever manages it.
func (batchJob) Expiry() (time.Time, bool) { return time.Time{}, false }

func (b batchJob) has(condition batchv1.JobConditionType) bool {
	for _, c := range b.job.Status.Conditions {
		if c.Type == condition {
			return c.Status == corev1.ConditionTrue
		}
	}
	return false
}

func (b batchJob) work() any {
	spec := b.job.Spec
	spec.Suspend, spec.ManagedBy, spec.TTLSecondsAfterFinished = nil, nil, nil
	return &spec
}
