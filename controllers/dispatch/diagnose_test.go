package dispatch

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/internal/jobkind"
)

func TestReferencesAreThoseThatAPodCannotDoWithout(t *testing.T) {
	var template corev1.PodTemplateSpec
	if err := yaml.UnmarshalStrict([]byte(`
spec:
  imagePullSecrets: [{name: registry}]
  volumes:
  - {name: a, secret: {secretName: spare, optional: true}}
  - {name: b, persistentVolumeClaim: {claimName: data}}
  - {name: c, projected: {sources: [{secret: {name: key}}, {configMap: {name: settings}}]}}
  - {name: d, emptyDir: {}}
  initContainers:
  - {name: init, envFrom: [{secretRef: {name: early}}, {configMapRef: {name: spare, optional: true}}]}
  containers:
  - {name: main, env: [{name: A, value: a}, {name: B, valueFrom: {secretKeyRef: {name: key, key: k}}}]}
`), &template); err != nil {
		t.Fatal(err)
	}
	want := []reference{{kindConfigMap, "settings"}, {kindClaim, "data"}, {kindSecret, "early"}, {kindSecret, "key"}, {kindSecret, "registry"}}
	if diff := cmp.Diff(want, referencesOf([]jobkind.PodSet{{Template: &template}, {Template: &template}}), cmp.AllowUnexported(reference{})); diff != "" {
		t.Error(diff)
	}
}

func TestLatestWarning(t *testing.T) {
	event := func(name string, uid types.UID, last int64) corev1.Event {
		return corev1.Event{InvolvedObject: corev1.ObjectReference{Name: name, UID: uid}, LastTimestamp: metav1.NewTime(time.Unix(last, 0))}
	}
	family := sets.New[types.UID]("copy", "pod")
	unrelated := []corev1.Event{event("train", "earlier", 99), event("train-2-abcde", "of train-2", 99), event("train-0", "", 99)}
	if got := latestWarning(unrelated, family); got != nil {
		t.Errorf("got a warning about %v", got.InvolvedObject)
	}
	events := slices.Concat(unrelated, []corev1.Event{event("train", "copy", 30), event("train-abcde", "pod", 20)})
	if got := latestWarning(events, family); got == nil || got.InvolvedObject.UID != "copy" {
		t.Errorf("got %v, want the one that was last repeated", got)
	}
}
