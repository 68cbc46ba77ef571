package workload

import (
	"maps"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// The API server labels a batch Job's template with the Job's name and UID. A Workload holds those labels
// blank, so that like Jobs have equal pod sets, which caches then share.

func identityLabels(job v1alpha1.JobReference) map[string]string {
	return map[string]string{
		batchv1.JobNameLabel: job.Name, "job-name": job.Name,
		batchv1.ControllerUidLabel: string(job.UID), "controller-uid": string(job.UID),
	}
}

// WithoutIdentity returns the labels of a Job's template as its Workload holds them.
func WithoutIdentity(labels map[string]string, job v1alpha1.JobReference) map[string]string {
	labels = maps.Clone(labels)
	for key, value := range identityLabels(job) {
		if own, has := labels[key]; has && own == value {
			labels[key] = ""
		}
	}
	return labels
}

// WithIdentity undoes [WithoutIdentity].
func WithIdentity(labels map[string]string, job v1alpha1.JobReference) map[string]string {
	labels = maps.Clone(labels)
	for key, value := range identityLabels(job) {
		if own, has := labels[key]; has && own == "" {
			labels[key] = value
		}
	}
	return labels
}
