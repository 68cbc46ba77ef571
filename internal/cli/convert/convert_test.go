package convert

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

// object writes one document. Its name may start with a namespace, or go on with more metadata.
func object(apiVersion, kind, name, spec string) string {
	if namespace, rest, ok := strings.Cut(strings.Split(name, ",")[0], "/"); ok {
		name = rest + ", namespace: " + namespace + name[len(namespace)+1+len(rest):]
	}
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}\n", apiVersion, kind, name, spec)
}

func kueue(kind, name, spec string) string { return object(kueueGroup+"/v1beta2", kind, name, spec) }
func older(kind, name, spec string) string { return object(kueueGroup+"/v1beta1", kind, name, spec) }
func native(name, spec string) string      { return object("v1", "ResourceQuota", name, spec) }
func crq(name, spec string) string {
	return object(openShiftGroup+"/v1", "ClusterResourceQuota", name, spec)
}
func target(kind, name, spec string) string {
	return object(admiraltyGroup+"/v1alpha1", kind, name, spec)
}

const oneGroup = "resourceGroups: [{coveredResources: [cpu], flavors: [{name: f, resources: [{name: cpu, nominalQuota: 1}]}]}]"

var plainFlavor = kueue("ResourceFlavor", "f", "")

func queueWith(spec string) string {
	return plainFlavor + kueue("ClusterQueue", "q", oneGroup+", "+spec)
}

func convertText(t *testing.T, text, namespace string) (Result, error) {
	t.Helper()
	return Convert(must(manifest.Read(manifest.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)}))(t), namespace)
}

func repeat(n int, format string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, ", ")
}

