package attempt

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

const (
	succeeded = v1alpha1.ResultSucceeded
	failed    = v1alpha1.ResultFailed
)

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) *metav1.Time { return new(metav1.NewTime(now.Add(-d))) }

type edit = func(*State)

// running returns the state of a Job that has run well for a day, with edits applied.
func running(edits ...edit) State {
	s := State{
		Workload: &v1alpha1.QueuedWorkload{Status: v1alpha1.QueuedWorkloadStatus{Attempt: 1, Assignment: &v1alpha1.Assignment{
			Time: *ago(24 * time.Hour), Cluster: &v1alpha1.ClusterReference{Name: "worker", UID: "remote"}, Charged: true,
			CopyUID: "copy", ClusterID: "cluster", Dispatched: ago(24 * time.Hour), Started: true,
		}}},
		Job:    &Job{},
		Copy:   &Copy{UID: "copy", Claim: Current},
		Worker: Worker{UID: "remote", ClusterID: "cluster", Protected: true},
		Policy: PolicyOf(&v1alpha1.ClusterQueueSpec{}, &v1alpha1.QueuedWorkloadSpec{}, time.Second),
		Now:    now,
	}
	for _, apply := range edits {
		apply(&s)
	}
	return s
}

func unrecorded(s *State) {
	a := s.assignment()
	a.Time, a.CopyUID, a.ClusterID, a.Dispatched, a.Started = *ago(0), "", "", nil, false
}

func noCopy(s *State)      { s.Copy = nil }
func noJob(s *State)       { s.Job = nil }
func untouched(s *State)   { s.Copy.Untouched = true }
func suspended(s *State)   { s.Job.Suspended = true }
func deleted(s *State)     { s.Workload.DeletionTimestamp = ago(0) }
func requeueLost(s *State) { s.Policy.RequeueLost = true }

func evicted(reason string) edit {
	return func(s *State) { s.assignment().Eviction = &v1alpha1.Eviction{Reason: reason} }
}

func starting(age time.Duration) edit {
	return func(s *State) { s.assignment().Started, s.assignment().Dispatched = false, ago(age) }
}

func lost(d time.Duration) edit {
	return func(s *State) { s.Copy, s.Worker.LostSince = nil, ago(d).Time }
}

func unsaved(s *State)  { s.Copy.Unsaved = true }
func disabled(s *State) { s.Disabled = true }

func pods(left Pods) edit { return func(s *State) { s.Pods = left } }

// over has the copy finish, and the hub's Job show that.
func over(result v1alpha1.Result, left Pods) edit {
	return func(s *State) {
		s.Job.Progress, s.Copy.Progress, s.Pods = Progress{result, true}, Progress{result, true}, left
		s.Job.Ended = now
	}
}

// needing is for a Job that was admitted with three pods.
func needing(toRun, present int32) edit {
	return func(s *State) {
		s.Workload.Spec.PodSets = []v1alpha1.PodSet{{Name: "main", Count: 3}}
		if s.Copy != nil {
			s.Copy.Needs = map[string]jobkind.Need{"main": {Count: 3, ToRun: toRun, Present: &present}}
		}
	}
}

// limited is for a Job whose run time is up after so long, or has been.
func limited(left time.Duration) edit {
	return func(s *State) {
		s.Workload.Spec.MaxRunTime = &metav1.Duration{Duration: now.Sub(s.assignment().Time.Time) + left - time.Second}
	}
}

func overran(s *State) {
	limited(0)(s)
	evicted(v1alpha1.ReasonDeadlineExceeded)(s)
}

func stopped(s *State) { s.Copy.Suspended, s.Copy.Stopped = true, true }

func told(s *State) { s.assignment().Problem = Decide(*s).Message }

func leaving(policy v1alpha1.DeletionPolicy) edit {
	return func(s *State) { s.Worker.Leaving = policy }
}

func ended(result v1alpha1.Result, age time.Duration) edit {
	return func(s *State) {
		s.Job.Progress, s.Copy.Progress = Progress{result, true}, Progress{result, true}
		s.Workload.Status.Outcome = &v1alpha1.Outcome{Result: result, Time: *ago(age)}
	}
}

