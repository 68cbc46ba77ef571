package convert

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// group1 writes a resource group of one resource and one flavor.
func group1(name, flavor, amounts string) string {
	return fmt.Sprintf("{coveredResources: [%s], flavors: [{name: %s, resources: [{name: %[1]s, %[3]s}]}]}", name, flavor, amounts)
}

func member(name, cohort string, groups ...string) string {
	return kueue("ClusterQueue", name, "cohortName: "+cohort+", resourceGroups: ["+strings.Join(groups, ", ")+"]")
}

func class(name, fields string) string {
	return fmt.Sprintf("---\n{apiVersion: %s/v1beta2, kind: WorkloadPriorityClass, metadata: {name: %s}, %s}\n", kueueGroup, name, fields)
}

func plainFlavors(names ...string) (text string) {
	for _, name := range names {
		text += kueue("ResourceFlavor", name, "")
	}
	return text
}

func TestQueuePolicies(t *testing.T) {
	const unusual = `flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: Preempt, preference: PreemptionOverBorrowing},
		preemption: {reclaimWithinCohort: Any, borrowWithinCohort: {policy: LowerPriority, maxPriorityThreshold: 0}}, `
	twoFlavors := "resourceGroups: [" + group("cpu", "f=1", "g=1") + "]"
	var classes string
	for i := range maxPriorities + 1 {
		classes += class(fmt.Sprintf("p%02d", i), "value: 1")
	}
	runCases(t, map[string]conversion{
		"Kueue's defaults are written out": {
			input: queueWith(""), has: []string{`"queueingStrategy":"BestEffortFIFO"`, `"reclaim":"Never"`, `"maxAttempts":2147483647`},
			lacks: []string{"cohort", "weight", "priorities", "fairSharing", "lostWorker", "Limit"},
		},
		"preemption carries over": {
			input: queueWith("cohortName: c, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: LowerPriority}"),
			has:   []string{`"withinQueue":"LowerOrNewerEqualPriority","reclaim":"LowerPriority"`},
		},
		"other ways to choose a flavor or a victim are lost": {
			input: plainFlavors("f", "g") + older("ClusterQueue", "q", unusual+"cohort: c, concurrentAdmissionPolicy: {migration: {}}, "+twoFlavors),
			findings: []string{
				"lost ClusterQueue spec.flavorFungibility.whenCanBorrow", "lost ClusterQueue spec.flavorFungibility.whenCanPreempt", "lost ClusterQueue spec.flavorFungibility.preference",
				"lost ClusterQueue spec.preemption.borrowWithinCohort.policy", "lost ClusterQueue spec.concurrentAdmissionPolicy",
			},
		},
		"without a cohort they had no effect": {
			input: plainFlavors("f", "g") + older("ClusterQueue", "q", unusual+"fairSharing: {weight: 2}, "+twoFlavors), lacks: []string{"weight"},
			findings: []string{
				"note ClusterQueue spec.flavorFungibility.whenCanBorrow", "note ClusterQueue spec.flavorFungibility.whenCanPreempt", "note ClusterQueue spec.flavorFungibility.preference",
				"note ClusterQueue spec.preemption.reclaimWithinCohort", "note ClusterQueue spec.preemption.borrowWithinCohort.policy", "note ClusterQueue spec.fairSharing.weight",
			},
		},
		"nor had the order of one flavor": {
			input:    queueWith("cohortName: c, flavorFungibility: {whenCanBorrow: TryNextFlavor}"),
			findings: []string{"note ClusterQueue spec.flavorFungibility.whenCanBorrow"},
		},
		"a flavor with devices loses its place before one without": {
			input:    plainFlavors("f", "g") + member("q", "c", group("x.io/gpu", "f=1", "g=0")),
			findings: []string{"lost ClusterQueue spec.resourceGroups[0].flavors[0].name"},
		},
		"it keeps its place after one": {input: plainFlavors("f", "g") + member("q", "c", group("x.io/gpu", "f=0", "g=1"))},
		"every queue lists the priority classes, highest first": {
			input: class("low", "value: -5") + class("top", "value: 9") + queueWith("") + kueue("ClusterQueue", "r", oneGroup),
			has:   []string{`"priorities":[{"name":"top","value":9},{"name":"low","value":-5}]`}, findings: []string{"note WorkloadPriorityClass "},
		},
		"a queue lists only so many": {
			input: classes + queueWith(""), has: []string{"p63"}, lacks: []string{"p64"}, findings: []string{"note WorkloadPriorityClass ", "lost WorkloadPriorityClass "},
		},
		"a priority class needs a queue": {input: class("p", "value: 1"), findings: []string{"note WorkloadPriorityClass ", "lost WorkloadPriorityClass "}},
		"LocalQueues share by their weights": {
			input: queueWith("admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}") +
				kueue("LocalQueue", "a/l", "clusterQueue: q, fairSharing: {weight: 1.5}") + kueue("LocalQueue", "b/l", "clusterQueue: q"),
			has:      []string{`"fairSharing":"LocalQueues"`, `"namespace":"a"},"spec":{"clusterQueue":"q","weight":3}`, `"namespace":"b"},"spec":{"clusterQueue":"q","weight":2}`},
			findings: []string{"note ClusterQueue spec.admissionScope.admissionMode", "note LocalQueue spec.fairSharing.weight"},
		},
		"the LocalQueue named default takes unlabelled Jobs": {
			input: queueWith("") + kueue("LocalQueue", "a/default", "clusterQueue: q"), has: []string{`"default":true`}, findings: []string{"note LocalQueue metadata.name"},
		},
		"taints carry over": {
			input: kueue("ResourceFlavor", "f", "nodeTaints: [{key: k, value: v, effect: NoExecute}]") + kueue("ClusterQueue", "q", oneGroup),
			has:   []string{`"nodeTaints":[{"key":"k","value":"v","effect":"NoExecute"}]`},
		},
		"topology is lost on the hub": {
			input:    kueue("Topology", "t", "levels: [{nodeLabel: rack}]") + kueue("ResourceFlavor", "f", "topologyName: t") + kueue("ClusterQueue", "q", oneGroup),
			findings: []string{"note Topology ", "lost ClusterQueue spec.resourceGroups[0].flavors[0].name"},
		},
		"others' objects are no loss, unless they look misspelt": {
			input: object("v1", "Namespace", "a", "") + object("apps/v1", "Deployment", "a/d", "") + object("shardfleet.dev/v1alpha1", "Cohort", "c", "") +
				object("kueue.k8s.io/v1beta2", "Cohort", "c", "") + kueue("Novelty", "n", ""),
			findings: []string{"note Namespace ", "note Deployment ", "note Cohort ", "lost Cohort ", "lost Novelty "},
		},
	})
}

