package jobkind

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func TestProgressThatANewCopyKeeps(t *testing.T) {
	const claim = `template: {spec: {volumes: [{name: out, persistentVolumeClaim: {claimName: out}}]}}`
	earlier := ProgressOf(read(t, Batch, `spec: {completions: 9}, status: {succeeded: 5, completedIndexes: "0,2-4,7"}`), "a")
	for name, tc := range map[string]struct {
		spec, worker string
		want         *v1alpha1.Progress
	}{
		"all, on another worker":        {`completions: 9`, "b", earlier},
		"all, beside its volumes":       {`completions: 9, ` + claim, "a", earlier},
		"none, away from them":          {`completions: 9, ` + claim, "b", nil},
		"the indexes that it still has": {`completions: 4`, "a", &v1alpha1.Progress{Cluster: "a", Succeeded: 3, CompletedIndexes: "0,2-3"}},
	} {
		if diff := cmp.Diff(tc.want, ProgressFor(read(t, Batch, "spec: {"+tc.spec+"}"), tc.worker, earlier)); diff != "" || earlier.Succeeded != 5 {
			t.Errorf("%s: %s", name, diff)
		}
	}
	if got := ProgressOf(read(t, Batch, `status: {succeeded: 1}`), "a"); got != nil {
		t.Errorf("a work queue would end at once with %+v", got)
	}
}

func TestCarriedProgressIsNoStart(t *testing.T) {
	const carried = 4
	for status, want := range map[string]bool{`succeeded: 4`: false, `succeeded: 4, ready: 1`: false, `succeeded: 5, ready: 1`: true} {
		if got := ReadyBeyond(read(t, Batch, `spec: {parallelism: 3, completions: 6}, status: {`+status+`}`), carried); got != want {
			t.Errorf("with %s, got %t", status, got)
		}
	}
}

func TestNeeds(t *testing.T) {
	const set = `replicatedJobs: [{name: main, replicas: 3, template: {spec: {parallelism: 2, template: POD}}}]}, status: {replicatedJobsStatus: [{name: main, succeeded: 2}]}`
	for name, tc := range map[string]struct {
		kind   Kind
		fields string
		want   Need
	}{
		"more completions than pods":   {Batch, `spec: {parallelism: 3, completions: 9}, status: {succeeded: 2, active: 1}`, Need{3, 3, new(int32(1))}},
		"the last indexes":             {Batch, `spec: {parallelism: 3, completions: 4}, status: {succeeded: 2, failedIndexes: "3", active: 1, terminating: 1}`, Need{3, 1, new(int32(2))}},
		"a work queue that is ending":  {Batch, `spec: {parallelism: 3}, status: {succeeded: 1, active: 2}`, Need{3, 0, new(int32(2))}},
		"a JobSet's finished Jobs":     {JobSet, `spec: {` + set, Need{6, 2, nil}},
		"which a restart would repeat": {JobSet, `spec: {failurePolicy: {maxRestarts: 1}, ` + set, Need{6, 6, nil}},
	} {
		if diff := cmp.Diff(tc.want, Needs(read(t, tc.kind, tc.fields))["main"]); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestReviseKeepsWhatTheWorkerAdded(t *testing.T) {
	workerCopy := read(t, Batch, `metadata: {labels: {old: a, theirs: b}, annotations: {note: c}, managedFields: [{manager: fleet,
		fieldsV1: {"f:metadata": {"f:labels": {"f:old": {}}}, "f:spec": {"f:activeDeadlineSeconds": {}}}}]},
		spec: {parallelism: 3, activeDeadlineSeconds: 9, maxFailedIndexes: 2, suspend: false, template: {spec: {nodeName: theirs}}}`)
	wanted := read(t, Batch, `metadata: {labels: {new: a}, annotations: {note: d}}, spec: {parallelism: 2, suspend: true, template: POD}`)
	for withSpec, spec := range map[bool]string{true: `parallelism: 2`, false: `parallelism: 3, activeDeadlineSeconds: 9`} {
		got, err := Revise(workerCopy, wanted, "fleet", withSpec)
		if err != nil {
			t.Fatal(err)
		}
		got.Object().SetManagedFields(nil)
		want := read(t, Batch, `metadata: {labels: {new: a, theirs: b}, annotations: {note: d}},
			spec: {`+spec+`, maxFailedIndexes: 2, suspend: false, template: {spec: {nodeName: theirs}}}`)
		if diff := cmp.Diff(want.Object(), got.Object()); diff != "" {
			t.Errorf("withSpec %t: %s", withSpec, diff)
		}
	}
}
