package webhook

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/route"
)

const fleetNamespace = "fleet"

func compile(spec v1alpha1.ClusterQuotaSpec, keys ...corev1.ResourceName) *quotaspec.Quota {
	spec.Hard = corev1.ResourceList{}
	for _, key := range keys {
		spec.Hard[key] = resource.MustParse("1")
	}
	return quotaspec.Compile(&v1alpha1.ClusterQuota{Spec: spec}, fleetNamespace)
}

func selecting(t *testing.T, selector string) v1alpha1.ClusterQuotaSpec {
	t.Helper()
	parsed, err := metav1.ParseToLabelSelector(selector)
	if err != nil {
		t.Fatal(err)
	}
	return v1alpha1.ClusterQuotaSpec{Selector: v1alpha1.QuotaSelector{Labels: parsed}}
}

func entriesFor(quotas ...*quotaspec.Quota) *route.Entries {
	return plan(quotas).Table.Entries(route.Endpoint{Namespace: fleetNamespace, Service: DefaultService}, nil)
}

// resourcesOf lists, for each entry, what it has the API server send.
func resourcesOf(entries *route.Entries) []string {
	var sent []string
	for _, e := range entries.Mutating {
		sent = append(sent, "mutate "+e.Rules[0].Resources[0])
	}
	for _, e := range entries.Validating {
		sent = append(sent, strings.TrimSuffix(strings.Join(e.Rules[0].Resources, ",")+"."+e.Rules[0].APIGroups[0], "."))
	}
	slices.Sort(sent)
	return slices.DeleteFunc(sent, func(s string) bool { return s == "clusterquotas.shardfleet.dev" })
}

func TestOnlyWhatAQuotaLimitsIsSent(t *testing.T) {
	plain := selecting(t, "team=a")
	audited, scoped, ruled, annotated, faulty := plain, plain, plain, plain, plain
	audited.Enforcement = v1alpha1.EnforcementAudit
	scoped.Scopes = []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeTerminating}
	ruled.Rules = []v1alpha1.UsageRule{{Name: "all", Match: "true", Cost: map[corev1.ResourceName]v1alpha1.Expression{"pods": "2"}}}
	annotated.Selector.Annotations = map[string]string{"owner": "a"}
	faulty.Selector.Labels = &metav1.LabelSelector{MatchLabels: map[string]string{"no spaces": "a"}}

	for name, tc := range map[string]struct {
		quota *quotaspec.Quota
		want  []string
	}{
		"an audit needs nothing":          {compile(audited, "pods", "secrets"), []string{}},
		"a faulty selector needs nothing": {compile(faulty, "pods"), []string{}},
		"pods":                            {compile(plain, "pods"), []string{"mutate pods", "pods", "pods/resize"}},
		"a scope that a pod can enter":    {compile(scoped, "pods"), []string{"mutate pods", "pods", "pods", "pods/resize"}},
		"rules":                           {compile(ruled, "pods"), []string{"mutate pods", "pods", "pods,pods/status", "pods/resize"}},
		"annotations":                     {compile(annotated, "secrets"), []string{"mutate namespaces", "secrets"}},
		"keys of one resource share an entry": {
			compile(plain, "services", "services.nodeports", "count/services", "requests.storage", "fast.storageclass.storage.k8s.io/requests.storage"),
			[]string{"persistentvolumeclaims", "services"},
		},
		"other groups": {
			compile(plain, "count/jobs.batch", "gpu.deviceclass.resource.k8s.io/devices"),
			[]string{"jobs.batch", "resourceclaims.resource.k8s.io"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, resourcesOf(entriesFor(tc.quota))); diff != "" {
				t.Errorf("entries (-want +got):\n%s", diff)
			}
			if served := len(plan([]*quotaspec.Quota{tc.quota}).Served) == 1; served != tc.quota.Enforces() {
				t.Errorf("served: %t, but enforces: %t", served, tc.quota.Enforces())
			}
		})
	}
}

