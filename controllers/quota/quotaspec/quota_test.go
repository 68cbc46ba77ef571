package quotaspec

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

type spec = v1alpha1.ClusterQuotaSpec

func list(text string) resources.List {
	l := resources.List{}
	for field := range strings.FieldsSeq(text) {
		name, amount, _ := strings.Cut(field, "=")
		l[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return l
}

func compiled(s spec) *Quota { return Compile(&v1alpha1.ClusterQuota{Spec: s}, "fleet") }

func withRule(match, memory v1alpha1.Expression) spec {
	return spec{
		Hard:  list("requests.memory=1Ti requests.cpu=9"),
		Rules: []v1alpha1.UsageRule{{Name: "r", Match: match, Cost: map[corev1.ResourceName]v1alpha1.Expression{"requests.memory": memory}}},
	}
}

func scoped(hard string, scope corev1.ResourceQuotaScope, op corev1.ScopeSelectorOperator, values ...string) spec {
	return spec{Hard: list(hard), ScopeSelector: &corev1.ScopeSelector{
		MatchExpressions: []corev1.ScopedResourceSelectorRequirement{{ScopeName: scope, Operator: op, Values: values}},
	}}
}

func TestCompileNamesWhatIsWrong(t *testing.T) {
	unlimited := withRule("true", "1")
	unlimited.Hard = list("pods=1")
	for want, s := range map[string]spec{
		"spec.hard[pods] is negative":         {Hard: list("pods=-1")},
		"must be a whole number":              {Hard: list("services=1500m")},
		`spec.hard: key "a/b/c"`:              {Hard: list("a/b/c=1")},
		"spec.selector.labels":                {Selector: v1alpha1.QuotaSelector{Labels: &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b,c=d"}}}},
		"spec.selector.annotations":           {Selector: v1alpha1.QuotaSelector{Annotations: map[string]string{"' || true": ""}}},
		"only what pods use can be limited":   {Hard: list("a100.flavor.shardfleet.dev/services=1")},
		"no such scope":                       scoped("", "Large", "Exists"),
		"operator must be Exists":             scoped("", "Terminating", "In", "a"),
		"need values":                         scoped("", "PriorityClass", "In"),
		"cannot apply to requests.cpu":        scoped("requests.cpu=1", "BestEffort", "Exists"),
		"undefined field 'volumes'":           withRule("size(pod.spec.volumes) > 0", "1"),
		"gives string, not a bool":            withRule("pod.metadata.name", "1"),
		"gives double, not a quantity":        withRule("true", "1.5"),
		"spec.hard has no such limit on pods": unlimited,
	} {
		if err := compiled(s).Err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
}

func TestSystemNamespacesAreNeverSelected(t *testing.T) {
	q := compiled(spec{Selector: v1alpha1.QuotaSelector{Labels: &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "exempt", Operator: metav1.LabelSelectorOpDoesNotExist}},
	}}})
	for name, want := range map[string]bool{"tenant": true, "kube-system": false, "fleet": false} {
		if got := q.Selects(&metav1.ObjectMeta{Name: name}); got != want {
			t.Errorf("selects %s: %t", name, got)
		}
	}
}

func TestRules(t *testing.T) {
	const native = "requests.cpu 1, requests.memory 2Gi"
	digits := "[0,1,2,3,4,5,6,7,8,9]"
	costly := v1alpha1.Expression(strings.Repeat(digits+".all(x, ", 6) + "true" + strings.Repeat(")", 6))
	for what, tc := range map[string]struct {
		match, memory v1alpha1.Expression
		cost, fault   string
	}{
		"a rule that does not match changes nothing": {"'vm' in pod.metadata.labels", "1", native, ""},
		"a string replaces one key":                  {"true", "pod.metadata.annotations.guest", "requests.cpu 1, requests.memory 8Gi", ""},
		"quantities can be added": {
			"pod.spec.runtimeClassName == ''", "quantity(pod.spec.containers[0].resources.requests.memory).add(quantity('1Gi'))",
			"requests.cpu 1, requests.memory 3Gi", "",
		},
		"zero makes a key free":                 {"pod.metadata.ownerReferences.all(o, o.kind == 'VM')", "0", "requests.cpu 1", ""},
		"the fleet's own label is hidden":       {"size(pod.metadata.labels) > 0", "0", native, ""},
		"a missing key is a fault":              {"true", "pod.metadata.annotations.none", native, "no such key"},
		"so is a negative amount":               {"true", "-1", native, "negative"},
		"and a number that is slow to parse":    {"true", "pod.metadata.annotations.vast", native, "is not a quantity"},
		"also inside the expression":            {"true", "quantity(pod.metadata.annotations.vast)", native, "is not a quantity"},
		"and an expression that costs too much": {costly, "1", native, "cost limit exceeded"},
	} {
		t.Run(what, func(t *testing.T) {
			q := compiled(withRule(tc.match, tc.memory))
			pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: list("cpu=1 memory=2Gi")}}}}}
			pod.Labels = map[string]string{v1alpha1.WaitingLabel: "1"}
			pod.Annotations = map[string]string{"guest": "8Gi", "vast": "1e-999999999"}
			cost, err := q.Cost(Trim(pod))
			if q.Err != nil || resources.String(cost) != tc.cost || (err != nil) != (tc.fault != "") || err != nil && !strings.Contains(err.Error(), tc.fault) {
				t.Errorf("the cost is %q, with the error %v (compiling: %v)", resources.String(cost), err, q.Err)
			}
		})
	}
}

func TestCheckRequests(t *testing.T) {
	q := compiled(spec{Hard: list("cpu=1 limits.memory=1 requests.ephemeral-storage=1")})
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		InitContainers: []corev1.Container{{Name: "init"}},
		Containers:     []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: list("cpu=0")}}},
	}}
	if err, want := q.CheckRequests(pod), "must specify cpu for: init; limits.memory for: app,init"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %q", err, want)
	}
	pod.Spec.Resources = &corev1.ResourceRequirements{Requests: list("cpu=1")}
	if err := q.CheckRequests(pod); err != nil {
		t.Errorf("with pod-level resources: %v", err)
	}
}

func TestADeletedPodCountsForTwoGracePeriods(t *testing.T) {
	asked := time.Unix(1e9, 0)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		DeletionTimestamp: &metav1.Time{Time: asked.Add(30 * time.Second)}, DeletionGracePeriodSeconds: new(int64(30)),
	}}
	end := asked.Add(time.Minute)
	if active, until := Active(pod, end); !active || !until.Equal(end) {
		t.Errorf("at the end: %t, until %s", active, until)
	}
	if active, _ := Active(pod, end.Add(time.Millisecond)); active {
		t.Error("it still counts after the end")
	}
}

func TestRequiredLabels(t *testing.T) {
	for selector, want := range map[string]string{
		"team=a":                 "team=a",
		"!exempt,team in (b, a)": "team=a team=b",
		"team notin (a),tier":    anyLabel,
		"":                       anyLabel,
	} {
		labels, err := metav1.ParseToLabelSelector(selector)
		if got := compiled(spec{Selector: v1alpha1.QuotaSelector{Labels: labels}}).requiredLabels(); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q requires %q (%v), want %q", selector, got, err, want)
		}
	}
}