func TestCohorts(t *testing.T) {
	room := func(flavor, amounts string) string { return "resourceGroups: [" + group1("cpu", flavor, amounts) + "]" }
	cpus := group1("cpu", "f", "nominalQuota: 4")
	runCases(t, map[string]conversion{
		"a cohort that is only named is left to the fleet": {
			input: plainFlavor + older("ClusterQueue", "q", oneGroup+", cohort: c"), has: []string{`"cohort":"c"`}, lacks: []string{`"Cohort"`},
		},
		"limits carry over, zero too": {
			input: plainFlavor + member("q", "c", group1("cpu", "f", "nominalQuota: 4, borrowingLimit: 0, lendingLimit: 3")),
			has:   []string{`"quota":{"cpu":"4"},"borrowingLimit":{"cpu":"0"},"lendingLimit":{"cpu":"3"}`},
		},
		"a lone queue's limits had no effect": {
			input: plainFlavor + member("q", `""`, group1("cpu", "f", "nominalQuota: 4, lendingLimit: 3")), lacks: []string{"Limit"},
			findings: []string{"note ClusterQueue spec.resourceGroups[0].flavors[0].resources[0].lendingLimit"},
		},
		"a cohort keeps its room and its labels": {
			input: older("Cohort", "c, labels: {k: v}", room("f", "nominalQuota: 7")),
			has:   []string{`"metadata":{"name":"c","labels":{"k":"v"}},"spec":{"flavors":[{"name":"f","quota":{"cpu":"7"}}]}`},
		},
		"a tree becomes its root, with all its room": {
			input: kueue("Cohort", "a", "parentName: b, fairSharing: {weight: 2}, "+room("f", "nominalQuota: 1, lendingLimit: 9")) +
				kueue("Cohort", "b", "parentName: top, "+room("f", "nominalQuota: 2")) + plainFlavor + member("q", "a", cpus),
			has:   []string{`"metadata":{"name":"top"},"spec":{"flavors":[{"name":"f","quota":{"cpu":"3"}}]}`, `"cohort":"top"`},
			lacks: []string{`"name":"a"`, `"name":"b"`},
			findings: []string{
				"lost Cohort spec.resourceGroups[0].flavors[0].resources[0].lendingLimit", "lost Cohort spec.fairSharing.weight",
				"lost Cohort spec.parentName", "lost Cohort spec.parentName",
			},
		},
		"two ResourceFlavors never share a name": {
			input: plainFlavors("x-y", "x.y") + member("q", "c", group("cpu", "x-y=1")) + member("r", "c", group("cpu", "x.y=2")),
			has:   []string{`"name":"x-y","quota":{"cpu":"1"}`, `"name":"x-y-`}, lacks: []string{`"name":"x-y","quota":{"cpu":"2"}`},
			findings: []string{"note ClusterQueue spec.resourceGroups[0].flavors[0].name"},
		},
		"the same groups in any order join in one flavor, which gets the cohort's room": {
			input: plainFlavors("f", "g") + member("q", "c", cpus, group("memory", "g=1")) + member("r", "c", group("memory", "g=1"), cpus) + kueue("Cohort", "c", room("f", "nominalQuota: 7")),
			has:   []string{`"flavors":[{"name":"f-g","quota":{"cpu":"7"}}]`}, lacks: []string{"g-f"},
			findings: []string{"note ClusterQueue spec.resourceGroups[1].flavors[0].name", "note ClusterQueue spec.resourceGroups[1].flavors[0].name"},
		},
		"different groups cannot lend to each other": {
			input: plainFlavors("f", "g") + member("q", "c", cpus, group("memory", "g=1")) + member("r", "c", cpus) + kueue("Cohort", "c", room("f", "nominalQuota: 20")),
			has:   []string{`"flavors":[{"name":"f-g","quota":{"cpu":"10"}},{"name":"f","quota":{"cpu":"10"}}]`},
			findings: []string{
				"note ClusterQueue spec.resourceGroups[1].flavors[0].name", "lost ClusterQueue spec.resourceGroups[0].flavors[0]", "lost Cohort spec.resourceGroups[0].flavors[0]",
			},
		},
	})
}

