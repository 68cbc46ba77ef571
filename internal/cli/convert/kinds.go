package convert

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

const (
	kueueGroup     = "kueue.x-k8s.io"
	aaqGroup       = "aaq.kubevirt.io"
	openShiftGroup = "quota.openshift.io"
	admiraltyGroup = "multicluster.admiralty.io"
)

var versions = map[string][]string{
	kueueGroup:     {"v1beta1", "v1beta2"},
	aaqGroup:       {"v1alpha1"},
	openShiftGroup: {"v1"},
	admiraltyGroup: {"v1alpha1"},
	"":             {"v1"},
}

type kind struct {
	group, name string
	convert     func(*converter, *manifest.Object)
	namespaced  bool
	// usedUntilGone means that a deleted object stays in force while a queue refers to it.
	usedUntilGone bool
}

// kinds is in the order of conversion: each comes after those that it refers to, and an earlier one keeps
// a name that a later one also wants.
var kinds = []*kind{
	{group: kueueGroup, name: "ResourceFlavor", convert: (*converter).resourceFlavor, usedUntilGone: true},
	{group: kueueGroup, name: "MultiKueueConfig", convert: (*converter).multiKueueConfig},
	{group: kueueGroup, name: "AdmissionCheck", convert: (*converter).admissionCheck, usedUntilGone: true},
	{group: kueueGroup, name: "MultiKueueCluster", convert: (*converter).multiKueueCluster},
	{group: kueueGroup, name: "WorkloadPriorityClass", convert: (*converter).priorityClass},
	{group: kueueGroup, name: "Cohort", convert: (*converter).cohort},
	{group: kueueGroup, name: "ClusterQueue", convert: (*converter).clusterQueue},
	{group: kueueGroup, name: "LocalQueue", convert: (*converter).localQueue, namespaced: true},
	{group: admiraltyGroup, name: "ClusterTarget", convert: (*converter).target},
	{group: admiraltyGroup, name: "Target", convert: (*converter).target, namespaced: true},
	{group: openShiftGroup, name: "ClusterResourceQuota", convert: (*converter).clusterResourceQuota},
	{group: aaqGroup, name: "ApplicationAwareClusterResourceQuota", convert: (*converter).clusterResourceQuota},
	{group: "", name: "ResourceQuota", convert: (*converter).resourceQuota, namespaced: true},
	{group: aaqGroup, name: "ApplicationAwareResourceQuota", convert: (*converter).resourceQuota, namespaced: true},
}

// instead says what to do about the kinds whose effect is lost.
var instead = map[string]string{
	"ProvisioningRequestConfig." + kueueGroup: "Shardfleet asks for no nodes: set autoscaling on a RemoteCluster whose worker adds them for pending pods",
	"Workload." + kueueGroup:                  "Shardfleet adopts no Job: let it finish under Kueue",
	"Configuration.config." + kueueGroup:      "set each queue's start and lostWorker, and each Cohort's halfLife, in place of waitForPodsReady, workerLostTimeout and usageHalfLifeTime",

	"AAQ." + aaqGroup: "write rules in the ClusterQuotas in place of its calculators",
	"ApplicationAwareAppliedClusterResourceQuota." + aaqGroup: "it is a view: export the ApplicationAwareClusterResourceQuota itself",
	"AppliedClusterResourceQuota." + openShiftGroup:           "it is a view: export the ClusterResourceQuota itself",

	"Source." + admiraltyGroup:        "shardfleet join makes the hub's account on a worker",
	"ClusterSource." + admiraltyGroup: "shardfleet join makes the hub's account on a worker",
}

// needless says why some kinds that are often found beside those that convert need no converting.
var needless = map[string]string{
	"Topology." + kueueGroup:                "a Job's annotation names the node label itself",
	"PriorityClass.scheduling.k8s.io":       "keep it, and make it on the workers too",
	"Secret":                                "credentials are never printed: copy a worker's kubeconfig to the fleet's namespace yourself",
	"LimitRange":                            "keep it, as Shardfleet prices pods by it",
	"Kustomization.kustomize.config.k8s.io": "pipe the output of kubectl kustomize to -f -",
}

// kindOf returns an object's kind, or else why it is not read and whether that loses anything.
func kindOf(obj *manifest.Object) (*kind, Severity, string) {
	gvk := schema.FromAPIVersionAndKind(obj.APIVersion, obj.Kind)
	key := gvk.GroupKind().String()
	i := slices.IndexFunc(kinds, func(k *kind) bool { return strings.EqualFold(k.name, gvk.Kind) })
	switch {
	case gvk.Group == v1alpha1.GroupVersion.Group:
		return nil, Note, "it is Shardfleet's already"
	case i >= 0 && kinds[i].group != gvk.Group:
		return nil, Lost, fmt.Sprintf("its apiVersion is %.100s, and the %s that import reads is in the group %q", obj.APIVersion, kinds[i].name, kinds[i].group)
	case i >= 0 && kinds[i].name != gvk.Kind:
		return nil, Lost, "its kind is spelt " + kinds[i].name
	case i >= 0 && slices.Contains(versions[gvk.Group], gvk.Version):
		return kinds[i], "", ""
	case i >= 0:
		return nil, Lost, fmt.Sprintf("its apiVersion is %.100s: export it as %s", obj.APIVersion, strings.Join(versions[gvk.Group], " or "))
	case instead[key] != "":
		return nil, Lost, instead[key]
	case needless[key] != "":
		return nil, Note, needless[key]
	case ofSource(gvk.Group) || gvk.Group == openShiftGroup:
		return nil, Lost, fmt.Sprintf("import does not read this kind of %.100s", obj.APIVersion)
	}
	return nil, Note, "it is not a queue or a quota: keep it as it is"
}
