// Package pytorchjob is the kind kubeflow.org/v1 PyTorchJob.
package pytorchjob

import (
	"cmp"
	"slices"

	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/declared"
)

// +kubebuilder:rbac:groups=kubeflow.org,resources=pytorchjobs,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=kubeflow.org,resources=pytorchjobs/status;pytorchjobs/finalizers,verbs=update

// Kind describes it.
var Kind = (&declared.Definition{
	APIVersion: "kubeflow.org/v1", Kind: "PyTorchJob", Resource: "pytorchjobs",
	Deadline: "spec.runPolicy.activeDeadlineSeconds",
	Suspend:  "spec.runPolicy.suspend", TTL: "spec.runPolicy.ttlSecondsAfterFinished",
	ManagedBy: "spec.runPolicy.managedBy", OwnController: "kubeflow.org/training-operator", Dispatcher: jobkind.MultiKueue,
	PodSets:    []declared.PodSet{{Each: "spec.pytorchReplicaSpecs", Template: "template", Replicas: replicas}},
	Conditions: declared.Conditions{Succeeded: "Succeeded", Failed: "Failed", Ready: "Running", Suspended: "Suspended"},
}).Describe(func(job declared.Job) jobkind.Job { return pyTorchJob{job} })

const (
	master, worker = "master", "worker"

	replicas    declared.Path = "replicas"
	minReplicas declared.Path = "spec.elasticPolicy.minReplicas"
	maxReplicas declared.Path = "spec.elasticPolicy.maxReplicas"
)

// pyTorchJob adds what the definition cannot say.
type pyTorchJob struct{ declared.Job }

// PodSets counts as many workers as an elastic Job can be scaled to.
func (j pyTorchJob) PodSets() ([]jobkind.PodSet, error) {
	sets, err := j.Job.PodSets()
	i := slices.IndexFunc(sets, func(set jobkind.PodSet) bool { return set.Name == worker })
	if i < 0 {
		return sets, err
	}
	least, errLeast := minReplicas.Count(j.Fields(), 0)
	most, errMost := maxReplicas.Count(j.Fields(), least)
	if err := cmp.Or(errLeast, errMost); err != nil {
		return nil, err
	}
	sets[i].Count = max(sets[i].Count, int32(most))
	if spec := &sets[i].Template.Spec; j.Item(master) != nil {
		spec.InitContainers = append(spec.InitContainers, jobkind.Added("init-pytorch", "50m", "10Mi", "100m", "20Mi"))
	}
	return sets, nil
}

// PodsReady counts the workers, since the condition Running needs only the master.
func (j pyTorchJob) PodsReady() bool {
	var needed int64
	if workers := j.Item(worker); workers != nil {
		wanted, _ := replicas.Count(workers, 1)
		least, _ := minReplicas.Count(j.Fields(), wanted)
		needed = min(wanted, least)
	}
	active, _ := declared.Path("status.replicaStatuses.Worker.active").Count(j.Fields(), 0)
	succeeded, _ := declared.Path("status.replicaStatuses.Worker.succeeded").Count(j.Fields(), 0)
	return j.Job.PodsReady() && active+succeeded >= needed
}
