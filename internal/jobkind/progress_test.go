package jobkind_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/batchjob"
	"github.com/shardfleet/shardfleet/internal/jobkind/jobset"
)

func TestProgressThatANewCopyKeeps(t *testing.T) {
	const claim = `template: {spec: {volumes: [{name: out, persistentVolumeClaim: {claimName: out}}]}}`
	earlier := read(t, batchjob.Kind, `spec: {completions: 9}, status: {succeeded: 5, completedIndexes: "0,2-4,7"}`).(jobkind.Resumable).Progress("a")
	for name, tc := range map[string]struct {
		spec, worker string
		want         *v1alpha1.Progress
	}{
		"all, on another worker":        {`completions: 9`, "b", earlier},
		"all, beside its volumes":       {`completions: 9, ` + claim, "a", earlier},
		"none, away from them":          {`completions: 9, ` + claim, "b", nil},
		"the indexes that it still has": {`completions: 4`, "a", &v1alpha1.Progress{Cluster: "a", Succeeded: 3, CompletedIndexes: "0,2-3"}},
	} {
		kept, _ := read(t, batchjob.Kind, "spec: {"+tc.spec+"}").(jobkind.Resumable).Resume(tc.worker, earlier)
		if diff := cmp.Diff(tc.want, kept); diff != "" || earlier.Succeeded != 5 {
			t.Errorf("%s: %s", name, diff)
		}
	}
	if got := read(t, batchjob.Kind, `status: {succeeded: 1}`).(jobkind.Resumable).Progress("a"); got != nil {
		t.Errorf("a work queue would end at once with %+v", got)
	}
}

func TestCarriedProgressIsNoStart(t *testing.T) {
	const carried = 4
	for status, want := range map[string]bool{`succeeded: 4`: false, `succeeded: 4, ready: 1`: false, `succeeded: 5, ready: 1`: true} {
		if got := read(t, batchjob.Kind, `spec: {parallelism: 3, completions: 6}, status: {`+status+`}`).(jobkind.Resumable).ReadyBeyond(carried); got != want {
			t.Errorf("with %s, got %t", status, got)
		}
	}
}

func TestNeeds(t *testing.T) {
	const set = `replicatedJobs: [{name: main, replicas: 3, template: {spec: {parallelism: 2, template: POD}}}]}, status: {replicatedJobsStatus: [{name: main, succeeded: 2}]}`
	for name, tc := range map[string]struct {
		kind   *jobkind.Kind
		fields string
		want   jobkind.Need
	}{
		"more completions than pods":   {batchjob.Kind, `spec: {parallelism: 3, completions: 9}, status: {succeeded: 2, active: 1}`, jobkind.Need{Count: 3, ToRun: 3, Present: new(int32(1))}},
		"the last indexes":             {batchjob.Kind, `spec: {parallelism: 3, completions: 4}, status: {succeeded: 2, failedIndexes: "3", active: 1, terminating: 1}`, jobkind.Need{Count: 3, ToRun: 1, Present: new(int32(2))}},
		"a work queue that is ending":  {batchjob.Kind, `spec: {parallelism: 3}, status: {succeeded: 1, active: 2}`, jobkind.Need{Count: 3, ToRun: 0, Present: new(int32(2))}},
		"a JobSet's finished Jobs":     {jobset.Kind, `spec: {` + set, jobkind.Need{Count: 6, ToRun: 2, Present: nil}},
		"which a restart would repeat": {jobset.Kind, `spec: {failurePolicy: {maxRestarts: 1}, ` + set, jobkind.Need{Count: 6, ToRun: 6, Present: nil}},
	} {
		if diff := cmp.Diff(tc.want, jobkind.Needs(read(t, tc.kind, tc.fields))["main"]); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestReviseKeepsWhatTheWorkerAdded(t *testing.T) {
	workerCopy := read(t, batchjob.Kind, `metadata: {labels: {old: a, theirs: b}, annotations: {note: c}, managedFields: [{manager: fleet,
		fieldsV1: {"f:metadata": {"f:labels": {"f:old": {}}}, "f:spec": {"f:activeDeadlineSeconds": {}}}}]},
		spec: {parallelism: 3, activeDeadlineSeconds: 9, maxFailedIndexes: 2, suspend: false, template: {spec: {nodeName: theirs}}}`)
	wanted := read(t, batchjob.Kind, `metadata: {labels: {new: a}, annotations: {note: d}}, spec: {parallelism: 2, suspend: true, template: POD}`)
	for withSpec, spec := range map[bool]string{true: `parallelism: 2`, false: `parallelism: 3, activeDeadlineSeconds: 9`} {
		got, err := jobkind.Revise(workerCopy, wanted, "fleet", withSpec)
		if err != nil {
			t.Fatal(err)
		}
		got.Object().SetManagedFields(nil)
		want := read(t, batchjob.Kind, `metadata: {labels: {new: a, theirs: b}, annotations: {note: d}},
			spec: {`+spec+`, maxFailedIndexes: 2, suspend: false, template: {spec: {nodeName: theirs}}}`)
		if diff := cmp.Diff(want.Object(), got.Object()); diff != "" {
			t.Errorf("withSpec %t: %s", withSpec, diff)
		}
	}
}
