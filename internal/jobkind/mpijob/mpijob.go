// Package mpijob is the kind kubeflow.org/v2beta1 MPIJob.
package mpijob

import (
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/declared"
)

// +kubebuilder:rbac:groups=kubeflow.org,resources=mpijobs,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=kubeflow.org,resources=mpijobs/status;mpijobs/finalizers,verbs=update

// Kind describes it. It has no TTL: its ttlSecondsAfterFinished removes only its launcher's Job.
var Kind = (&declared.Definition{
	APIVersion: "kubeflow.org/v2beta1", Kind: "MPIJob", Resource: "mpijobs",
	Deadline: "spec.runPolicy.activeDeadlineSeconds",
	Suspend:  "spec.runPolicy.suspend", ManagedBy: "spec.runPolicy.managedBy", OwnController: "kubeflow.org/mpi-operator",
	PodSets:    []declared.PodSet{{Each: "spec.mpiReplicaSpecs", Template: "template", Replicas: replicas}},
	Conditions: declared.Conditions{Succeeded: "Succeeded", Failed: "Failed", Ready: "Running", Suspended: "Suspended"},
}).Describe(func(job declared.Job) jobkind.Job { return mpiJob{job} })

const (
	worker = "worker"

	replicas       declared.Path = "replicas"
	cleanPodPolicy declared.Path = "spec.runPolicy.cleanPodPolicy"
)

// mpiJob adds what the definition cannot say.
type mpiJob struct{ declared.Job }

var _ jobkind.Adjusting = mpiJob{}

// PodSets knows that there are no workers by default.
func (j mpiJob) PodSets() ([]jobkind.PodSet, error) {
	sets, err := j.Job.PodSets()
	for i, set := range sets {
		if set.Name == worker && replicas.Get(j.Item(worker)) == nil {
			sets[i].Count = 0
		}
	}
	return sets, err
}

// Adjust has the workers removed at the end. They only wait for the launcher, and never end by themselves.
func (j mpiJob) Adjust() []string {
	if policy := cleanPodPolicy.Get(j.Fields()); policy != nil && policy != "None" {
		return nil
	}
	cleanPodPolicy.Set(j.Fields(), "Running")
	return []string{string(cleanPodPolicy) + " is set to Running, or the workers would hold their room after the end"}
}
