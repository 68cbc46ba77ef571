package chaos

import (
	"fmt"
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// A story makes the changes of one Job. Each attempt is on the worker of its number.
type story struct{ namespace string }

func put(cluster, uid string, obj client.Object) change {
	obj.SetUID(types.UID(uid))
	return change{Cluster: cluster, Object: obj}
}

func gone(c change) change { c.Gone = true; return c }

func withConditions(job *batchv1.Job, conditions []batchv1.JobConditionType) *batchv1.Job {
	for _, kind := range conditions {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue})
	}
	return job
}

func (s story) job(conditions ...batchv1.JobConditionType) change {
	return put(hub, "job", withConditions(newJob(s.namespace, "job", 0), conditions))
}

func (s story) workload(attempt int, edits ...func(*v1alpha1.QueuedWorkloadStatus)) change {
	w := &v1alpha1.QueuedWorkload{ObjectMeta: named(s.namespace, "job")}
	w.Status.Attempt = int32(attempt)
	w.Status.Assignment = &v1alpha1.Assignment{
		Cluster: &v1alpha1.ClusterReference{Name: fmt.Sprint("worker-", attempt)}, Charged: true, CopyUID: types.UID(fmt.Sprint("copy-", attempt)),
	}
	for _, edit := range edits {
		edit(&w.Status)
	}
	return put(hub, "workload", w)
}

func unassigned(s *v1alpha1.QueuedWorkloadStatus) { s.Assignment = nil }
func evicted(s *v1alpha1.QueuedWorkloadStatus)    { s.Assignment.Eviction = &v1alpha1.Eviction{} }
func ended(s *v1alpha1.QueuedWorkloadStatus)      { s.Outcome = &v1alpha1.Outcome{} }

func (s story) copy(attempt int, conditions ...batchv1.JobConditionType) change {
	job := withConditions(newJob(s.namespace, "job", 0), conditions)
	job.Labels = map[string]string{
		v1alpha1.OriginLabel: "us", v1alpha1.JobUIDLabel: "job", v1alpha1.WorkloadUIDLabel: "workload", v1alpha1.AttemptLabel: fmt.Sprint(attempt),
	}
	return put(fmt.Sprint("worker-", attempt), fmt.Sprint("copy-", attempt), job)
}

func (s story) pods(n int) (changes []change) {
	for i := range n {
		changes = append(changes, put(hub, fmt.Sprint("pod-", i), newPod(s.namespace, "pod", 0)))
	}
	return changes
}

// started continues from a first attempt that runs.
func (s story) started(more ...change) []change {
	return append([]change{s.job(), s.workload(0, unassigned), s.workload(1), s.copy(1)}, more...)
}

func TestTheReplayFindsWhatIsBrokenAndNothingElse(t *testing.T) {
	waits, requeues, quota := story{tenants[0].namespace(0)}, story{tenants[1].namespace(0)}, tenants[0].quota
	lost := put(hub, "cluster", &v1alpha1.RemoteCluster{ObjectMeta: named("", "worker-1"), Status: v1alpha1.RemoteClusterStatus{
		Conditions: []metav1.Condition{{Type: v1alpha1.RemoteClusterActive, Status: metav1.ConditionFalse}},
	}})
	again := func(s story) []change { return []change{s.workload(1, unassigned), s.workload(2), s.copy(2)} }
	const complete = batchv1.JobComplete

	for name, test := range map[string]struct {
		changes []change
		broken  Promise
	}{
		"a Job runs and is cleaned up":       {changes: waits.started(waits.copy(1, complete), waits.job(complete), waits.workload(1, ended), gone(waits.copy(1, complete)))},
		"a Job is taken back and runs again": {changes: append(waits.started(waits.workload(1, evicted), gone(waits.copy(1))), again(waits)...)},
		"a lost worker's Job is requeued":    {changes: append(requeues.started(lost), again(requeues)...)},
		"a deleted Job's copy goes":          {changes: waits.started(gone(waits.job()), gone(waits.copy(1)))},
		"a quota is filled":                  {changes: waits.started(waits.pods(quota - 1)...)},

		"a quota is passed for an instant":      {append(waits.started(waits.pods(quota)...), gone(waits.pods(1)[0])), NeverOverLimit},
		"a copy runs on after its room is free": {append(waits.started(waits.workload(1, unassigned)), waits.pods(quota)...), NeverOverLimit},
		"a Job that should wait is requeued":    {append(waits.started(lost), again(waits)...), OneRun},
		"a healthy worker's Job is requeued":    {append(requeues.started(), again(requeues)...), OneRun},
		"a finished Job runs again":             {append(waits.started(waits.copy(1, complete), waits.workload(1, evicted), gone(waits.copy(1))), again(waits)...), OneRun},
		"a wanted copy is deleted":              {waits.started(gone(waits.copy(1))), OnlyOurGarbage},
		"a copy goes before its end is known":   {waits.started(waits.copy(1, complete), gone(waits.copy(1, complete))), OnlyOurGarbage},
		"someone else's Job is deleted":         {[]change{gone(put("worker-1", "theirs", newBystander("local", nil)))}, OnlyOurGarbage},
		"a Job fails although its run did not":  {waits.started(waits.copy(1, complete), waits.job(batchv1.JobFailed)), Recovery},
	} {
		t.Run(name, func(t *testing.T) {
			changes, report := slices.Clone(test.changes), newReport()
			for i := range changes {
				changes[i].Version = int64(i + 1)
			}
			judgeChanges(changes, "us", report)
			for _, promise := range []Promise{NeverOverLimit, OneRun, OnlyOurGarbage, Recovery} {
				if err := report.Broken(promise); (err != nil) != (promise == test.broken) {
					t.Errorf("%s: got %v", promise, err)
				}
			}
		})
	}
}

func TestARunWithNothingToJudgeFails(t *testing.T) {
	report := newReport()
	if judgeChanges(nil, "us", report); report.Err() == nil {
		t.Error("it passed")
	}
}
