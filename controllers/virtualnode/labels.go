package virtualnode

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

const (
	roleDomain = "node-role.kubernetes.io"
	// excludeDisruptionLabel keeps dead workers out of the count by which the node lifecycle
	// controller decides to slow or stop evictions on the hub.
	excludeDisruptionLabel = "node.kubernetes.io/exclude-disruption"
)

// identity returns the labels that say what a virtual node is. The fleet always restores them.
func identity(cluster string) labels.Set {
	return labels.Set{
		v1alpha1.VirtualNodeLabel:        cluster,
		roleDomain + "/virtual":          "",
		corev1.LabelNodeExcludeBalancers: "true",
		excludeDisruptionLabel:           "true",
	}
}

// shownKey moves a worker's label into a domain that means nothing on the hub. Under its own key, any
// label could make an empty domain of a topology spread, or put the node in an autoscaler's pool.
func shownKey(key string) (shown string, valid bool) {
	shown = v1alpha1.WorkerLabelDomain + "/" + key
	if domain, name, qualified := strings.Cut(key, "/"); qualified {
		shown = domain + "." + v1alpha1.WorkerLabelDomain + "/" + name
	}
	return shown, len(validation.IsQualifiedName(shown)) == 0
}

// setLabels merges three ways: the node's labels, the worker's, and those that were copied last
// time. A label that anyone else has added or changed is theirs, even if the worker has its key.
func setLabels(node *corev1.Node, cluster string, worker labels.Set, excluded func(label string) bool) {
	merged := labels.Set{}
	maps.Copy(merged, node.Labels)
	for label := range strings.SplitSeq(node.Annotations[v1alpha1.WorkerLabelsAnnotation], ",") {
		if key, value, ok := strings.Cut(label, "="); ok && merged[key] == value {
			delete(merged, key)
		}
	}
	// A spread over hosts counts every node that has this label, whatever its taints.
	delete(merged, corev1.LabelHostname)
	copied := labels.Set{}
	for key, value := range worker {
		if shown, valid := shownKey(key); valid && !merged.Has(shown) && !excluded(key+"="+value) {
			merged[shown], copied[shown] = value, value
		}
	}
	maps.Copy(merged, identity(cluster))
	node.Labels = merged
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.WorkerLabelsAnnotation, copied.String())
}
