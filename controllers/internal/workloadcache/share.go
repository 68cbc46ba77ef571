package workloadcache

import (
	"unique"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/intern"
)

// The Jobs of a backlog are mostly alike, and these parts are most of a Workload's size. All three caches share them.
var (
	podSets    = intern.New[[]v1alpha1.PodSet]()
	flavors    = intern.New[[]v1alpha1.PodSetAssignment]()
	labelSets  = intern.New[map[string]string]()
	finalizers = intern.New[[]string]()
)

func trim(w *v1alpha1.QueuedWorkload) *v1alpha1.QueuedWorkload {
	w.ManagedFields, w.Labels, w.Finalizers = nil, labelSets.Of(w.Labels), finalizers.Of(w.Finalizers)
	w.Spec.PodSets = podSets.Of(w.Spec.PodSets)
	if a := w.Status.Assignment; a != nil {
		a.PodSets = flavors.Of(a.PodSets)
	}
	job := &w.Spec.Job
	for _, common := range []*string{
		&w.APIVersion, &w.Kind, &w.Namespace, &job.APIVersion, &job.Kind, &w.Spec.LocalQueue, &w.Spec.ClusterQueue, &w.Spec.Cohort, &w.Spec.SpecHash,
	} {
		*common = unique.Make(*common).Value()
	}
	for i := range w.OwnerReferences {
		if owner := &w.OwnerReferences[i]; *job == (v1alpha1.JobReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID}) {
			// The text is the same, and is now kept once.
			owner.APIVersion, owner.Kind, owner.Name, owner.UID = job.APIVersion, job.Kind, job.Name, job.UID
		}
	}
	return w
}

// trimForPool keeps little of a Workload that has ended, which its pool's owner neither reads nor writes.
func trimForPool(w *v1alpha1.QueuedWorkload) *v1alpha1.QueuedWorkload {
	if w.Status.Outcome == nil {
		return trim(w)
	}
	ended := &v1alpha1.QueuedWorkload{}
	ended.Namespace, ended.Name, ended.UID, ended.ResourceVersion = w.Namespace, w.Name, w.UID, w.ResourceVersion
	ended.Spec.ClusterQueue, ended.Spec.Cohort, ended.Status.Outcome = w.Spec.ClusterQueue, w.Spec.Cohort, w.Status.Outcome
	return ended
}
