package migration

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const fixtures = "../../internal/cli/convert/testdata"

// importer runs shardfleet import among the fixtures, with no cluster to reach.
type importer func(stdin string, args ...string) (stdout, stderr string, err error)

func TestImport(t *testing.T) {
	binary, err := binaries.Local(t.Context(), os.Stderr, "cmd/shardfleet")
	fleettest.Must(t, err)
	run := func(stdin string, args ...string) (string, string, error) {
		var stdout, stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), binary, append([]string{"import"}, args...)...)
		cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = filepath.Join(fixtures, "input"), strings.NewReader(stdin), &stdout, &stderr
		// The race detector otherwise waits a second at each exit.
		cmd.Env = []string{"KUBECONFIG=" + os.DevNull, "GORACE=atexit_sleep_ms=0"}
		err := cmd.Run()
		return stdout.String(), stderr.String(), err
	}
	t.Run("objects go to stdout and findings to stderr", func(t *testing.T) { t.Parallel(); testStreams(t, run) })
	t.Run("a failure prints no object", func(t *testing.T) { t.Parallel(); testFailures(t, run) })
	t.Run("a hub accepts and obeys the output", func(t *testing.T) { t.Parallel(); testHub(t, run) })
}

func fixture(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(fixtures, path))
	fleettest.Must(t, err)
	return string(text)
}

func testStreams(t *testing.T, run importer) {
	for golden, args := range map[string][]string{
		"admiralty":     {"-f", "admiralty.yaml"},
		"native":        {"--strict", "-o", "yaml", "-f", "native.json"},
		"kueue-cohort":  {"--strict", "-f", "kueue-cohort.yaml"},
		"kueue-v1beta1": {"--strict", "-f", "-"},
	} {
		stdout, stderr, err := run(fixture(t, "input/kueue-v1beta1.yaml"), args...)
		if diff := cmp.Diff(fixture(t, "golden/"+golden+".yaml"), stdout) + cmp.Diff(fixture(t, "golden/"+golden+".txt"), stderr); diff != "" || err != nil {
			t.Errorf("%q: %v\n%s", args, err, diff)
		}
	}
}

func testFailures(t *testing.T, run importer) {
	for _, tc := range []struct{ args, stdin, want string }{
		{"--strict -f kueue-v1beta2.yaml", "", "a ClusterProfile cannot supply credentials"},
		{"-f native.json -f -", "kind: [", "<stdin>:1: this is not valid YAML"},
		{"-f native.json -f - -n a", "{apiVersion: v1, kind: ResourceQuota, metadata: {name: r}, spec: {hard: {cpu: lots}}}", "ResourceQuota a/r: spec.hard.cpu"},
		{"-f -", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}", "nothing to convert"},
		{"-f native.json aaq.yaml", "", "put -f before each"},
		{"", "", "name a file or folder with -f"},
	} {
		if stdout, stderr, err := run(tc.stdin, strings.Fields(tc.args)...); err == nil || stdout != "" || !strings.Contains(stderr, tc.want) {
			t.Errorf("%s gave %v, want %q\nstdout: %s\nstderr: %s", tc.args, err, tc.want, stdout, stderr)
		}
	}
}

// atTheBounds is input whose names and sizes our schemas would refuse if they were copied.
func atTheBounds() string {
	var limits, flavors []string
	for i := range 70 {
		limits = append(limits, fmt.Sprintf("requests.example.com/device-%d: 1", i))
	}
	for i := range 20 {
		flavors = append(flavors, fmt.Sprintf("{name: %s.%d, resources: [{name: cpu, nominalQuota: 1}]}", strings.Repeat("f", 70), i))
	}
	return fmt.Sprintf(`
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: %[1]s, namespace: vms}, spec: {hard: {%[2]s}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: empty, namespace: vms}}
- {apiVersion: kueue.x-k8s.io/v1beta1, kind: MultiKueueCluster, metadata: {name: %[1]s}, spec: {kubeConfig: {location: %[1]s}}}
- apiVersion: kueue.x-k8s.io/v1beta1
  kind: ClusterQueue
  metadata: {name: %[1]s}
  spec: {resourceGroups: [{coveredResources: [cpu], flavors: [%[3]s]}]}
`, strings.Repeat("n", 253), strings.Join(limits, ", "), strings.Join(flavors, ", "))
}

