package join

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func TestWhichCopiesALeaveKeeps(t *testing.T) {
	job := func(generation int64, suspended bool, conditions ...batchv1.JobCondition) *batchv1.Job {
		return &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Generation: generation, Labels: map[string]string{v1alpha1.RemoteClusterUIDLabel: "uid"}},
			Spec:       batchv1.JobSpec{Suspend: &suspended}, Status: batchv1.JobStatus{Conditions: conditions},
		}
	}
	finished := job(2, false, batchv1.JobCondition{Type: batchv1.JobComplete, Status: corev1.ConditionTrue})
	waited := &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{UID: "uid"}}
	orphaned := waited.DeepCopy()
	orphaned.Spec.DeletionPolicy = v1alpha1.DeletionOrphan

	for name, c := range map[string]struct {
		job     *batchv1.Job
		cluster *v1alpha1.RemoteCluster
		keep    bool
	}{
		"one that never started goes":        {job(1, true), waited, false},
		"one that finished goes":             {finished, waited, false},
		"one that runs stays":                {job(2, false), waited, true},
		"one that someone paused stays":      {job(3, true), waited, true},
		"an orphan stays":                    {finished, orphaned, true},
		"one of an earlier membership stays": {finished, &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{UID: "later"}}, true},
		"one under an unknown policy stays":  {finished, nil, true},
	} {
		if reason := reasonToKeep(c.job, c.cluster); (reason != "") != c.keep {
			t.Errorf("%s: the reason to keep it is %q", name, reason)
		}
	}
}

func TestWhichCopiesKeepADependency(t *testing.T) {
	child := metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: "JobSet"}}}
	failed := batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue}}}
	for name, c := range map[string]struct {
		labelled client.Object
		want     bool
	}{
		"a Job that runs":         {&batchv1.Job{}, true},
		"a finished Job":          {&batchv1.Job{Status: failed}, false},
		"a child Job":             {&batchv1.Job{ObjectMeta: child}, false},
		"another kind":            {&metav1.PartialObjectMetadata{}, true},
		"a child of another kind": {&metav1.PartialObjectMetadata{ObjectMeta: child}, false},
	} {
		if mayUse(c.labelled) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}
