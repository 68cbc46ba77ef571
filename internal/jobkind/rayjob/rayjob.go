// Package rayjob is the kind ray.io/v1 RayJob.
package rayjob

import (
	"errors"

	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/declared"
)

// +kubebuilder:rbac:groups=ray.io,resources=rayjobs,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=ray.io,resources=rayjobs/status;rayjobs/finalizers,verbs=update

// Kind describes it. It has no TTL: its ttlSecondsAfterFinished is that of its cluster.
var Kind = (&declared.Definition{
	APIVersion: "ray.io/v1", Kind: "RayJob", Resource: "rayjobs",
	Deadline: "spec.activeDeadlineSeconds",
	Suspend:  "spec.suspend", ManagedBy: "spec.managedBy", OwnController: "ray.io/kuberay-operator", Dispatcher: jobkind.MultiKueue,
	PodSets: []declared.PodSet{
		{Name: head, Template: headGroup + ".template"},
		{Each: workerGroups, NameFrom: "groupName", Template: "template"},
		{Name: submitter, Template: submitterTemplate},
	},
	State: &declared.State{
		Field: "status.jobDeploymentStatus", Reason: "status.reason", Message: "status.message", EndTime: "status.endTime",
		Succeeded: []string{"Complete"}, Failed: []string{"Failed", "ValidationFailed"}, Ready: []string{"Running"}, Suspended: []string{"Suspended"},
	},
}).Describe(func(job declared.Job) jobkind.Job { return rayJob{job} })

const (
	head, submitter = "head", "submitter"

	cluster           declared.Path = "spec.rayClusterSpec"
	headGroup                       = cluster + ".headGroupSpec"
	workerGroups                    = cluster + ".workerGroupSpecs"
	submitterTemplate declared.Path = "spec.submitterPodTemplate"
	submissionMode    declared.Path = "spec.submissionMode"
	shutdown          declared.Path = "spec.shutdownAfterJobFinishes"
	clusterTTL        declared.Path = "spec.ttlSecondsAfterFinished"
)

// rayJob adds what the definition cannot say.
type rayJob struct{ declared.Job }

var _ jobkind.Adjusting = rayJob{}

func (j rayJob) get(path declared.Path) any { return path.Get(j.Fields()) }

// Adjust has the cluster go as the Job ends. Its controller would replace any pod that the fleet stopped.
func (j rayJob) Adjust() (warnings []string) {
	if j.get(shutdown) != true {
		shutdown.Set(j.Fields(), true)
		warnings = append(warnings, string(shutdown)+" is set to true, without which a RayJob cannot wait in a queue")
	}
	if seconds, _ := j.get(clusterTTL).(int64); seconds > 0 {
		clusterTTL.Set(j.Fields(), int64(0))
		warnings = append(warnings, string(clusterTTL)+" is set to 0, or the idle cluster would hold its room after the end")
	}
	return warnings
}

// check fails for a RayJob whose pods a queue could not start and stop.
func (j rayJob) check() error {
	selector, _ := j.get("spec.clusterSelector").(declared.Object)
	switch {
	case len(selector) > 0 || j.get(cluster) == nil:
		return errors.New("a queued RayJob needs a cluster of its own: use spec.rayClusterSpec, and no spec.clusterSelector")
	case j.get("spec.deletionStrategy") != nil:
		return errors.New("the cluster of a queued RayJob goes as it ends: remove spec.deletionStrategy")
	case j.get(submissionMode) == "InteractiveMode":
		return errors.New("a RayJob in InteractiveMode cannot be suspended while it waits for its user: use another spec.submissionMode")
	}
	return nil
}
