package dependency

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/internal/jobkind"
)

func TestReferences(t *testing.T) {
	var template corev1.PodTemplateSpec
	if err := yaml.UnmarshalStrict([]byte(`
spec:
  serviceAccountName: default
  subdomain: ranks
  runtimeClassName: gvisor
  imagePullSecrets: [{name: registry}, {}]
  resourceClaims: [{name: gpu, resourceClaimTemplateName: one-gpu}]
  volumes:
  - {name: a, secret: {secretName: key, optional: true}}
  - {name: b, persistentVolumeClaim: {claimName: data}}
  - {name: c, projected: {sources: [{configMap: {name: kube-root-ca.crt}}, {configMap: {name: settings}}]}}
  - {name: d, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: fast}}}}
  - {name: e, csi: {driver: any, nodePublishSecretRef: {name: bucket}}}
  initContainers:
  - {name: init, envFrom: [{secretRef: {name: early}}, {configMapRef: {name: spare, optional: true}}]}
  containers:
  - {name: main, env: [{name: A, value: a}, {name: B, valueFrom: {secretKeyRef: {name: key, key: k}}}]}
`), &template); err != nil {
		t.Fatal(err)
	}
	refs := referencesOf([]jobkind.PodSet{{Template: &template}, {Template: &template}})
	var got []string
	for _, ref := range refs.distinct() {
		got = append(got, fmt.Sprint(ref.kind.name, "/", ref.name, map[bool]string{true: "?"}[ref.optional]))
	}
	want := []string{
		"ConfigMap/settings", "ConfigMap/spare?", "PersistentVolumeClaim/data", "ResourceClaimTemplate/one-gpu", "RuntimeClass/gvisor",
		"Secret/bucket", "Secret/early", "Secret/key", "Secret/registry", "Service/ranks?", "StorageClass/fast",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSelects(t *testing.T) {
	for _, test := range []struct {
		selector          string
		hasChildren, want bool
	}{
		{selector: ""},
		{selector: "app=trainer", want: true},
		{selector: "app=web"},
		{selector: "app=trainer,tier=web"},
		{selector: "job-name=train", want: true},
		{selector: "job-name=train,batch.kubernetes.io/job-completion-index=0", want: true},
		{selector: "batch.kubernetes.io/job-completion-index=0"},
		{selector: "app=trainer,job-name=other"},
		{selector: "job-name=train-2"},
		{selector: "job-name=train-workers-0", hasChildren: true, want: true},
		{selector: "ray.io/originated-from-cr-name=train,ray.io/node-type=head", want: true},
	} {
		selector, err := labels.ConvertSelectorToLabelsMap(test.selector)
		if got := selects(selector, map[string]string{"app": "trainer"}, "train", test.hasChildren); err != nil || got != test.want {
			t.Errorf("%+v: got %t, %v", test, got, err)
		}
	}
}
