package explain

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/jobkind/batchjob"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// queued is a Job that waits in an active queue, and of which nothing has been said.
type queued struct {
	jobFacts
	batch  *batchv1.Job
	status *v1alpha1.QueuedWorkloadStatus
}

func newQueued() *queued {
	q := &queued{batch: &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.QueueLabel: "main"}},
		Spec:       batchv1.JobSpec{ManagedBy: new(v1alpha1.Dispatcher)},
	}}
	q.jobFacts = jobFacts{
		job: batchjob.Kind.Wrap(q.batch), workload: waitingWorkload("x", 0, 0), workloadKnown: true, localQueueKnown: true,
		localQueue: &v1alpha1.LocalQueue{Status: v1alpha1.LocalQueueStatus{Conditions: conditions("Active", "True", "Ready")}},
	}
	q.status = &q.workload.Status
	return q
}

func waitingWorkload(name string, priority int32, age time.Duration) *v1alpha1.QueuedWorkload {
	return &v1alpha1.QueuedWorkload{Spec: v1alpha1.QueuedWorkloadSpec{
		Job: v1alpha1.JobReference{Name: name}, LocalQueue: "main", ClusterQueue: "pool", Priority: priority, Created: metav1.NewTime(now.Add(-age)),
	}}
}

func (q *queued) assign() *v1alpha1.Assignment {
	q.status.Attempt, q.status.Assignment = 1, &v1alpha1.Assignment{Time: metav1.NewTime(now), Cluster: &v1alpha1.ClusterReference{Name: "w"}, Charged: true}
	return q.status.Assignment
}

func (q *queued) hold() *v1alpha1.Hold {
	q.status.Hold = &v1alpha1.Hold{Cluster: &v1alpha1.ClusterReference{Name: "w"}}
	return q.status.Hold
}

func (q *queued) decline(cause v1alpha1.RefusalCause) {
	q.status.Reason, q.status.Refusals = v1alpha1.ReasonDeclined, append(q.status.Refusals, v1alpha1.Refusal{Cause: cause, Message: "about " + string(cause)})
}

func (q *queued) fail() {
	q.batch.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue, Reason: "BackoffLimitExceeded", Message: "too often"}}
}

