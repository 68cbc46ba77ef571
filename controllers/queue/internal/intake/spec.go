package intake

import (
	"fmt"
	"maps"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// surroundings is what a Workload's spec depends on, beside its Job.
type surroundings struct {
	defaults
	// local and cluster are the Job's queues, or nil where there is none.
	local   *v1alpha1.LocalQueue
	cluster *v1alpha1.ClusterQueue
	// namespace is the labels of the Job's.
	namespace labels.Set
}

// specFor returns the spec that a Workload without an assignment should have.
func (s surroundings) specFor(job *digest) v1alpha1.QueuedWorkloadSpec {
	spec := v1alpha1.QueuedWorkloadSpec{
		Job: referenceTo(job), SpecHash: job.hash, JobRevision: job.revision,
		LocalQueue: job.queue, Created: job.CreationTimestamp, Suspended: job.held,
		ClusterSelector: job.choices.ClusterSelector, LostWorker: job.choices.LostWorker, LastWorker: job.lastWorker,
	}
	var errPriority error
	if spec.PodSets, spec.Priority, errPriority = s.price(job.podSets); spec.PodSets == nil {
		spec.PodSets = []v1alpha1.PodSet{}
	}
	var errOwn error
	if s.cluster != nil && len(s.cluster.Spec.Priorities) > 0 {
		spec.Priority, errOwn = s.ownPriority(job)
	}
	block := func(reason, format string, args ...any) {
		spec.Obstacle = &v1alpha1.Obstacle{Reason: reason, Message: brief(fmt.Sprintf(format, args...))}
	}
	switch {
	case job.invalid != nil:
		block(events.ReasonInvalidJob, "the %s cannot be queued: %v", job.Kind, job.invalid)
	case s.local == nil:
		block(events.ReasonNoLocalQueue, "waiting for LocalQueue %q, which does not exist in this namespace", job.queue)
	case s.cluster == nil:
		block(v1alpha1.ReasonClusterQueueDoesNotExist, "waiting for ClusterQueue %q, which LocalQueue %q names and which does not exist",
			s.local.Spec.ClusterQueue, job.queue)
	case s.cluster.Spec.RunOn != job.runOn:
		block(events.ReasonRunsElsewhere, "ClusterQueue %q has runOn %s, but this %s was made to run on %s, which cannot be changed: delete it and create it again",
			s.cluster.Name, s.cluster.Spec.RunOn, job.Kind, place(job.runOn))
	case errPriority != nil:
		block(events.ReasonNoPriorityClass, "%v", errPriority)
	case errOwn != nil:
		block(events.ReasonNoPriority, "%v", errOwn)
	default:
		spec.ClusterQueue, spec.Cohort = s.cluster.Name, s.cluster.Spec.Cohort
		own := control.Sooner(job.choices.MaxRunTime, job.deadline)
		if limit := control.Sooner(own, control.DurationOr(s.cluster.Spec.MaxRunTime, 0)); limit > 0 {
			spec.MaxRunTime = &metav1.Duration{Duration: limit}
		}
	}
	return spec
}

func place(runOn v1alpha1.RunOn) string {
	if runOn == v1alpha1.RunOnHub {
		return "the hub"
	}
	return "a worker"
}

// brief bounds a message that may quote a user or an API server.
func brief(message string) string { return fmt.Sprintf("%.1000s", message) }

func referenceTo(job *digest) v1alpha1.JobReference {
	return v1alpha1.JobReference{APIVersion: job.APIVersion, Kind: job.Kind, Name: job.Name, UID: job.UID}
}

func newWorkload(job *digest) *v1alpha1.QueuedWorkload {
	return &v1alpha1.QueuedWorkload{ObjectMeta: metav1.ObjectMeta{
		Namespace: job.Namespace, Name: workload.Name(referenceTo(job)),
		Labels:          map[string]string{v1alpha1.NamespacePartitionLabel: strconv.Itoa(shard.NamespaceKey(job.Namespace).Partition())},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(job, job.GroupVersionKind())},
		Finalizers:      []string{v1alpha1.CopyFinalizer},
	}}
}

// setSpec also shows the Workload to its queue's owner, or to none.
func setSpec(w *v1alpha1.QueuedWorkload, spec v1alpha1.QueuedWorkloadSpec) {
	// Labels that are stored in full mean the same as blank ones, and are worth no write.
	for i, stored := range w.Spec.PodSets[:min(len(w.Spec.PodSets), len(spec.PodSets))] {
		if template := &spec.PodSets[i].Template; maps.Equal(workload.WithIdentity(template.Labels, spec.Job), stored.Template.Labels) {
			template.Labels = stored.Template.Labels
		}
	}
	workload.Respecify(w, spec)
	workloadcache.ShowToPool(w)
}
