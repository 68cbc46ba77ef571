package declared

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func exampleText(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("../../../examples/jobs/job-kinds.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func definitionsOf(t *testing.T, text string) (definitions []*Definition) {
	t.Helper()
	kinds, err := Parse([]byte(text))
	if err != nil || len(kinds) == 0 {
		t.Fatalf("got %d kinds: %v", len(kinds), err)
	}
	for _, kind := range kinds {
		job, _ := kind.Wrap(kind.New()).(Job)
		definitions = append(definitions, job.def)
	}
	return definitions
}

func TestParseTakesTheFileAsEditorsSaveIt(t *testing.T) {
	text := exampleText(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	for name, variant := range map[string]string{
		"CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "a BOM": "\ufeff" + text, "UTF-16": utf16,
		"empty documents": "---\n# none\n---\n" + text + "---\n",
	} {
		if diff := cmp.Diff(definitionsOf(t, text), definitionsOf(t, variant)); diff != "" {
			t.Errorf("with %s:\n%s", name, diff)
		}
	}
}

func TestAKindCanBeReadBackFromItsAnnotation(t *testing.T) {
	text := exampleText(t)
	kinds, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(definitionsOf(t, text), definitionsOf(t, kinds[0].Definition)); diff != "" {
		t.Error(diff)
	}
}

func TestParseNamesTheFault(t *testing.T) {
	text := exampleText(t)
	_, conditions, _ := strings.Cut(text, "replicas: replicas\n")
	for _, tc := range []struct{ old, replacement, want string }{
		{text, "", "defines no kind"},
		{"managedBy:", "managedby:", `unknown field "kinds[0].managedby"`},
		{"  resource: tfjobs\n", "  resource: a\n  resource: b\n", `"resource" already set`},
		{"  resource: tfjobs\n", "", "kinds[0].resource"},
		{"kubeflow.org/v1", "v1", "kinds[0].apiVersion"},
		{"spec.runPolicy.suspend", ".spec.runPolicy.suspend", "no leading dot"},
		{"each: spec.tfReplicaSpecs", "each: metadata.annotations", `podSets[0].each: Invalid value: "metadata.annotations": must start with "spec."`},
		{"  podSets:\n", "  podSets:\n  - {name: a, template: spec.a}\n  - {name: a, template: spec.b}\n", "Duplicate value"},
		{"each: spec.tfReplicaSpecs", "nameFrom: name", "goes only with each"},
		{"kueue.x-k8s.io/multikueue", "kubeflow.org/training-operator", "must differ from ownController"},
		{"  conditions:", "  state: {}\n  conditions:", "either conditions or state"},
		{conditions, "  state: {field: status.phase, succeeded: [Done], failed: [Lost]}", "state.endTime: Required"},
		{conditions, "  state: {field: spec.phase, succeeded: [Done], failed: [Lost], endTime: status.end}", `must start with "status."`},
		{conditions, "  state: {field: status.phase, succeeded: [Done], failed: [Done], endTime: status.end}", "listed once"},
		{conditions, "  state: {field: status.phase, succeeded: [Done], endTime: status.end}", "state.failed: Required"},
		{"failed: Failed", "failed: Succeeded", "must differ"},
		{"ready: Running", "ready: [Running]", "conditions.ready"},
	} {
		if _, err := Parse([]byte(strings.Replace(text, tc.old, tc.replacement, 1))); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("with %q: got %v, want %q", tc.replacement, err, tc.want)
		}
	}
	twice, err := Parse([]byte(text + "---\n" + text))
	if err != nil {
		t.Fatal(err)
	}
	if err := twice.Validate(); err == nil || !strings.Contains(err.Error(), "TFJob.kubeflow.org is enabled twice") {
		t.Errorf("with a kind twice: got %v", err)
	}
}