func TestConvert(t *testing.T) {
	const multiKueue = "controllerName: kueue.x-k8s.io/multikueue, parameters: {apiGroup: kueue.x-k8s.io, kind: MultiKueueConfig, name: set}"
	long := strings.Repeat("x", 70)
	runCases(t, map[string]conversion{
		"an omitted namespace selector stays omitted": {input: queueWith("namespaceSelector: null"), has: []string{`"runOn":"Hub"`}, lacks: []string{"namespaceSelector"}},
		"an empty namespace selector stays empty":     {input: queueWith("namespaceSelector: {}"), has: []string{`"namespaceSelector":{}`}},
		"stop policies carry over": {
			input: queueWith("stopPolicy: Hold") + kueue("LocalQueue", "a/l", "clusterQueue: q, stopPolicy: HoldAndDrain"),
			has:   []string{`"stopPolicy":"Hold"`, `"stopPolicy":"HoldAndDrain"`},
		},
		"v1beta1's defaults make no noise": {
			input: plainFlavor + older("ClusterQueue", "q", oneGroup+`, cohort: "", admissionChecks: [], fairSharing: {weight: 1},
				flavorFungibility: {whenCanBorrow: Borrow, whenCanPreempt: TryNextFlavor}, admissionScope: {admissionMode: NoAdmissionFairSharing}`),
			has: []string{`"name":"q"`},
		},
		"a field of the other version is unknown": {input: queueWith("admissionChecks: [a]"), findings: []string{"lost ClusterQueue spec.admissionChecks"}},
		"a missing flavor and an unused one are named": {
			input:    kueue("ClusterQueue", "q", oneGroup) + kueue("ResourceFlavor", "g", ""),
			findings: []string{"lost ClusterQueue spec.resourceGroups[0].flavors[0].name", "note ResourceFlavor "},
		},
		"v1beta1's MultiKueue chooses workers": {
			input: plainFlavor + older("ClusterQueue", "q", oneGroup+", admissionChecks: [mk]") + older("AdmissionCheck", "mk", multiKueue+", retryDelayMinutes: 15") +
				older("MultiKueueConfig", "set", "clusters: [w, gone]") + older("MultiKueueCluster", "w", "kubeConfig: {location: s}"),
			has: []string{
				`"runOn":"Workers"`, `"lostWorker":{"policy":"Requeue"}`, `"clusterSelector":{"matchLabels":{"worker-set.shardfleet.dev/set":"true"}}`,
				`"name":"w","labels":{"worker-set.shardfleet.dev/set":"true"}`, `"secretName":"s"`,
			},
			findings: []string{"note ClusterQueue ", "lost MultiKueueConfig spec.clusters[1]", "note MultiKueueCluster spec.kubeConfig.location"},
		},
		"without its config a MultiKueue queue takes every worker": {
			input: queueWith("admissionChecksStrategy: {admissionChecks: [{name: mk, onFlavors: [other]}]}") + kueue("AdmissionCheck", "mk", multiKueue),
			has:   []string{`"runOn":"Workers"`}, lacks: []string{"clusterSelector"},
			findings: []string{"lost ClusterQueue spec.admissionChecksStrategy.admissionChecks[0].onFlavors", "lost ClusterQueue spec.admissionChecksStrategy.admissionChecks[0]", "note ClusterQueue "},
		},
		"an absent check beside workers is taken for MultiKueue's": {
			input:    queueWith("admissionChecksStrategy: {admissionChecks: [{name: a}]}") + older("MultiKueueCluster", "w", "kubeConfig: {location: s}"),
			has:      []string{`"runOn":"Workers"`},
			findings: []string{"lost ClusterQueue spec.admissionChecksStrategy.admissionChecks[0]", "note ClusterQueue ", "note MultiKueueCluster spec.kubeConfig.location"},
		},
		"another controller's check leaves the queue on the hub": {
			input:    queueWith("admissionChecksStrategy: {admissionChecks: [{name: a}]}") + kueue("AdmissionCheck", "a", "controllerName: example.com/budget"),
			has:      []string{`"runOn":"Hub"`},
			findings: []string{"lost ClusterQueue spec.admissionChecksStrategy.admissionChecks[0]", "note AdmissionCheck "},
		},
		"a LocalQueue may leave its namespace to kubectl": {
			input: kueue("LocalQueue", "l", "clusterQueue: q"), lacks: []string{"namespace"}, findings: []string{"note LocalQueue spec.clusterQueue"},
		},
		"a LocalQueue that no label can name is left out": {input: kueue("LocalQueue", "a/"+long, "clusterQueue: q"), lacks: []string{long}, findings: []string{"lost LocalQueue "}},
		"a cluster-scoped object drops a namespace":       {input: plainFlavor + kueue("ClusterQueue", "a/q", oneGroup), namespace: "b", has: []string{`"metadata":{"name":"q"}`}},
		"the default namespace fills in and never overrides": {
			input: native("r", "") + native("a/r", ""), namespace: "b", has: []string{`"name":"a.r"`, `"name":"b.r"`, `"kubernetes.io/metadata.name":"b"`},
		},
		"names of different namespaces never collide": {input: native("a-b/c", "") + native("a/b-c", ""), has: []string{`"name":"a-b.c"`, `"name":"a.b-c"`}},
		"names of different kinds are kept apart": {
			input: native("a/r", "") + crq("a.r", "selector: {annotations: {k: v}}"), has: []string{`"name":"a.r"`, `"name":"a.r-`}, findings: []string{"note ResourceQuota metadata.name"},
		},
		"a long worker's name is shortened": {
			input: older("MultiKueueCluster", long, "kubeConfig: {location: s}"), has: []string{long[:56] + "-"}, lacks: []string{long[:57]},
			findings: []string{"note MultiKueueCluster metadata.name", "note MultiKueueCluster spec.kubeConfig.location"},
		},
		"kube-system keeps its quota":      {input: native("kube-system/r", ""), lacks: []string{"ClusterQuota"}, findings: []string{"lost ResourceQuota "}},
		"a deleted object is left out":     {input: native(`a/r, deletionTimestamp: "2026-01-01T00:00:00Z"`, ""), lacks: []string{"ClusterQuota"}, findings: []string{"note ResourceQuota "}},
		"AAQ's copy needs its original":    {input: crq("a-non-schedulable-resources-managed-crq-x", ""), lacks: []string{"ClusterQuota"}, findings: []string{"lost ClusterResourceQuota "}},
		"an unknown version is named":      {input: object(kueueGroup+"/v1alpha1", "ClusterQueue", "q", ""), findings: []string{"lost ClusterQueue "}},
		"a repeated scope is written once": {input: native("a/r", "scopes: [BestEffort, BestEffort]"), has: []string{`"scopes":["BestEffort"]`}},
		"many limits make several quotas": {
			input: native("a/r", "hard: {"+repeat(65, "count/k%02d.x.io: 1")+"}"),
			has:   []string{`"name":"a.r"`, `"name":"a.r-2"`, `"count/k63.x.io":"1"}`, `"hard":{"count/k64.x.io":"1"}`}, findings: []string{"note ResourceQuota spec.hard"},
		},
		"image streams are counted under the standard key, at the lower limit": {
			input: native("a/r", "hard: {count/imagestreams.image.openshift.io: 5, openshift.io/imagestreams: 10}"),
			has:   []string{`"hard":{"count/imagestreams.image.openshift.io":"5"}`}, findings: []string{"lost ResourceQuota spec.hard[openshift.io/imagestreams]"},
		},
		"a flavor keeps twenty resources": {
			input: plainFlavor + kueue("ClusterQueue", "q", "resourceGroups: [{coveredResources: ["+repeat(20, "x.io/r%d")+"], "+
				"flavors: [{name: f, resources: ["+repeat(20, "{name: x.io/r%d, nominalQuota: 1}")+"]}]}]"),
			has: []string{`"x.io/r0":"1"`, `"x.io/r19":"1"`},
		},
		"numbers and words stay what was meant": {
			input: native("a/r, labels: {version: 1.10, approved: no}", "hard: {pods: 0x10, cpu: .5, memory: 1e9, secrets: 1_000}"),
			has:   []string{`"approved":"no","version":"1.10"`, `"cpu":"500m","memory":"1e9","pods":"16","secrets":"1k"`},
		},
		"owners, finalizers and the old system's keys are named": {
			input: native("a/r, ownerReferences: [{kind: Tenant}], finalizers: [example.com/f], annotations: {kueue.x-k8s.io/k: v, kept: v, meta.helm.sh/release-name: r}", ""),
			has:   []string{`"annotations":{"kept":"v"}`},
			findings: []string{
				"lost ResourceQuota metadata.annotations[kueue.x-k8s.io/k]", "lost ResourceQuota metadata.ownerReferences[0]", "lost ResourceQuota metadata.finalizers[0]",
			},
		},
		"an export of one object at two times counts once": {
			input: native("a/r, resourceVersion: '1', annotations: {meta.helm.sh/release-name: r}", "hard: {pods: 1, cpu: 2}") + native("a/r", "hard: {cpu: '2', pods: 1}"),
			has:   []string{`"name":"a.r"`}, lacks: []string{`"name":"a.r-`},
		},
		"an empty expression excludes every label": {
			input: target("ClusterTarget", "t", "kubeconfigSecret: {namespace: a, name: s}, excludedLabelsRegexp: ''"),
			has:   []string{`"excludedLabelsRegexp":".*"`}, findings: []string{"note ClusterTarget spec.kubeconfigSecret"},
		},
	})
}

