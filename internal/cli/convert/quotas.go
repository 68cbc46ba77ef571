package convert

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// The bounds of a ClusterQuota's schema.
const (
	maxQuotaName           = 200
	maxQuotaKeys           = 64
	maxSelectorAnnotations = 16
)

// OpenShift's own key for image streams, which only its own quotas count, and the standard one.
const (
	imageStreams      = "openshift.io/imagestreams"
	countImageStreams = countPrefix + "imagestreams.image.openshift.io"
)

// resourceQuota converts a quota of one namespace: Kubernetes' own, or AAQ's.
func (c *converter) resourceQuota(obj *manifest.Object) {
	switch {
	case obj.Namespace == "":
		obj.Field("metadata", "namespace").Fail("the ClusterQuota must select it: set it, or give --namespace")
	case obj.Namespace == metav1.NamespaceSystem:
		c.skip(obj, Lost, "no ClusterQuota selects %s: keep this quota", metav1.NamespaceSystem)
	case obj.Field("metadata", "labels", v1alpha1.NamespacePartitionLabel).Present():
		c.skip(obj, Note, "Shardfleet keeps it for a ClusterQuota")
	case c.skipManagedByAAQ(obj, "-non-schedulable-resources-managed-rq-x", "ApplicationAwareResourceQuota"):
	default:
		own := &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: obj.Namespace}}
		c.quota(obj, obj.Field("spec"), v1alpha1.QuotaSelector{Labels: own})
	}
}

// clusterResourceQuota converts a quota of many namespaces: OpenShift's, or AAQ's, which has the same spec.
func (c *converter) clusterResourceQuota(obj *manifest.Object) {
	if c.skipManagedByAAQ(obj, "-non-schedulable-resources-managed-crq-x", "ApplicationAwareClusterResourceQuota") {
		return
	}
	v := obj.Field("spec", "selector")
	selector := v1alpha1.QuotaSelector{Labels: readSelector(v.Field("labels")), Annotations: v.Field("annotations").TextMap()}
	switch annotations := len(selector.Annotations); {
	case annotations > maxSelectorAnnotations:
		v.Field("annotations").Fail("a ClusterQuota selects by at most %d annotations", maxSelectorAnnotations)
	case annotations == 0 && selector.Labels == nil:
		v.Fail("it needs labels or annotations")
	case annotations == 0 && selectsAll(selector.Labels):
		// An empty selector is refused here, and every namespace has this label.
		selector.Labels.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpExists}}
		c.note(v.Field("labels"), "it selects every namespace, which here leaves out %s and the fleet's", metav1.NamespaceSystem)
	}
	c.quota(obj, obj.Field("spec", "quota"), selector)
}

// skipManagedByAAQ skips a quota in which AAQ repeats the keys of its own that are not for pods.
func (c *converter) skipManagedByAAQ(obj *manifest.Object, suffix, ownerKind string) bool {
	owner, managed := strings.CutSuffix(obj.Name, suffix)
	switch {
	case !managed:
	case c.has(ownerKind, obj.Namespace, owner):
		c.skip(obj, Note, "AAQ keeps it for %s %s, which has the same limits", ownerKind, owner)
	default:
		c.skip(obj, Lost, "AAQ keeps it for %s %s, which is not in the input: add that", ownerKind, owner)
	}
	return managed
}

