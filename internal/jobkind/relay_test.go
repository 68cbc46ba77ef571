package jobkind_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/batchjob"
)

func batchFrom(t *testing.T, text string) jobkind.Job {
	t.Helper()
	obj := batchjob.Kind.New()
	if err := yaml.UnmarshalStrict([]byte(text), obj); err != nil {
		t.Fatal(err)
	}
	return batchjob.Kind.Wrap(obj)
}

func TestACopyLeavesOutWhatIsTheHubs(t *testing.T) {
	for name, c := range map[string]struct{ hub, want string }{
		"metadata, TTL, managedBy and a generated selector": {`
metadata:
  name: train
  namespace: team
  uid: a
  finalizers: [example.com/hold]
  ownerReferences: [{kind: CronJob, name: nightly}]
  labels: {app: train, shardfleet.dev/queue: main, kueue.x-k8s.io/queue-name: main, app.kubernetes.io/instance: argo}
  annotations: {note: kept, argocd.argoproj.io/tracking-id: x, kubectl.kubernetes.io/last-applied-configuration: x}
spec:
  managedBy: shardfleet.dev/dispatcher
  ttlSecondsAfterFinished: 0
  selector: {matchLabels: {batch.kubernetes.io/controller-uid: a}}
  template: {metadata: {labels: {app: train, batch.kubernetes.io/controller-uid: a, job-name: train, kueue.x-k8s.io/queue-name: main}}}
status: {failed: 1}`, `
metadata: {name: train, namespace: team, labels: {app: train}, annotations: {note: kept}}
spec: {suspend: true, template: {metadata: {labels: {app: train}}}}`},
		"but not a manual selector": {
			`spec: {manualSelector: true, selector: {matchLabels: {job-name: mine}}, template: {metadata: {labels: {job-name: mine}}}}`, `
metadata: {labels: {}, annotations: {}}
spec: {suspend: true, manualSelector: true, selector: {matchLabels: {job-name: mine}}, template: {metadata: {labels: {job-name: mine}}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			hub := batchFrom(t, c.hub)
			got, err := jobkind.Copy(hub, nil)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(batchFrom(t, c.want).Object(), got.Object()) + cmp.Diff(batchFrom(t, c.hub).Object(), hub.Object()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestShow(t *testing.T) {
	const (
		early, late = `"2026-01-01T01:00:00Z"`, `"2026-01-01T02:00:00Z"`
		then        = `lastProbeTime: ` + late + `, lastTransitionTime: ` + late
		noPods      = `ready: 0, terminating: 0`
	)
	now := time.Date(2026, 1, 1, 2, 0, 0, 0, time.UTC)
	copyOf := func(text string) func(jobkind.Job) {
		return func(job jobkind.Job) { job.ShowCopy(batchFrom(t, text), now) }
	}
	giveUp := func(job jobkind.Job) {
		job.ShowOutcome(&v1alpha1.Outcome{Result: v1alpha1.ResultFailed, Reason: "CopyLost", Time: metav1.NewTime(now)})
	}
	for name, c := range map[string]struct {
		hub  string
		show func(jobkind.Job)
		want string
	}{
		"a second attempt lowers no count and keeps the start": {
			`status: {succeeded: 2, failed: 3, startTime: ` + early + `}`,
			copyOf(`status: {active: 1, succeeded: 1, startTime: ` + late + `}`),
			`status: {active: 1, succeeded: 2, failed: 3, startTime: ` + early + `}`,
		},
		"a worker whose clock is behind, and which has no SuccessCriteriaMet": {
			`status: {startTime: ` + late + `}`,
			copyOf(`status: {completionTime: ` + early + `, conditions: [{type: Complete, status: "True", ` + then + `}]}`),
			`status: {startTime: ` + late + `, completionTime: ` + late + `, ` + noPods + `,
				conditions: [{type: Complete, status: "True", ` + then + `}, {type: SuccessCriteriaMet, status: "True", ` + then + `}]}`,
		},
		"a Job that never ran can fail": {
			`status: {}`, giveUp,
			`status: {startTime: ` + late + `, ` + noPods + `,
				conditions: [{type: FailureTarget, status: "True", reason: CopyLost, ` + then + `}, {type: Failed, status: "True", reason: CopyLost, ` + then + `}]}`,
		},
		"a decided success stands": {
			`status: {active: 1, startTime: ` + early + `, conditions: [{type: SuccessCriteriaMet, status: "True", reason: SuccessPolicy}]}`, giveUp,
			`status: {startTime: ` + early + `, completionTime: ` + late + `, ` + noPods + `,
				conditions: [{type: SuccessCriteriaMet, status: "True", reason: SuccessPolicy}, {type: Complete, status: "True", reason: SuccessPolicy, ` + then + `}]}`,
		},
		"a waiting Job has no pods, and keeps its finished indexes": {
			`status: {active: 2, ready: 2, succeeded: 1, completedIndexes: "0", startTime: ` + early + `}`,
			func(job jobkind.Job) { job.ShowWaiting(now) },
			`status: {succeeded: 1, completedIndexes: "0", startTime: ` + early + `, ` + noPods + `,
				conditions: [{type: Suspended, status: "True", reason: Queued, message: Job is waiting in its queue, ` + then + `}]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			job, want := batchFrom(t, c.hub), batchFrom(t, strings.ReplaceAll(c.want, "\t", " "))
			for _, call := range []string{"first", "second"} {
				c.show(job)
				if diff := cmp.Diff(want.Object(), job.Object()); diff != "" {
					t.Errorf("after the %s call:\n%s", call, diff)
				}
			}
		})
	}
}