func testHub(t *testing.T, run importer) {
	stdout, stderr, err := run(atTheBounds(), "-o", "json", "-R", "-f", ".", "-f", "-")
	if err != nil || strings.Contains(stdout+stderr, "not-to-be-printed") {
		t.Fatalf("import failed or printed a Secret: %v\n%s", err, stderr)
	}
	var converted unstructured.UnstructuredList
	fleettest.Must(t, json.Unmarshal([]byte(stdout), &converted))
	if want := 27; len(converted.Items) != want {
		t.Fatalf("got %d objects, want %d", len(converted.Items), want)
	}

	env := fleettest.Start(t, fleet.Options{Hub: controlplane.Options{Controllers: []string{"resourcequota"}}})
	hub := env.Hub.Client
	for _, namespace := range []metav1.ObjectMeta{
		{Name: "data", Labels: map[string]string{v1alpha1.AcceptKueueLabel: "true"}},
		{Name: "film"},
		{Name: "physics", Annotations: map[string]string{"openshift.io/requester": "developer"}},
		{Name: "vms", Labels: map[string]string{"tier": "gold"}},
	} {
		fleettest.Must(t, hub.Create(t.Context(), &corev1.Namespace{ObjectMeta: namespace}))
	}
	env.LaunchN(1)
	for i := range converted.Items {
		fleettest.Must(t, hub.Create(t.Context(), &converted.Items[i], client.FieldValidation(metav1.FieldValidationStrict)))
	}

	conditions := map[string]string{"ClusterQueue": v1alpha1.QueueActive, "LocalQueue": v1alpha1.QueueActive, "ClusterQuota": v1alpha1.ClusterQuotaEnforced}
	for _, obj := range converted.Items {
		if condition, ok := conditions[obj.GetKind()]; ok {
			fleettest.Eventually(t, obj.GetKind()+" "+obj.GetName()+" to be "+condition, func(ctx context.Context) error {
				return isTrue(ctx, hub, &obj, condition)
			})
		}
	}
	for name, want := range map[string]int32{"data.compute": 1, "for-requester": 1, "virtualization": 1, "everyone": 7} {
		var quota v1alpha1.ClusterQuota
		fleettest.Must(t, hub.Get(t.Context(), client.ObjectKey{Name: name}, &quota))
		if quota.Status.Namespaces != want {
			t.Errorf("ClusterQuota %s selects %d namespaces, want %d", name, quota.Status.Namespaces, want)
		}
	}
	testKueueJob(t, hub)
}

func isTrue(ctx context.Context, hub client.Client, obj *unstructured.Unstructured, condition string) error {
	if err := hub.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
		return err
	}
	var current struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &current); err != nil {
		return err
	}
	if !meta.IsStatusConditionTrue(current.Status.Conditions, condition) {
		return fmt.Errorf("its conditions are %v", current.Status.Conditions)
	}
	return nil
}

// testKueueJob submits a Job as it was written for Kueue, and expects the flavor that Kueue would give it.
func testKueueJob(t *testing.T, hub client.Client) {
	amounts := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("1Gi")}
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: "data", Name: "report", Labels: map[string]string{v1alpha1.KueueQueueLabel: "main"}},
		Spec: batchv1.JobSpec{Suspend: new(true), Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "main", Image: "example.com/report", Resources: corev1.ResourceRequirements{Limits: amounts}}},
		}}},
	}
	fleettest.Eventually(t, "the webhook to take Kueue's label", func(ctx context.Context) error {
		trial := job.DeepCopy()
		if err := hub.Create(ctx, trial, client.DryRunAll); err != nil {
			return err
		}
		if trial.Labels[v1alpha1.QueueLabel] != "main" {
			return fmt.Errorf("the labels are %v", trial.Labels)
		}
		return nil
	})
	fleettest.Must(t, hub.Create(t.Context(), job))
	fleettest.Eventually(t, "the Job to start in the first flavor", func(ctx context.Context) error {
		if err := hub.Get(ctx, client.ObjectKeyFromObject(job), job); err != nil {
			return err
		}
		if pod := job.Spec.Template.Spec; *job.Spec.Suspend || pod.NodeSelector["example.com/capacity"] != "spot" || len(pod.Tolerations) != 1 {
			return fmt.Errorf("suspend is %t, with %v and %v", *job.Spec.Suspend, pod.NodeSelector, pod.Tolerations)
		}
		return nil
	})
}