func TestJob(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*queued)
		want want
	}{
		"no reason is given yet":               {func(*queued) {}, want{Waiting, "Queued", `in ClusterQueue "pool"`}},
		"the Workload says why, with no Event": {func(q *queued) { q.status.Reason = "NoWorker" }, want{Waiting, "NoWorker", "holds it back"}},
		"its Event adds the figures": {
			func(q *queued) { q.status.Reason, q.history = "WaitingForRoom", told("NoWorker", "WaitingForRoom") }, want{Waiting, "WaitingForRoom", "about WaitingForRoom (as of 5m ago)"}},
		"an Event from before the last attempt is stale": {
			func(q *queued) { q.history = told("WaitingForRoom", "TakenBack") }, want{Waiting, "Queued", "has not said"}},
		"so is one about a queue that is active again": {
			func(q *queued) {
				q.status.Reason, q.history = "WaitingForRoom", told("WaitingForRoom", "QueueInactive")
			}, want{Waiting, "WaitingForRoom", "Wait for other Jobs"}},
		"another controller's Event is not the fleet's word": {
			func(q *queued) { q.history = history{{From: "other", Reason: "NoWorker"}} }, want{Waiting, "Queued", "has not said"}},
		"a stopped queue needs no Event": {
			func(q *queued) { q.localQueue.Status.Conditions = conditions("Active", "False", "Stopped") }, want{Waiting, "QueueInactive", "stopPolicy"}},
		"an obstacle": {
			func(q *queued) { q.workload.Spec.Obstacle = &v1alpha1.Obstacle{Reason: "QueueRunsElsewhere"} }, want{Waiting, "QueueRunsElsewhere", "create it again"}},
		"a full quota": {
			func(q *queued) {
				q.status.QuotaWait, q.history = &v1alpha1.QuotaWait{Message: "0 of 2 free"}, told("WaitingForRoom")
			},
			want{Waiting, "WaitingForQuota", "0 of 2 free"}},
		"a quota that has room again": {
			func(q *queued) {
				q.status.QuotaWait = &v1alpha1.QuotaWait{Message: "full", RoomSince: &metav1.Time{Time: now}}
			}, want{Waiting, "Queued", "pool"}},
		"a backoff, with its cause": {
			func(q *queued) {
				q.status.NotBefore, q.history = &metav1.Time{Time: now.Add(20 * time.Second)}, told("Rejected")
			},
			want{Waiting, "Backoff", "in 20s: about Rejected"}},
		"an unknown priority": {
			func(q *queued) { q.workload.Spec.Obstacle = &v1alpha1.Obstacle{Reason: "PriorityNotAvailable"} }, want{Waiting, "PriorityNotAvailable", "keeps the Job's age"}},
		"nodes are asked for": {func(q *queued) { q.hold() }, want{Waiting, "WaitingForRoom", `has asked for room to be held for it on worker "w"`}},
		"nodes are held": {
			func(q *queued) {
				q.hold().Plan = &v1alpha1.HoldPlan{WaitsFor: []types.UID{"a", "b"}, Until: &metav1.Time{Time: now.Add(time.Hour)}}
			},
			want{Waiting, "WaitingForRoom", "waits for 2 Jobs to end, in 60m at the latest"}},
		"others are evicted for it": {
			func(q *queued) { q.status.Hold = &v1alpha1.Hold{Preempting: true} }, want{Waiting, "WaitingForRoom", "in its queue, by evicting other Jobs"}},
		"a worker is full": {
			func(q *queued) { q.decline(v1alpha1.RefusedNoRoom) }, want{Waiting, "Declined", "Wait for other Jobs"}},
		"another lacks something": {
			func(q *queued) { q.decline(v1alpha1.RefusedLacking); q.decline(v1alpha1.RefusedNoRoom) }, want{Waiting, "Declined", "about Lacking"}},
		"a pod has lost its node": {
			func(q *queued) { a := q.assign(); a.Started, a.Problem, q.status.Reason = true, "no node", "Displaced" }, want{Waiting, "Displaced", "no node"}},
		"reclaimed":   {func(q *queued) { q.assign().Eviction = &v1alpha1.Eviction{Reason: "Reclaimed"} }, want{Stopping, "Reclaimed", "within its quota"}},
		"out of time": {func(q *queued) { q.assign().Eviction = &v1alpha1.Eviction{Reason: "DeadlineExceeded"} }, want{Stopping, "DeadlineExceeded", "It fails once"}},
		"failed for that": {
			func(q *queued) {
				q.status.Outcome = &v1alpha1.Outcome{Result: "Failed", Reason: "DeadlineExceeded", Message: "2h"}
			}, want{Failed, "DeadlineExceeded", "allows one. While its pods"}},
		"a backoff that is over": {func(q *queued) { q.status.NotBefore = &metav1.Time{Time: now} }, want{Waiting, "Queued", "pool"}},
		"suspended":              {func(q *queued) { q.workload.Spec.Suspended = true }, want{Suspended, "", "spec.suspend"}},

		"being charged":       {func(q *queued) { q.assign().Charged = false }, want{Waiting, "WaitingForQuota", "has room in its queue"}},
		"starting":            {func(q *queued) { q.assign() }, want{Starting, "", `given to worker "w"`}},
		"starting on the hub": {func(q *queued) { q.assign().Cluster = nil }, want{Starting, "", "sf explain namespace/team"}},
		"running":             {func(q *queued) { q.assign().Started = true }, want{Running, "", "`sf logs job/x -n team`"}},
		"the worker lacks something": {
			func(q *queued) { q.assign().Problem, q.status.Reason = "about MissingReference", "MissingReference" }, want{Starting, "MissingReference", "Create what is missing"}},
		"the worker is lost, and the Event has expired": {
			func(q *queued) { a := q.assign(); a.Started, a.Problem = true, "lost" }, want{Running, "", "sf explain cluster/w"}},
		"preempted": {
			func(q *queued) { q.assign().Eviction = &v1alpha1.Eviction{Reason: "Preempted", Message: "for y"} }, want{Stopping, "Preempted", "for y"}},
		"deleted while its worker is lost": {
			func(q *queued) { q.job, q.deleted, q.assign().Problem = nil, true, "lost" }, want{Stopping, "Deleted", "pods have gone: lost"}},

		"failed by itself": {
			func(q *queued) { q.fail(); q.status.Outcome = &v1alpha1.Outcome{Result: "Failed"} }, want{Failed, "BackoffLimitExceeded", "too often"}},
		"failed by the fleet": {
			func(q *queued) {
				q.status.Outcome = &v1alpha1.Outcome{Result: "Failed", Reason: "CopyLost", Message: "gone"}
			}, want{Failed, "CopyLost", "whether its work was done"}},
		"succeeded": {func(q *queued) { q.status.Outcome = &v1alpha1.Outcome{Result: "Succeeded"} }, want{Succeeded, "", "sf logs"}},

		"no label":             {func(q *queued) { q.workload, q.batch.Labels = nil, nil }, want{Unmanaged, "NotQueued", "no label"}},
		"another controller's": {func(q *queued) { q.workload, q.batch.Spec.ManagedBy = nil, new("example.com/x") }, want{Unmanaged, "NotQueued", "example.com/x"}},
		"missed by the webhook": {
			func(q *queued) { q.workload, q.batch.Spec.ManagedBy = nil, nil }, want{Unmanaged, "NotQueued", "webhook"}},
		"a namespace with no LocalQueue is not watched": {
			func(q *queued) { q.workload, q.localQueue = nil, nil }, want{Waiting, "LocalQueueDoesNotExist", `"main"`}},
		"not seen yet": {func(q *queued) { q.workload = nil }, want{Waiting, "NotSeen", "sf status"}},
		"only the Job may be read": {
			func(q *queued) { q.jobFacts = jobFacts{job: q.job} }, want{Unknown, "WorkloadUnread", "role view"}},
		"only the Job may be read, and it has ended": {
			func(q *queued) { q.fail(); q.jobFacts = jobFacts{job: q.job} }, want{Failed, "BackoffLimitExceeded", "too often"}},
		"not even the Job may be read": {func(q *queued) { q.jobFacts = jobFacts{} }, want{Unknown, "Forbidden", "may not read"}},
	} {
		t.Run(name, func(t *testing.T) {
			q := newQueued()
			test.edit(q)
			test.want.check(t, q.explain(asking(inspect.JobKinds()[0])))
		})
	}
}

func TestAWaitingJobIsToldItsPlaceAndItsNeeds(t *testing.T) {
	q := newQueued()
	q.workload.Spec.PodSets = []v1alpha1.PodSet{{Name: "main", Count: 2, Requests: corev1.ResourceList{"cpu": resource.MustParse("3")}}}
	q.forecast = &v1alpha1.QueueForecast{Forecast: v1alpha1.Forecast{
		Waiting: 3, Line: []string{"a", workload.Ticket(q.workload), "b"}, Unknown: v1alpha1.ForecastTooFar,
	}}
	text := q.explain(asking(inspect.JobKinds()[0])).Text()
	for _, want := range []string{"2 of 3 waiting Jobs", "not known: its turn is further off", "2 pods, each with cpu 3; cpu 6 in all", "Created"} {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}
