package registrar

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/route"
	"github.com/shardfleet/shardfleet/internal/sharding/leasemeta"
)

func selector(t *testing.T, text string) *metav1.LabelSelector {
	t.Helper()
	parsed, err := metav1.ParseToLabelSelector(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestOnlyAddedTermsAreAnAmendment(t *testing.T) {
	const own, edit = "name notin (a,b),team in (x)", "an edit"
	for stored, want := range map[string]string{
		own:                                     "<none>",
		"!managed," + own:                       "!managed",
		"name notin (b,c,a),team=x":             "name notin (a,b,c)",
		"name notin (c),tier in (1,2)," + own:   "name notin (c),tier in (1,2)",
		"name notin (a),team in (x)":            edit,
		"name notin (a,b),team in (x,y)":        edit,
		"name notin (a,b),team in (y),!managed": edit,
		"team in (x)":                           edit,
	} {
		got := edit
		if a, narrows := amend("", selector(t, stored), selector(t, own)); narrows {
			got = metav1.FormatLabelSelector(&metav1.LabelSelector{MatchExpressions: a.added})
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", stored, got, want)
		}
	}
}

func TestMergeKeepsAddedTerms(t *testing.T) {
	entries := func(pairs ...string) (all []registrationv1.ValidatingWebhook) {
		for i := 0; i < len(pairs); i += 2 {
			all = append(all, registrationv1.ValidatingWebhook{Name: pairs[i], NamespaceSelector: selector(t, pairs[i+1])})
		}
		return all
	}
	last := entries("a", "team in (a)", "b", "team in (b)", "probe", "own")
	stored := entries("a", "team in (a),!x,!y", "b", "team in (b),!x", "probe", "own")
	wanted := entries("a", "team in (a,z)", "c", "team in (c)", "probe", "own")
	if diff := cmp.Diff(entries("a", "team in (a,z),!x,!y", "c", "team in (c),!x", "probe", "own"), merge(stored, last, wanted), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(stored, merge(stored, nil, last)); diff != "" {
		t.Errorf("a new owner would write:\n%s", diff)
	}
	stored[0].FailurePolicy = new(registrationv1.Ignore)
	if untouched(stored, last) || !cmp.Equal(last, merge(stored, last, last)) {
		t.Error("an edit beside added terms is kept")
	}
}

func TestATermExemptsOnlyFromWhatAQuotaNeeds(t *testing.T) {
	quota := quotaspec.Compile(&v1alpha1.ClusterQuota{Spec: v1alpha1.ClusterQuotaSpec{Selector: v1alpha1.QuotaSelector{Labels: selector(t, "team=a")}}}, "fleet")
	plan := &Plan{Served: []*quotaspec.Quota{quota}, Hooks: func(*quotaspec.Quota) []route.Hook { return []route.Hook{{Name: "pod-gate"}} }}
	namespaces := []metav1.PartialObjectMetadata{
		{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"team": "a", "x": "1"}}},
		{ObjectMeta: metav1.ObjectMeta{Name: "b", Labels: map[string]string{"team": "b", "y": "1"}}},
	}
	for _, tc := range []struct {
		entry, own, added string
		exempt            bool
	}{
		{"pod-gate-1.shardfleet.dev", "team in (a,b)", "!x", true},
		{"pod-gate-1.shardfleet.dev", "team in (a,b)", "x notin (1)", true},
		{"pod-gate-1.shardfleet.dev", "team in (a,b)", "y", true},
		{"", "", "x in (2)", true},
		{"pod-gate-1.shardfleet.dev", "team in (a,b)", "!y,x notin (2),x,x in (1)", false},
		{"pod-gate-2.shardfleet.dev", "team in (b)", "!x", false},
		{"queue-job-label-1.shardfleet.dev", "", "!x", false},
	} {
		a := amendment{tc.entry, selector(t, tc.own).MatchExpressions, selector(t, tc.added).MatchExpressions}
		if served, problem := withoutExempt(plan, []amendment{a}, namespaces); (len(served) == 0) != tc.exempt || (problem != "") != tc.exempt {
			t.Errorf("%+v: %d quotas are served, with the problem %q", tc, len(served), problem)
		}
	}
}

func TestPoliciesAreComparedWithThoseShipped(t *testing.T) {
	read := func() policySet {
		set, err := shippedPolicies("123")
		if err != nil {
			t.Fatal(err)
		}
		return set
	}
	for name, tc := range map[string]struct {
		edit     func(policySet)
		accepted bool
	}{
		"no edit": {func(policySet) {}, true},
		"a further action": {func(s policySet) {
			s.bindings[0].Spec.ValidationActions = []registrationv1.ValidationAction{"Audit", "Deny"}
		}, true},
		"another release's": {func(s policySet) { s.policies[0].Labels[policyLabel], s.policies[0].Spec.Validations = "other", nil }, true},
		"no validation":     {func(s policySet) { s.policies[0].Spec.Validations = nil }, false},
		"no rule":           {func(s policySet) { s.policies[0].Spec.MatchConstraints.ResourceRules = nil }, false},
		"only a warning":    {func(s policySet) { s.bindings[0].Spec.ValidationActions = []registrationv1.ValidationAction{"Warn"} }, false},
		"a narrowed binding": {func(s policySet) {
			s.bindings[0].Spec.MatchResources = &registrationv1.MatchResources{ObjectSelector: selector(t, "x")}
		}, false},
	} {
		stored := read()
		tc.edit(stored)
		if _, err := read().compare(stored); (err == nil) != tc.accepted {
			t.Errorf("%s: got the error %v", name, err)
		}
	}
}

func TestTokensWaitForEveryReplica(t *testing.T) {
	lease := func(name, fleet, holder, report string) *coordinationv1.Lease {
		return &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: map[string]string{leasemeta.FleetLabel: fleet}, Annotations: map[string]string{leasemeta.ReportAnnotation: report},
			},
			Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder},
		}
	}
	const able, unable = `{"protocol":1,"epoch":2}`, `{"epoch":2}`
	for _, tc := range []struct {
		peer *coordinationv1.Lease
		want bool
	}{
		{lease("able", "fleet", "1", able), true},
		{lease("unable", "fleet", "1", unable), false},
		{lease("gone", "fleet", "", unable), true},
		{lease("starting", "fleet", "1", ""), true},
		{lease("foreign", "other", "1", unable), true},
	} {
		if got := takeTokens([]*coordinationv1.Lease{tc.peer, lease("self", "fleet", "1", able)}, "self"); got != tc.want {
			t.Errorf("beside a replica that is %s: got %t", tc.peer.Name, got)
		}
	}
}

func TestAnErrorLosesTheToken(t *testing.T) {
	if got := (credentials{token: "abc"}).redact(errors.New("denied: /demand/abc")).Error(); got != "denied: /demand/TOKEN" {
		t.Errorf("got %q", got)
	}
}