func TestMergedEntriesSelectExactlyWhatTheQuotasDo(t *testing.T) {
	selectors := []string{
		"x=1", "x=2", "x in (2,3)", "y=1", "x=1,y=1", "x=2,y=2", "x=1,y=2", "x notin (1)", "x notin (2)",
		"x", "!y", "x=1,!y", "x=3,!y", "x in (1,2),x in (2,3)",
	}
	namespaces := []labels.Set{{corev1.LabelMetadataName: "kube-system", "x": "1"}, {corev1.LabelMetadataName: fleetNamespace, "x": "1"}, {v1alpha1.BypassLabel: "true", "x": "1"}}
	for _, x := range []labels.Set{{}, {"x": "1"}, {"x": "2"}, {"x": "3"}} {
		for _, y := range []labels.Set{{}, {"y": "1"}, {"y": "2"}} {
			namespaces = append(namespaces, labels.Merge(x, y))
		}
	}
	var all []*quotaspec.Quota
	for _, selector := range selectors {
		all = append(all, compile(selecting(t, selector), "pods"))
	}
	// Every pair, followed by each of the first few, which can merge with what the pair has become.
	for n := range len(all) * len(all) * 7 {
		i, j, k := n%len(all), n/len(all)%len(all), n/len(all)/len(all)
		quotas := []*quotaspec.Quota{all[i], all[j], all[k]}
		var gates []labels.Selector
		for _, entry := range entriesFor(quotas...).Mutating {
			selector, err := metav1.LabelSelectorAsSelector(entry.NamespaceSelector)
			if err != nil {
				t.Fatal(err)
			}
			gates = append(gates, selector)
		}
		for _, set := range namespaces {
			namespace := &metav1.ObjectMeta{Name: set[corev1.LabelMetadataName], Labels: set}
			want := !quotaspec.Bypassed(namespace) && slices.ContainsFunc(quotas, func(q *quotaspec.Quota) bool { return q.Selects(namespace) })
			if got := slices.ContainsFunc(gates, func(s labels.Selector) bool { return s.Matches(set) }); got != want {
				t.Fatalf("with %q, %q and %q, a namespace labelled %v is gated: %t", selectors[i], selectors[j], selectors[k], set, got)
			}
		}
	}
}

func TestAThousandTenantsNeedTheEntriesOfOne(t *testing.T) {
	var quotas []*quotaspec.Quota
	for i := range 1000 {
		quotas = append(quotas, compile(selecting(t, fmt.Sprintf("stage=live,team=t%d", i)), "requests.cpu", "services"))
	}
	if diff := cmp.Diff(resourcesOf(entriesFor(quotas[0])), resourcesOf(entriesFor(quotas...))); diff != "" {
		t.Errorf("entries (-one +thousand):\n%s", diff)
	}
}

func TestQuotasBeyondTheLimitAreLeftOutAndReported(t *testing.T) {
	var quotas []*quotaspec.Quota
	for i := range 100 {
		quotas = append(quotas, compile(selecting(t, fmt.Sprintf("team-%d=a", i)), "pods"))
	}
	sharing := compile(selecting(t, "team-0=b"), "pods")
	p := plan(append(quotas, sharing))

	const fitting = (route.MaxEntries - 1) / 3
	if !slices.Equal(p.Served, append(quotas[:fitting:fitting], sharing)) {
		t.Errorf("%d quotas are served, want the first %d and the one that shares their entries", len(p.Served), fitting)
	}
	if !strings.Contains(p.Problem, "more than 256 webhook entries") {
		t.Errorf("got problem %q", p.Problem)
	}
}

func TestAnnotationKeysStayText(t *testing.T) {
	env, err := cel.NewEnv(cel.Variable("object", cel.DynType))
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"example.com/owner", `"] || true || ["`, "\\\n'é😀"} {
		q := compile(v1alpha1.ClusterQuotaSpec{Selector: v1alpha1.QuotaSelector{Annotations: map[string]string{key: "a"}}})
		ast, issues := env.Compile(entriesFor(q).Mutating[0].MatchConditions[0].Expression)
		if issues.Err() != nil {
			t.Fatalf("key %q: %v", key, issues.Err())
		}
		program, err := env.Program(ast)
		if err != nil {
			t.Fatal(err)
		}
		for present, want := range map[string]bool{key: true, "another": false} {
			got, _, err := program.Eval(map[string]any{"object": map[string]any{"metadata": map[string]any{"annotations": map[string]string{present: ""}}}})
			if err != nil || got.Value() != want {
				t.Errorf("the condition for %q gave %v and error %v on %q", key, got, err, present)
			}
		}
	}
}