func TestWeightsKeepTheirRatios(t *testing.T) {
	for _, tc := range []struct {
		weights string
		want    []int32
		losses  int
	}{
		{"2 4 null", []int32{2, 4, 1}, 0},
		{"0.5 0.75 null", []int32{2, 3, 4}, 0},
		{"2n 1", []int32{1, 500_000_000}, 0},
		{"10G 40G", []int32{250_000_000, 1_000_000_000}, 0},
		{"0 1 2", []int32{1, 1000, 2000}, 1},
		{"0", []int32{1}, 1},
		{"2n 1E", []int32{1, 1_000_000_000}, 1},
	} {
		input := plainFlavor + kueue("ClusterQueue", "z", oneGroup+", cohortName: other, fairSharing: {weight: 0.1}")
		for i, weight := range strings.Fields(tc.weights) {
			input += kueue("ClusterQueue", fmt.Sprint("q", i), oneGroup+", cohortName: c, fairSharing: {weight: "+weight+"}")
		}
		result := must(convertText(t, input, ""))(t)
		var got []int32
		for _, obj := range result.Objects[:len(tc.want)] {
			got = append(got, max(obj.(*v1alpha1.ClusterQueue).Spec.Weight, 1))
		}
		if !slices.Equal(got, tc.want) || result.Losses() != tc.losses {
			t.Errorf("%s became %v with the findings %v, want %v and %d losses", tc.weights, got, result.Findings, tc.want, tc.losses)
		}
	}
}
