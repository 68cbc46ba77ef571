// Package jobset is the kind jobset.x-k8s.io/v1alpha2 JobSet.
package jobset

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/declared"
)

// +kubebuilder:rbac:groups=jobset.x-k8s.io,resources=jobsets,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=jobset.x-k8s.io,resources=jobsets/status;jobsets/finalizers,verbs=update

// Kind describes it.
var Kind = describe()

var conditions = declared.Conditions{Succeeded: "Completed", Failed: "Failed", Suspended: "Suspended"}

func describe() *jobkind.Kind {
	definition := &declared.Definition{
		APIVersion: "jobset.x-k8s.io/v1alpha2", Kind: "JobSet", Resource: "jobsets",
		Suspend: "spec.suspend", TTL: "spec.ttlSecondsAfterFinished",
		ManagedBy: "spec.managedBy", OwnController: "jobset.sigs.k8s.io/jobset-controller",
		PodSets: []declared.PodSet{{
			Each: replicatedJobs, NameFrom: "name", Template: "template.spec.template",
			Replicas: "replicas", Parallelism: "template.spec.parallelism", Completions: "template.spec.completions",
		}},
		Conditions: conditions,
	}
	kind := definition.Describe(func(job declared.Job) jobkind.Job { return jobSet{job} })
	kind.PodLabel = uidLabel
	return kind
}

const (
	replicatedJobs       declared.Path = "spec.replicatedJobs"
	replicatedJobsStatus declared.Path = "status.replicatedJobsStatus"
)

// Its controller puts these on its Jobs and their pods.
const (
	NameLabel          = "jobset.sigs.k8s.io/jobset-name"
	ReplicatedJobLabel = "jobset.sigs.k8s.io/replicatedjob-name"
	uidLabel           = "jobset.sigs.k8s.io/jobset-uid"
)

// jobSet adds what the definition cannot say.
type jobSet struct{ declared.Job }

var _ interface {
	jobkind.SelfLabelling
	jobkind.Selecting
	jobkind.Shrinking
	jobkind.Parent
} = jobSet{}

func (jobSet) LabelsPods() bool { return true }

func (j jobSet) PodSelector() (labels.Selector, error) {
	return labels.SelectorFromSet(labels.Set{NameLabel: j.Object().GetName()}), nil
}

func (j jobSet) ChildLabels() map[string]string {
	return map[string]string{uidLabel: string(j.Object().GetUID())}
}

func (j jobSet) PodSetOf(child jobkind.Job) string {
	if !metav1.IsControlledBy(child.Object(), j.Object()) {
		return ""
	}
	return child.Object().GetLabels()[ReplicatedJobLabel]
}

// PodsReady leaves out the Jobs that depend on others, which may rightly start hours later.
func (j jobSet) PodsReady() bool {
	started := map[string]int64{}
	for _, status := range replicatedJobsStatus.Objects(j.Fields()) {
		name, _ := status["name"].(string)
		ready, _ := status["ready"].(int64)
		succeeded, _ := status["succeeded"].(int64)
		started[name] = ready + succeeded
	}
	return !slices.ContainsFunc(replicatedJobs.Objects(j.Fields()), func(job declared.Object) bool {
		name, _ := job["name"].(string)
		replicas, _ := declared.Path("replicas").Count(job, 1)
		return len(declared.Path("dependsOn").Objects(job)) == 0 && started[name] < replicas
	})
}

func (j jobSet) Stopped() bool { return j.Job.Stopped() && !j.MayHavePods() }

// MayHavePods cannot count pods that are terminating, which the status leaves out.
func (j jobSet) MayHavePods() bool {
	return slices.ContainsFunc(replicatedJobsStatus.Objects(j.Fields()), func(status declared.Object) bool {
		active, _ := status["active"].(int64)
		return active > 0
	})
}

// Need leaves out the Jobs that have succeeded, unless they may run again: all by a failure policy, or
// one that its TTL has removed.
func (j jobSet) Need(set jobkind.PodSet) jobkind.Need {
	named := func(list declared.Path) declared.Object {
		for _, item := range list.Objects(j.Fields()) {
			if item["name"] == set.Name {
				return item
			}
		}
		return nil
	}
	replicas, _ := declared.Path("replicas").Count(named(replicatedJobs), 1)
	succeeded, _ := declared.Path("succeeded").Count(named(replicatedJobsStatus), 0)
	need := jobkind.Need{Count: set.Count, ToRun: set.Count}
	repeats := declared.Path("spec.failurePolicy").Get(j.Fields()) != nil || declared.Path("template.spec.ttlSecondsAfterFinished").Get(named(replicatedJobs)) != nil
	if !repeats && replicas > 0 {
		need.ToRun = int32(int64(set.Count) / replicas * max(0, replicas-succeeded))
	}
	return need
}

func (j jobSet) ShowOutcome(outcome *v1alpha1.Outcome) {
	j.Job.ShowOutcome(outcome)
	state := conditions.Failed
	if result, _ := j.Outcome(); result == v1alpha1.ResultSucceeded {
		state = conditions.Succeeded
	}
	declared.Path("status.terminalState").Set(j.Fields(), state)
}