type conversion struct {
	input, namespace string
	// has and lacks are parts of the output as JSON. findings are each a severity, a kind and a field.
	has, lacks, findings []string
}

func runCases(t *testing.T, cases map[string]conversion) {
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			result := must(convertText(t, tc.input, tc.namespace))(t)
			output := string(must(json.Marshal(result.Objects))(t))
			for _, part := range tc.has {
				if !strings.Contains(output, part) {
					t.Errorf("the output lacks %s:\n%s", part, output)
				}
			}
			for _, part := range tc.lacks {
				if strings.Contains(output, part) {
					t.Errorf("the output has %s:\n%s", part, output)
				}
			}
			var findings []string
			for _, f := range result.Findings {
				findings = append(findings, fmt.Sprint(f.Severity, " ", strings.Fields(f.Object)[0], " ", f.Field))
			}
			if diff := cmp.Diff(tc.findings, findings); diff != "" {
				t.Errorf("findings (-want +got):\n%s", diff)
			}
		})
	}
}

func TestInvalidInputIsRefused(t *testing.T) {
	group := func(covered, resources string) string {
		return kueue("ClusterQueue", "q", "resourceGroups: [{coveredResources: ["+covered+"], flavors: [{name: f, resources: ["+resources+"]}]}]")
	}
	for _, tc := range []struct{ input, want string }{
		{native("r", ""), "<stdin>:2: ResourceQuota r: metadata.namespace: the ClusterQuota must select it: set it, or give --namespace"},
		{native("a/R_", ""), `metadata.name: "R_" is invalid`},
		{native("a/", ""), "metadata.name: is required"},
		{native("a/r", "hard: {cpu: 1}") + native("a/r", "hard: {cpu: 2}"), "<stdin>:4: ResourceQuota a/r: it is also at <stdin>:2, and the two differ"},
		{native("a/r", "hard: [cpu]"), "spec.hard: must be a mapping, not a list"},
		{native("a/r", "hard: {memory: 4GB}"), `spec.hard.memory: "4GB" is not a quantity`},
		{native("a/r", "hard: {memory: Gi}"), `"Gi" is not a quantity`},
		{native("a/r", "hard: {requests.cpu: }"), "spec.hard[requests.cpu]: needs an amount"},
		{native("a/r", "hard: {cpu: 1e-999999999}"), "is not a quantity"},
		{native("a/r", "hard: {cpu: 1e5000000}"), "is not a quantity"},
		{native("a/r", "hard: {cpu: 1e99}"), "too large"},
		{native("a/r", "hard: {cpu: -1}"), "-1 is negative"},
		{native("a/r", "hard: {pods: 1.5}"), "must be a whole number"},
		{native("a/r", "hard: {services: 1}, scopes: [Terminating]"), "cannot apply to services"},
		{native("a/r", "scopes: [Terminating, NotTerminating]"), "no pod is both Terminating and NotTerminating"},
		{native("a/r", "scopes: [Sometimes]"), `spec.scopes[0]: "Sometimes" is not one of`},
		{native(`a/r, labels: {"k\e[2J": v}`, ""), `metadata.labels[k\x1b[2J]`},
		{crq("c", "quota: {hard: {pods: 1}}"), "spec.selector: it needs labels or annotations"},
		{crq("c", "selector: {labels: {team: a}}"), "spec.selector.labels.team: a selector has only matchLabels and matchExpressions"},
		{crq("c", "selector: {annotations: {"+repeat(17, "k%d: v")+"}}"), "at most 16 annotations"},
		{queueWith("namespaceSelector: {matchExpressions: [{key: k, operator: In}]}"), "spec.namespaceSelector.matchExpressions[0]: values: Required"},
		{queueWith("queueingStrategy: LIFO"), `spec.queueingStrategy: "LIFO" is not one of`},
		{group("cpu, memory", "{name: cpu, nominalQuota: 1}"), "it lacks memory"},
		{group("cpu", "{name: cpu, nominalQuota: 1}, {name: cpu, nominalQuota: 2}"), `"cpu" is listed twice`},
		{group("", ""), "needs coveredResources and flavors"},
		{kueue("ResourceFlavor", "f", "tolerations: [{value: v}]"), "it needs a key"},
		{kueue("ResourceFlavor", "f", "nodeLabels: {"+repeat(9, "k%d: v")+"}"), "at most 8 nodeLabels"},
		{kueue("ResourceFlavor", "f", "nodeTaints: [{key: k}]"), "spec.nodeTaints[0].effect: is required"},
		{queueWith("cohortName: Big"), `spec.cohortName: "Big" is invalid`},
		{queueWith("cohortName: c, fairSharing: {weight: -1}"), "spec.fairSharing.weight: -1 is negative"},
		{queueWith("preemption: {reclaimWithinCohort: All}"), `"All" is not one of`},
		{member("q", "c", group1("cpu", "f", "nominalQuota: 1, lendingLimit: 2")), "the lendingLimit of cpu is more than its nominalQuota"},
		{kueue("Cohort", "a", "parentName: b") + kueue("Cohort", "b", "parentName: a") + queueWith("cohortName: a"), "Cohort a: spec.parentName: the cohort is its own ancestor"},
		{kueue("Cohort", "a", "parentName: a"), "its own ancestor"},
		{class("p", "value: 2147483648"), "value: needs a whole number of at most 32 bits"},
		{class("p", "description: d"), "value: needs a whole number"},
		{kueue("LocalQueue", "a/l", ""), "spec.clusterQueue: is required"},
		{kueue("MultiKueueCluster", "w", "kubeConfig: {location: s}"), "spec.clusterSource.kubeConfig.location: is required"},
		{target("Target", "a/t", ""), "either self: true or a kubeconfigSecret"},
		{target("Target", "a/t", "kubeconfigSecret: {name: s}, excludedLabelsRegexp: '('"), "missing closing )"},
	} {
		result, err := convertText(t, tc.input, "")
		if err == nil || !strings.Contains(err.Error(), tc.want) || len(result.Objects) > 0 {
			t.Errorf("%sgave %d objects and the error %v, want %q", tc.input, len(result.Objects), err, tc.want)
		}
	}
}
