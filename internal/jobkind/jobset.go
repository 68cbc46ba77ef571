package jobkind

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// JobSet is the kind jobset.x-k8s.io/v1alpha2 JobSet.
var JobSet Kind = jobSetKind{&definition{
	APIVersion: "jobset.x-k8s.io/v1alpha2", Kind: "JobSet", Resource: "jobsets",
	Suspend: "spec.suspend", TTL: "spec.ttlSecondsAfterFinished",
	ManagedBy: "spec.managedBy", OwnController: "jobset.sigs.k8s.io/jobset-controller",
	PodSets: []podSetDefinition{{
		Each: replicatedJobs, NameFrom: "name", Template: "template.spec.template",
		Replicas: "replicas", Parallelism: "template.spec.parallelism", Completions: "template.spec.completions",
	}},
	Conditions: conditionsDefinition{Succeeded: "Completed", Failed: "Failed", Suspended: "Suspended"},
}}

const (
	replicatedJobs       fieldPath = "spec.replicatedJobs"
	replicatedJobsStatus fieldPath = "status.replicatedJobsStatus"

	// A JobSet's controller puts these on its Jobs and their pods.
	jobSetUIDLabel     = "jobset.sigs.k8s.io/jobset-uid"
	replicatedJobLabel = "jobset.sigs.k8s.io/replicatedjob-name"
)

// jobSetKind adds to its definition what no condition tells.
type jobSetKind struct{ *definition }

func (k jobSetKind) Wrap(obj client.Object) Job {
	return jobSetJob{genericJob{k.definition, mustBe[*unstructured.Unstructured](obj)}}
}

type jobSetJob struct{ genericJob }

func (jobSetJob) Kind() Kind { return JobSet }

// PodsReady leaves out the Jobs that depend on others, which may rightly start hours later.
func (j jobSetJob) PodsReady() bool {
	started := map[string]int64{}
	for _, status := range replicatedJobsStatus.objects(j.obj.Object) {
		name, _ := status["name"].(string)
		ready, _ := status["ready"].(int64)
		succeeded, _ := status["succeeded"].(int64)
		started[name] = ready + succeeded
	}
	return !slices.ContainsFunc(replicatedJobs.objects(j.obj.Object), func(job object) bool {
		name, _ := job["name"].(string)
		replicas, _ := fieldPath("replicas").count(job, 1)
		return len(fieldPath("dependsOn").objects(job)) == 0 && started[name] < replicas
	})
}

func (j jobSetJob) Stopped() bool { return j.genericJob.Stopped() && !j.MayHavePods() }

// MayHavePods cannot count pods that are terminating, which the status leaves out.
func (j jobSetJob) MayHavePods() bool {
	return slices.ContainsFunc(replicatedJobsStatus.objects(j.obj.Object), func(status object) bool {
		active, _ := status["active"].(int64)
		return active > 0
	})
}
