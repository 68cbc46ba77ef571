package collect

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/workload"
)

type job = metav1.PartialObjectMetadata

func hubJob(uid types.UID) *job {
	return &job{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "train", UID: uid}}
}

func copyFor(jobUID string) *job {
	j := hubJob("copy")
	if jobUID != "" {
		j.Labels = map[string]string{v1alpha1.JobUIDLabel: jobUID}
	}
	return j
}

func deleted(j *job) *job {
	j.DeletionTimestamp = new(metav1.Now())
	return j
}

func owned(j *job) *job {
	j.OwnerReferences = []metav1.OwnerReference{{Kind: "CronJob", Name: "nightly"}}
	return j
}

func TestJudge(t *testing.T) {
	for name, c := range map[string]struct {
		copy, hub *job
		want      verdict
	}{
		"the hub Job lives":                          {copyFor("a"), hubJob("a"), keep},
		"the hub Job is gone":                        {copyFor("a"), nil, gone},
		"the hub Job is being deleted":               {copyFor("a"), deleted(hubJob("a")), deleting},
		"the hub Job was made again":                 {copyFor("a"), hubJob("b"), replaced},
		"no UID, and no hub Job that it could be":    {copyFor(""), nil, gone},
		"no UID, and a hub Job that it could be":     {copyFor(""), hubJob("a"), keep},
		"no UID, and a hub Job that is going anyway": {copyFor(""), deleted(hubJob("a")), deleting},
		"the copy is the hub Job itself":             {copyFor("a"), hubJob("copy"), keep},
		"the copy is going already":                  {deleted(copyFor("a")), nil, keep},
		"the copy has an owner on the worker":        {owned(copyFor("a")), nil, keep},
	} {
		t.Run(name, func(t *testing.T) {
			if got := judge(worker.CopyOf(c.copy), c.hub); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestJudgeAttempt(t *testing.T) {
	placed := func(uid types.UID, attempt int32, a *v1alpha1.Assignment, reason string) *v1alpha1.QueuedWorkload {
		w := &v1alpha1.QueuedWorkload{ObjectMeta: metav1.ObjectMeta{Name: "train-1", UID: uid}, Status: v1alpha1.QueuedWorkloadStatus{Attempt: attempt, Assignment: a}}
		if reason != "" {
			w.Status.Outcome = &v1alpha1.Outcome{Reason: reason}
		}
		return w
	}
	second := worker.Copy{UID: "copy", Stamp: workload.StampFor(placed("w", 2, nil, ""))}
	for name, c := range map[string]struct {
		workload *v1alpha1.QueuedWorkload
		want     verdict
	}{
		"it is recorded":                  {placed("w", 2, &v1alpha1.Assignment{CopyUID: "copy"}, ""), keep},
		"it may yet be":                   {placed("w", 2, &v1alpha1.Assignment{}, ""), keep},
		"it was orphaned":                 {placed("w", 2, nil, v1alpha1.ReasonOrphaned), keep},
		"a later attempt was orphaned":    {placed("w", 3, nil, v1alpha1.ReasonOrphaned), superseded},
		"another copy is recorded":        {placed("w", 2, &v1alpha1.Assignment{CopyUID: "other"}, ""), superseded},
		"its attempt has ended":           {placed("w", 2, nil, ""), superseded},
		"a later attempt has begun":       {placed("w", 3, &v1alpha1.Assignment{}, ""), superseded},
		"its Workload has been made anew": {placed("new", 2, &v1alpha1.Assignment{}, ""), superseded},
		"its Workload is gone":            {nil, superseded},
	} {
		t.Run(name, func(t *testing.T) {
			if got := judgeAttempt(second, c.workload); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestJudgeStamped(t *testing.T) {
	assigned := &v1alpha1.QueuedWorkload{ObjectMeta: metav1.ObjectMeta{Name: "w", UID: "w"}}
	assigned.Status.Attempt, assigned.Status.Assignment = 1, &v1alpha1.Assignment{CopyUID: "copy"}
	ended, restored := assigned.DeepCopy(), assigned.DeepCopy()
	ended.Unassign()
	restored.UID = "restored"
	started := worker.Copy{UID: "copy", JobUID: "a", Stamp: workload.StampFor(assigned), Started: true}
	rolledBack := ended.DeepCopy()
	rolledBack.Status.Attempt = 0
	unstarted := started
	unstarted.Started = false
	for name, c := range map[string]struct {
		copy     worker.Copy
		job      *job
		workload *v1alpha1.QueuedWorkload
		want     verdict
	}{
		"dispatch's, whatever became of the Job": {started, hubJob("b"), assigned, keep},
		"given up":                               {started, hubJob("a"), ended, superseded},
		"given up, and the Job is gone":          {started, nil, ended, gone},
		"the hub has nothing":                    {started, nil, nil, unclaimed},
		"the Job is restored":                    {started, hubJob("b"), nil, unclaimed},
		"the Workload is restored":               {started, nil, restored, unclaimed},
		"etcd is restored":                       {started, hubJob("a"), rolledBack, unclaimed},
		"only the Workload is lost":              {started, hubJob("a"), nil, unclaimed},
		"its own Job is being deleted":           {started, deleted(hubJob("a")), nil, deleting},
		"it never started":                       {unstarted, nil, nil, gone},
	} {
		if got := judgeStamped(c.copy, c.job, c.workload); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