// quota converts a ResourceQuota's spec.
func (c *converter) quota(obj *manifest.Object, v *manifest.Value, selector v1alpha1.QuotaSelector) {
	quota := &v1alpha1.ClusterQuota{
		ObjectMeta: c.metadata(obj, c.clusterName(obj, "ClusterQuota", maxQuotaName)),
		Spec:       v1alpha1.ClusterQuotaSpec{Selector: selector},
	}
	readScopes(v, &quota.Spec)
	quota.Spec.Hard = c.hard(obj, v.Field("hard"), quotaspec.Scopes(quota.Spec))
	if len(obj.Errs) > 0 {
		return
	}
	// The webhook makes the same check.
	if err := quotaspec.Compile(quota, "").Err; err != nil {
		for problem := range strings.Lines(err.Error()) {
			v.Fail("as a ClusterQuota: %.600s", strings.TrimSpace(problem))
		}
	}
	if len(quota.Spec.Hard) <= maxQuotaKeys {
		c.emit("ClusterQuota", quota)
		return
	}

	// Quotas with one selector all apply, so together they mean the same.
	var names []string
	for keys := range slices.Chunk(resources.Names(quota.Spec.Hard), maxQuotaKeys) {
		part := quota.DeepCopy()
		if len(names) > 0 {
			part.Name = c.claim("ClusterQuota", fmt.Sprintf("%s-%d", quota.Name, len(names)+1), maxQuotaName, obj.Kind)
		}
		part.Spec.Hard = resources.List{}
		for _, key := range keys {
			part.Spec.Hard[key] = quota.Spec.Hard[key]
		}
		names = append(names, part.Name)
		c.emit("ClusterQuota", part)
	}
	c.note(v.Field("hard"), "a ClusterQuota has at most %d limits, so these are shared among %s", maxQuotaKeys, strings.Join(names, ", "))
}

// hard reports as lost each limit that nothing would count against.
func (c *converter) hard(obj *manifest.Object, v *manifest.Value, scopes []corev1.ScopedResourceSelectorRequirement) resources.List {
	hard := resources.List{}
	limitsCompute := false
	for _, limit := range v.Fields() {
		key, amount := limit.Key(), limit.Quantity()
		if key == imageStreams {
			key = countImageStreams
		}
		of, inert := subjectOf(key)
		switch scope := excludingScope(of, scopes); {
		case strings.HasSuffix(key, "/vmi"):
			c.lose(limit, "the limit is kept, but nothing counts against it until a rule in spec.rules says what a virtual machine costs")
		case inert != "":
			c.lose(limit, "%s", inert)
			continue
		case scope != "" && strings.Contains(key, "/"):
			c.lose(limit, "nothing that it counts can be in the scope %s: give the key a quota of its own", scope)
			continue
		case limit.Key() == imageStreams:
			c.lose(limit, "it becomes %s, against which OpenShift does not check a stream that an image import makes", key)
		case slices.Contains(plainQuotaKeys, key) && (strings.HasSuffix(key, "cpu") || strings.HasSuffix(key, "memory")):
			limitsCompute = true
		}
		if other, twice := hard[corev1.ResourceName(key)]; twice {
			amount = resources.Min(amount, other)
		}
		hard[corev1.ResourceName(key)] = amount
	}
	if limitsCompute && strings.HasPrefix(obj.APIVersion, aaqGroup) {
		c.note(v, "a virtual machine's pod costs its whole CPU and memory, whatever AAQ's calculator charged: change that in spec.rules")
	}
	return hard
}

func readScopes(v *manifest.Value, spec *v1alpha1.ClusterQuotaSpec) {
	for _, item := range v.Field("scopes").Items() {
		if scope := readScope(item); !slices.Contains(spec.Scopes, scope) {
			spec.Scopes = append(spec.Scopes, scope)
		}
	}
	for _, scope := range spec.Scopes {
		if slices.Contains(spec.Scopes, "Not"+scope) {
			v.Field("scopes").Fail("no pod is both %.100s and Not%.100[1]s", scope)
		}
	}
	for _, item := range v.Field("scopeSelector", "matchExpressions").Items() {
		if spec.ScopeSelector == nil {
			spec.ScopeSelector = &corev1.ScopeSelector{}
		}
		spec.ScopeSelector.MatchExpressions = append(spec.ScopeSelector.MatchExpressions, corev1.ScopedResourceSelectorRequirement{
			ScopeName: readScope(item.Field("scopeName")),
			Operator:  corev1.ScopeSelectorOperator(item.Field("operator").Text()),
			Values:    item.Field("values").Texts(),
		})
	}
}

func readScope(v *manifest.Value) corev1.ResourceQuotaScope {
	readRequired(v)
	return readEnum(v,
		corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating, corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort,
		corev1.ResourceQuotaScopePriorityClass, corev1.ResourceQuotaScopeCrossNamespacePodAffinity, corev1.ResourceQuotaScopeVolumeAttributesClass)
}
