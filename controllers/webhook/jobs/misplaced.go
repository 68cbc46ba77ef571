package jobs

import (
	"context"
	"fmt"
	"net/http"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/webhook/handle"
)

// The handlers here see to objects that name their queue in a place where it has no effect.

// cronJobHandler passes a CronJob's own queue label on to the Jobs that it makes.
func cronJobHandler(label string) admission.HandlerFunc {
	return handle.Object(func(_ context.Context, _ admission.Request, cronJob *batchv1.CronJob) admission.Response {
		original, err := json.Marshal(cronJob)
		if err != nil {
			return admission.Errored(http.StatusInternalServerError, err)
		}
		warnings := passLabelOn(cronJob, label)
		changed, err := json.Marshal(cronJob)
		if err != nil {
			return admission.Errored(http.StatusInternalServerError, err)
		}
		return admission.PatchResponseFromRaw(original, changed).WithWarnings(warnings...)
	})
}

func passLabelOn(cronJob *batchv1.CronJob, label string) (warnings []string) {
	template := &cronJob.Spec.JobTemplate.ObjectMeta
	switch own, ofJobs := cronJob.Labels[label], template.Labels[label]; {
	case own == "" || own == ofJobs:
		return nil
	case ofJobs != "":
		return []string{fmt.Sprintf("the label %s names %q on this CronJob, but its Jobs go to %q: only spec.jobTemplate.metadata.labels counts", label, own, ofJobs)}
	default:
		metav1.SetMetaDataLabel(template, label, own)
		return []string{fmt.Sprintf("the label %s was copied to spec.jobTemplate.metadata.labels, where it must be for this CronJob's Jobs to be queued", label)}
	}
}

// labelFromAnnotation gives Kueue's label to a Job that has the annotation which older releases of Kueue read.
func labelFromAnnotation(_ context.Context, _ admission.Request, job *metav1.PartialObjectMetadata) admission.Response {
	queue := job.Annotations[v1alpha1.KueueQueueLabel]
	if len(validation.IsDNS1123Subdomain(queue))+len(validation.IsValidLabelValue(queue)) > 0 {
		return admission.Denied(fmt.Sprintf("the annotation %s is %.70q, which no LocalQueue can be named", v1alpha1.KueueQueueLabel, queue))
	}
	return admission.Patched("", handle.LabelPatch(job, v1alpha1.KueueQueueLabel, queue)...)
}

// warnUnqueued answers for a Job that names a queue only in an annotation, or on its pods.
func warnUnqueued(_ context.Context, req admission.Request) admission.Response {
	return admission.Allowed("").WithWarnings(fmt.Sprintf(
		"this %s is not queued: %s counts only in its own metadata.labels, and not as an annotation or on its pods", req.Kind.Kind, v1alpha1.QueueLabel))
}