func TestDecide(t *testing.T) {
	preempted := evicted("Preempted")
	failedStarts := func(n int32) edit { return func(s *State) { s.Workload.Status.FailedStarts = n } }
	decided := func(result v1alpha1.Result) edit { return func(s *State) { s.Job.Result = result } }
	for name, c := range map[string]struct {
		state State
		want  Step
	}{
		"nothing starts uncharged":       {running(unrecorded, noCopy, func(s *State) { s.assignment().Charged = false }), Step{Action: Wait}},
		"a copy waits for the finalizer": {running(unrecorded, noCopy, func(s *State) { s.Worker.Protected = false }), Step{Action: Wait, After: poll}},
		"a cordoned worker gets no copy": {running(unrecorded, noCopy, func(s *State) { s.Worker.Cordoned = true }), Step{Action: Release}},
		"and keeps those it has":         {running(func(s *State) { s.Worker.Cordoned = true }), Step{Action: Wait}},
		"until it is drained":            {running(func(s *State) { s.Worker.Draining = true }), Step{Action: Evict, Reason: v1alpha1.ReasonWorkerDrained}},
		"which costs no attempt":         {running(noCopy, evicted(v1alpha1.ReasonWorkerDrained)), Step{Action: Release, Reason: v1alpha1.ReasonWorkerDrained}},
		"a run time is waited for":       {running(limited(time.Hour)), Step{Action: Wait, After: time.Hour}},
		"and enforced":                   {running(limited(0)), Step{Action: Evict, Reason: v1alpha1.ReasonDeadlineExceeded}},
		"by the Job's own controller first": {running(limited(0), func(s *State) { s.Job.Deadline = s.Workload.Spec.MaxRunTime.Duration }),
			Step{Action: Wait, After: 30 * time.Second}},
		"unless that deadline is raised": {running(limited(0), func(s *State) { s.Job.Deadline = 48 * time.Hour }),
			Step{Action: Evict, Reason: v1alpha1.ReasonDeadlineExceeded}},
		"but not before a start":          {running(limited(0), untouched), Step{Action: Evict, Reason: reasonLate}},
		"nor after an end":                {running(limited(0), over(succeeded, PodsGone)), Step{Action: Finish, Result: succeeded}},
		"an overrun's pods stop first":    {running(overran, pods(PodsStaying)), Step{Action: StopPods, After: stoppingPoll}},
		"then its copy":                   {running(overran), Step{Action: Suspend}},
		"even if pods keep coming":        {running(overran, limited(-logsGrace), pods(PodsStaying)), Step{Action: Suspend}},
		"and then it fails":               {running(overran, stopped), Step{Action: Finish, Result: failed, Reason: v1alpha1.ReasonDeadlineExceeded}},
		"as it does without a copy":       {running(overran, noCopy), Step{Action: Finish, Result: failed, Reason: v1alpha1.ReasonDeadlineExceeded}},
		"its copy is kept":                {running(overran, ended(failed, time.Hour), stopped, func(s *State) { s.Copy.Progress = Progress{} }), Step{Action: Wait, After: 23 * time.Hour}},
		"unless someone resumes it":       {running(overran, ended(failed, time.Hour), func(s *State) { s.Copy.Progress = Progress{} }), Step{Action: TakeBack}},
		"a charged Job is copied":         {running(unrecorded, noCopy), Step{Action: Create}},
		"an edited Job is not":            {running(unrecorded, noCopy, func(s *State) { s.Job.Edited = true }), Step{Action: Release}},
		"a copy is recorded first":        {running(unrecorded, untouched), Step{Action: Record}},
		"and then started":                {running(untouched), Step{Action: Start}},
		"a namesake is a rejection":       {running(unrecorded, func(s *State) { s.Copy.Claim = Foreign }), Step{Action: Retry, Reason: v1alpha1.ReasonRejected, After: time.Second}},
		"a leftover is not adopted":       {running(unrecorded, untouched, func(s *State) { s.Copy.Claim = Leftover }), Step{Action: Wait, After: poll}},
		"a new RemoteCluster is not ours": {running(unrecorded, noCopy, func(s *State) { s.Worker.UID = "new" }), Step{Action: Release}},

		"ready pods end the timeout":           {running(starting(time.Hour), func(s *State) { s.Copy.Ready = true }), Step{Action: MarkStarted}},
		"a burst puts the first diagnosis off": {running(starting(10*time.Second), func(s *State) { s.Policy.Busy = true }), Step{Action: Wait, After: 20 * time.Second}},
		"but not for ever":                     {running(starting(time.Minute), func(s *State) { s.Policy.Busy = true }), Step{Action: Diagnose, After: time.Minute}},
		"a slow start is diagnosed":            {running(starting(time.Minute)), Step{Action: Diagnose, After: time.Minute}},
		"a late start is evicted":              {running(starting(30 * time.Minute)), Step{Action: Evict, Reason: v1alpha1.ReasonStartTimeout}},
		"the backoff doubles":                  {running(noCopy, evicted(v1alpha1.ReasonStartTimeout), failedStarts(3)), Step{Action: Retry, Reason: v1alpha1.ReasonStartTimeout, After: 8 * time.Second}},
		"the last attempt fails the Job":       {running(noCopy, evicted(v1alpha1.ReasonStartTimeout), failedStarts(4)), Step{Action: Finish, Result: failed, Reason: v1alpha1.ReasonAttemptsExhausted}},
		"preemption is no failed start":        {running(noCopy, preempted, failedStarts(4)), Step{Action: Release, Reason: "Preempted"}},

		"an evicted copy is not started":    {running(untouched, preempted), Step{Action: TakeBack}},
		"a suspension is made final first":  {running(suspended), Step{Action: Evict, Reason: reasonSuspended}},
		"a deleted copy's status is unread": {running(preempted, func(s *State) { s.Copy.Deleting, s.Copy.Result, s.Job.Behind = true, failed, true }), Step{Action: Wait}},
		"a decided copy is not taken back":  {running(preempted, deleted, func(s *State) { s.Copy.Result = succeeded }), Step{Action: Wait}},
		"a deleted Job's copy is":           {running(noJob), Step{Action: TakeBack}},
		"a deleted Job is not requeued":     {running(noJob, noCopy), Step{Action: Finish, Result: failed, Reason: reasonJobDeleted}},

		"a vanished copy fails the Job":         {running(noCopy), Step{Action: Finish, Result: failed, Reason: v1alpha1.ReasonCopyLost}},
		"so does another of its name":           {running(untouched, func(s *State) { s.Copy.UID = "late" }), Step{Action: Finish, Result: failed, Reason: v1alpha1.ReasonCopyLost}},
		"unless the user chose Requeue":         {running(noCopy, requeueLost), Step{Action: Retry, Reason: v1alpha1.ReasonCopyLost, After: time.Second}},
		"another cluster proves no taking back": {running(noCopy, preempted, func(s *State) { s.Worker.ClusterID = "other" }), Step{Action: Finish, Result: failed, Reason: v1alpha1.ReasonCopyLost}},

		"a loss is announced":                  {running(lost(time.Minute)), Step{Action: Tell, Reason: v1alpha1.ReasonWorkerLost}},
		"Wait outlasts eviction and deletion":  {running(preempted, deleted, lost(100*time.Hour), told), Step{Action: Wait}},
		"Requeue counts from the loss":         {running(requeueLost, lost(time.Minute), told), Step{Action: Wait, After: 14 * time.Minute}},
		"Requeue gives the copy up":            {running(requeueLost, lost(15*time.Minute)), Step{Action: Release, Reason: v1alpha1.ReasonWorkerLost}},
		"but never after SuccessCriteriaMet":   {running(requeueLost, lost(time.Hour), decided(succeeded)), Step{Action: Finish, Result: succeeded, Reason: v1alpha1.ReasonWorkerLost}},
		"or FailureTarget":                     {running(requeueLost, lost(time.Hour), decided(failed)), Step{Action: Finish, Result: failed, Reason: v1alpha1.ReasonWorkerLost}},
		"what never started need not wait":     {running(unrecorded, lost(time.Second)), Step{Action: Release}},
		"a leaving worker finishes its Jobs":   {running(leaving(v1alpha1.DeletionWait)), Step{Action: Wait}},
		"or evicts them":                       {running(leaving(v1alpha1.DeletionEvict)), Step{Action: Evict, Reason: v1alpha1.ReasonWorkerRemoved}},
		"or orphans them, even under Requeue":  {running(noCopy, requeueLost, leaving(v1alpha1.DeletionOrphan)), Step{Action: Finish, Result: failed, Reason: v1alpha1.ReasonOrphaned}},
		"an end is shown before it is counted": {running(func(s *State) { s.Copy.Progress, s.Job.Behind = Progress{failed, true}, true }), Step{Action: Report}},

		"progress is saved before a copy is taken back": {running(preempted, unsaved), Step{Action: SaveProgress}},
		"but not for a deleted Job":                     {running(deleted, unsaved), Step{Action: TakeBack}},
		"an edit reaches the copy":                      {running(func(s *State) { s.Job.Edited, s.Copy.Outdated = true, true }), Step{Action: Revise}},
		"another hash alone changes nothing":            {running(func(s *State) { s.Job.Edited = true }), Step{Action: Wait}},
		"an edit that cannot reach it is told":          {running(func(s *State) { s.Copy.Unapplied = "no" }), Step{Action: Tell, Reason: events.ReasonEditNotApplied}},
		"a suspended copy is resumed":                   {running(func(s *State) { s.Copy.Suspended = true }), Step{Action: Resume}},
		"one that stays so times out":                   {running(starting(time.Hour), func(s *State) { s.Copy.Suspended, s.Copy.Ready = true, true }), Step{Action: Evict, Reason: v1alpha1.ReasonStartTimeout}},
		"finished pods free their room":                 {running(needing(1, 1)), Step{Action: Hold, Counts: workload.Counts{"main": 1}}},
		"terminating pods do not":                       {running(needing(1, 3)), Step{Action: Wait}},
		"a copy that stays too large is evicted":        {running(needing(4, 4)), Step{Action: Evict, Reason: v1alpha1.ReasonRejected}},

		"an end waits to see the pods":           {running(over(failed, PodsUnread)), Step{Action: FindPods}},
		"a failure stops them":                   {running(over(failed, PodsStaying)), Step{Action: StopPods, After: stoppingPoll}},
		"and waits for them":                     {running(over(failed, PodsStopping)), Step{Action: Wait, After: stoppingPoll}},
		"then it frees the room":                 {running(over(failed, PodsGone)), Step{Action: Finish, Result: failed}},
		"a success gives its operator time":      {running(over(succeeded, PodsStaying)), Step{Action: Wait, After: stoppingPoll}},
		"and then lets them run":                 {running(over(succeeded, PodsStaying), func(s *State) { s.Job.Ended = ago(time.Minute).Time }), Step{Action: Tell, Reason: events.ReasonPodsRemain}},
		"unless it is preempted":                 {running(over(succeeded, PodsStaying), preempted), Step{Action: StopPods, After: stoppingPoll}},
		"pods that cannot be seen hold the room": {running(over(failed, PodsHidden)), Step{Action: Tell, Reason: events.ReasonPodsRemain}},
		"and go with the copy":                   {running(over(failed, PodsHidden), preempted), Step{Action: TakeBack}},
		"at the latest after the start timeout":  {running(over(failed, PodsHidden), func(s *State) { s.Job.Ended = ago(time.Hour).Time }), Step{Action: TakeBack}},
		"stuck pods are told of":                 {running(over(failed, PodsStuck)), Step{Action: Tell, Reason: events.ReasonPodsRemain}},
		"freed room is not taken again": {running(needing(2, 1), func(s *State) {
			s.assignment().PodSets = []v1alpha1.PodSetAssignment{{Name: "main", Count: new(int32(1))}}
		}), Step{Action: Evict, Reason: v1alpha1.ReasonRejected}},
		"orphaned pods hold the room":          {running(noCopy, pods(PodsStaying)), Step{Action: Tell, Reason: events.ReasonPodsRemain}},
		"and keep the next attempt waiting":    {running(noCopy, pods(PodsStopping), preempted), Step{Action: Wait, After: stoppingPoll}},
		"a forged end frees nothing that runs": {running(func(s *State) { s.Job.Progress = Progress{failed, true} }), Step{Action: TakeBack}},

		"a disabled kind is not copied":        {running(unrecorded, noCopy, disabled), Step{Action: Decline, Reason: v1alpha1.ReasonDeclined, After: 6 * time.Second}},
		"nor taken back, as it may have ended": {running(noCopy, disabled, needing(3, 3), preempted, pods(PodsStaying)), Step{Action: Tell, Reason: events.ReasonKindDisabled}},
		"it frees its room without pods":       {running(noCopy, disabled, needing(3, 3)), Step{Action: Hold, Counts: workload.Counts{"main": 0}}},
		"its copy goes with its Job":           {running(disabled, noJob, deleted), Step{Action: TakeBack}},

		"an outcome reaches the hub's Job":  {running(ended(failed, 0), func(s *State) { s.Job.Progress = Progress{} }), Step{Action: Conclude}},
		"a success is kept":                 {running(ended(succeeded, time.Hour)), Step{Action: Wait, After: 23 * time.Hour}},
		"for a day":                         {running(ended(succeeded, 24*time.Hour)), Step{Action: Delete}},
		"or until the worker has too many":  {running(ended(succeeded, time.Hour), func(s *State) { s.Policy.KeepAfter = ago(time.Hour).Time }), Step{Action: Delete}},
		"a failure is kept":                 {running(ended(failed, time.Hour)), Step{Action: Wait, After: 23 * time.Hour}},
		"but not past its Job":              {running(ended(failed, time.Hour), noJob), Step{Action: Delete}},
		"a forged end stops the copy":       {running(ended(failed, 0), func(s *State) { s.Copy.Progress = Progress{} }), Step{Action: TakeBack}},
		"a lost worker holds no ended Job":  {running(ended(succeeded, 24*time.Hour), lost(time.Second)), Step{Action: Release}},
		"a namesake is not the copy to end": {running(ended(succeeded, 0), func(s *State) { s.Copy.UID = "other" }), Step{Action: Release}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, Decide(c.state), cmpopts.IgnoreFields(Step{}, "Message")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAJobsOwnChoiceComesFirst(t *testing.T) {
	queue := &v1alpha1.ClusterQueueSpec{LostWorker: v1alpha1.LostWorker{Policy: v1alpha1.LostWorkerRequeue, Timeout: &metav1.Duration{Duration: time.Minute}}}
	for policy, want := range map[v1alpha1.LostWorkerPolicy]bool{"": true, v1alpha1.LostWorkerWait: false} {
		got := PolicyOf(queue, &v1alpha1.QueuedWorkloadSpec{LostWorker: &v1alpha1.LostWorker{Policy: policy}}, 0)
		if got.RequeueLost != want || got.LostTimeout != time.Minute {
			t.Errorf("with %q, got %+v", policy, got)
		}
	}
}

func TestWhatAWorkerLacksFailsNoJob(t *testing.T) {
	s := running(unrecorded, noCopy, func(s *State) { s.Workload.Status.FailedStarts, s.Workload.Spec.Created = 4, *ago(0) })
	expect := func(when string, got Step, action Action, after time.Duration) {
		t.Helper()
		if got.Action != action || got.After != after {
			t.Errorf("%s: got %+v, want %s after %s", when, got, action, after)
		}
	}
	expect("a new fault", Stalled(s, "no answer"), Wait, poll)
	expect("a first lack", Declined(s, "no namespace"), Decline, time.Second)
	s.Now = now.Add(time.Hour)
	expect("a lasting fault", Stalled(s, "no answer"), Decline, 6*time.Second)
	expect("a decline of a recorded copy", Decide(running(noCopy, evicted(v1alpha1.ReasonDeclined))), Decline, 6*time.Second)
	expect("a lack of room", NoRoom(s, "needs a node"), Decline, noRoomRest)
}

func TestPodsThatFindNoNode(t *testing.T) {
	const timeout = v1alpha1.DefaultStartTimeout
	pending := func(d time.Duration) edit {
		return func(s *State) { s.Unscheduled = Unscheduled{Why: "Insufficient", Since: ago(d).Time} }
	}
	partial := func(s *State) { s.Unscheduled.HoldsDevices = true }
	autoscaling := func(s *State) { s.Worker.Autoscaling = true }
	unwatched := func(s *State) {
		s.PodsUnwatched, s.assignment().Problem = true, `worker "w" reports FailedScheduling for Pod p: Insufficient`
	}
	sentBack := Step{Action: Evict, Reason: v1alpha1.ReasonDeclined}
	for name, c := range map[string]struct {
		state State
		want  Step
	}{
		"the scheduler may try again":           {running(starting(time.Minute), pending(time.Second)), Step{Action: Diagnose, After: 4 * time.Second}},
		"but not for long":                      {running(starting(time.Minute), pending(5*time.Second)), sentBack},
		"a partial gang goes sooner":            {running(starting(2*time.Second), pending(2*time.Second), partial), sentBack},
		"an autoscaler gets the start timeout":  {running(starting(time.Minute), pending(time.Minute), partial, autoscaling), Step{Action: Diagnose, After: time.Minute}},
		"whose end costs no attempt":            {running(starting(timeout), pending(timeout), autoscaling), sentBack},
		"nor where only Events tell":            {running(starting(timeout), unwatched), sentBack},
		"a started Job may lose a pod briefly":  {running(pending(time.Second)), Step{Action: Wait, After: 4 * time.Second}},
		"then says so":                          {running(pending(time.Minute)), Step{Action: Tell, Reason: v1alpha1.ReasonDisplaced}},
		"and goes back after the start timeout": {running(pending(timeout)), Step{Action: Evict, Reason: v1alpha1.ReasonDisplaced}},
		"at no cost":                            {running(noCopy, evicted(v1alpha1.ReasonDisplaced)), Step{Action: Release, Reason: v1alpha1.ReasonDisplaced}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, Decide(c.state), cmpopts.IgnoreFields(Step{}, "Message")); diff != "" {
				t.Error(diff)
			}
		})
	}
}
