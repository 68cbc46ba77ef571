package virtualnode

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func none(string) bool { return false }

func clusterNamed(name string) *v1alpha1.RemoteCluster {
	return &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: name, UID: "uid"}}
}

func TestOwnerOf(t *testing.T) {
	for name, tc := range map[string]struct {
		edit func(*corev1.Node)
		want bool
	}{
		"a node without its labels is still ours": {func(n *corev1.Node) { n.Labels = nil }, true},
		"so is one from another API version":      {func(n *corev1.Node) { n.OwnerReferences[0].APIVersion = "shardfleet.dev/v1" }, true},
		"labels alone prove nothing":              {func(n *corev1.Node) { n.OwnerReferences = nil }, false},
		"nor does another project's kind":         {func(n *corev1.Node) { n.OwnerReferences[0].APIVersion = "example.com/v1alpha1" }, false},
		"nor another worker":                      {func(n *corev1.Node) { n.OwnerReferences[0].Name = "other" }, false},
		"a kubelet has taken it":                  {func(n *corev1.Node) { n.Status.NodeInfo.BootID = "boot" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := clusterNamed("w")
			node := render(blankNode(cluster), cluster, none, time.Now())
			tc.edit(node)
			if got := ownerOf(node) != nil; got != tc.want {
				t.Errorf("got %t, want %t", got, tc.want)
			}
		})
	}
}

func TestSetLabels(t *testing.T) {
	spell := strings.NewReplacer("@", v1alpha1.WorkerLabelDomain+"/").Replace
	parse := func(text string) labels.Set {
		set, err := labels.ConvertSelectorToLabelsMap(spell(text))
		if err != nil {
			t.Fatal(err)
		}
		return set
	}
	for name, tc := range map[string]struct{ node, copied, worker, want, wantCopied string }{
		"the worker's are added, changed and removed": {"@a=1,@b=", "@a=1,@b=", "a=2,c=3", "@a=2,@c=3", "@a=2,@c=3"},
		"an admin's stay":                       {"a=mine", "", "a=1", "@a=1,a=mine", "@a=1"},
		"even if the worker gains that key":     {"@a=mine", "", "a=1", "@a=mine", ""},
		"or that very label, as it may lose it": {"@a=1", "", "a=1", "@a=1", ""},
		"a changed label becomes the admin's":   {"@a=mine", "@a=1", "", "@a=mine", ""},
		"a removed one comes back":              {"", "@a=1", "a=1", "@a=1", "@a=1"},
		"a mangled record removes nothing":      {"a=,b=2", "a,,=,b", "", "a=,b=2", ""},
		"identity is restored":                  {"shardfleet.dev/virtual-node=other", "", "", "", ""},
		"a domain is kept within the fleet's":   {"", "", "karpenter.sh/nodepool=a", "karpenter.sh.@nodepool=a", "karpenter.sh.@nodepool=a"},
		"unless it would be too long":           {"", "", strings.Repeat("a.", 120) + "com/a=1", "", ""},
		"labels under their own keys are moved": {"kubernetes.io/hostname=shardfleet-w,a.io/zone=1", "a.io/zone=1", "a.io/zone=1", "a.io.@zone=1", "a.io.@zone=1"},
	} {
		t.Run(name, func(t *testing.T) {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: parse(tc.node), Annotations: map[string]string{v1alpha1.WorkerLabelsAnnotation: spell(tc.copied)}}}
			want := metav1.ObjectMeta{Labels: labels.Merge(parse(tc.want), identity("w")), Annotations: map[string]string{v1alpha1.WorkerLabelsAnnotation: spell(tc.wantCopied)}}
			for round := range 2 {
				setLabels(node, "w", parse(tc.worker), none)
				if diff := cmp.Diff(want, node.ObjectMeta); diff != "" {
					t.Fatalf("round %d (-want +got):\n%s", round, diff)
				}
			}
		})
	}
}

func TestTheLongestNameGivesValidLabels(t *testing.T) {
	if errs := metavalidation.ValidateLabels(identity(strings.Repeat("w", 63)), nil); len(errs) > 0 {
		t.Error(errs)
	}
}

func TestRenderKeepsWhatOthersAdd(t *testing.T) {
	cluster := clusterNamed("w")
	node := render(blankNode(cluster), cluster, none, time.Unix(1, 0))
	node.Spec.Unschedulable = true
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionTrue})
	if diff := cmp.Diff(node, render(node, cluster, none, time.Unix(2, 0))); diff != "" {
		t.Errorf("a later rendering differs:\n%s", diff)
	}
}

func TestReadyTransitionsOnlyWithItsStatus(t *testing.T) {
	var conditions []corev1.NodeCondition
	for second, step := range []struct {
		status corev1.ConditionStatus
		reason string
		since  int64
	}{
		{corev1.ConditionFalse, v1alpha1.ReasonConnecting, 0},
		{corev1.ConditionFalse, v1alpha1.ReasonUnreachable, 0},
		{corev1.ConditionTrue, v1alpha1.ReasonConnected, 2},
		{corev1.ConditionTrue, v1alpha1.ReasonConnected, 2},
	} {
		conditions = withReady(conditions, corev1.NodeCondition{Type: corev1.NodeReady, Status: step.status, Reason: step.reason}, time.Unix(int64(second), 0))
		if got := conditions[0]; len(conditions) != 1 || got.Reason != step.reason || got.LastTransitionTime.Unix() != step.since {
			t.Errorf("at %d s: got %+v, want %s since %d s", second, conditions, step.reason, step.since)
		}
	}
}
