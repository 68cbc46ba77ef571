package jobkind_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/jobset"
)

func jobSetOf(t *testing.T, template string) jobkind.Job {
	t.Helper()
	return read(t, jobset.Kind, `spec: {replicatedJobs: [{name: a, template: {spec: {template: `+template+`}}}]}`)
}

func wantWork(t *testing.T, got jobkind.Job, err error, template string) {
	t.Helper()
	if diff := cmp.Diff(jobSetOf(t, template).Work(), got.Work()); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestAnEditLeavesTheRestOfATemplateAsWritten(t *testing.T) {
	const odd = `imagePullSecrets: [{name: ""}], future: 1, containers: [{name: b}, {name: a, future: 2, env: [{name: E}, {name: F}, {name: E, value: x}], `
	const written = `{metadata: {creationTimestamp: null}, spec: {` + odd + `resources: {requests: {cpu: 1000m}}}]}}`
	job := jobSetOf(t, written)
	err := job.EditTemplate("a", func(pod *corev1.PodTemplateSpec) {
		pod.Labels = map[string]string{"k": "v"}
		pod.Spec.Containers[1].Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse("2")}
	})
	wantWork(t, job, err, `{metadata: {creationTimestamp: null, labels: {k: v}}, spec: {`+odd+`resources: {requests: {cpu: 1000m}, limits: {cpu: "2"}}}]}}`)
	err = job.EditTemplate("a", func(pod *corev1.PodTemplateSpec) { pod.Labels, pod.Spec.Containers[1].Resources.Limits = nil, nil })
	wantWork(t, job, err, written)
}

func TestReviseKeepsFieldsOfTheCopyThatAreNewerThanThisProgram(t *testing.T) {
	const running = `{spec: {containers: [{name: a}], future: worker}}`
	revised, err := jobkind.Revise(jobSetOf(t, running), jobSetOf(t, `{spec: {containers: [{name: a}], future: hub}}`), "", true)
	if err != nil {
		t.Fatal(err)
	}
	wantWork(t, revised, nil, running)
}

func TestACopyKeepsTheShapeThatStoredHashesHave(t *testing.T) {
	job, err := jobkind.Copy(jobSetOf(t, `{metadata: {labels: {`+v1alpha1.KueueQueueLabel+`: q}}, spec: {containers: [{name: a}]}}`), nil)
	wantWork(t, job, err, `{metadata: {labels: {}}, spec: {containers: [{name: a}]}}`)
}
