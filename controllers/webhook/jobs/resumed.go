package jobs

import (
	"context"
	"fmt"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// dropResumed takes Suspended=False out of the status that the Job controller writes when a queue
// resumes a Job on the hub. Argo CD reads that condition as the Job's end, and may then delete it.
func dropResumed(_ context.Context, _ admission.Request, job *batchv1.Job) admission.Response {
	i := slices.IndexFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobSuspended && c.Status == corev1.ConditionFalse
	})
	if i < 0 {
		return admission.Allowed("")
	}
	return admission.Patched("", jsonpatch.NewOperation("remove", fmt.Sprint("/status/conditions/", i), nil))
}
