package convert

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	countPrefix     = "count/"
	perStorageClass = ".storageclass.storage.k8s.io/"
)

// plainQuotaKeys is the keys without a slash that a ClusterQuota takes, beside those for huge pages.
var plainQuotaKeys = []string{
	"pods", "cpu", "memory", "ephemeral-storage", "requests.cpu", "requests.memory", "requests.ephemeral-storage",
	"limits.cpu", "limits.memory", "limits.ephemeral-storage", "requests.storage", "persistentvolumeclaims",
	"services", "services.nodeports", "services.loadbalancers", "secrets", "configmaps", "replicationcontrollers", "resourcequotas",
}

// countedInCore is the resources of the core group that ResourceQuota counts.
var countedInCore = []string{
	"configmaps", "endpoints", "limitranges", "persistentvolumeclaims", "pods", "podtemplates",
	"replicationcontrollers", "resourcequotas", "secrets", "serviceaccounts", "services",
}

// subject is what a key counts, as far as scopes tell things apart.
type subject int

const (
	ofPods subject = iota
	ofVolumeClaims
	ofOthers
)

// subjectOf returns what a ClusterQuota counts against a key, or why it would count nothing.
func subjectOf(key string) (of subject, inert string) {
	resource, isCount := strings.CutPrefix(key, countPrefix)
	requested, isRequest := strings.CutPrefix(key, corev1.DefaultResourceRequestsPrefix)
	_, perClass, isPerClass := strings.Cut(key, perStorageClass)
	switch {
	case isCount:
		return subjectOfCount(schema.ParseGroupResource(resource))
	case isPerClass && (perClass == "requests.storage" || perClass == "persistentvolumeclaims"):
		return ofVolumeClaims, ""
	case isPerClass:
		return 0, "a storage class has only the limits requests.storage and persistentvolumeclaims"
	case strings.HasSuffix(key, corev1.ResourceClaimsPerClass):
		return ofOthers, ""
	case strings.HasPrefix(requested, corev1.ResourceHugePagesPrefix):
		return ofPods, ""
	case !strings.Contains(key, "/") && !slices.Contains(plainQuotaKeys, key):
		return 0, "ResourceQuota has no such key, and a custom key needs a slash and a rule"
	case !strings.Contains(key, "/"):
		return ofPods, "" // The schema's own check refuses a scope that does not suit a plain key.
	case isRequest && isExtended(requested):
		return ofPods, ""
	case strings.HasPrefix(key, "openshift.io/"):
		return 0, "only OpenShift's own quotas count it: keep the old quota for this key"
	}
	if name := strings.TrimPrefix(requested, "limits."); isExtended(name) {
		return 0, fmt.Sprintf("nothing counts against it: limit requests.%.320s for an extended resource, or add the key with a rule in spec.rules", name)
	}
	return 0, "nothing counts against it: add the key with a rule in spec.rules"
}

func isExtended(name string) bool {
	return strings.HasPrefix(name, "deviceclass.resource.kubernetes.io/") || !strings.Contains(name, corev1.ResourceDefaultNamespacePrefix)
}

// subjectOfCount does not check a resource whose group is not Kubernetes' own.
func subjectOfCount(counted schema.GroupResource) (of subject, inert string) {
	switch {
	case counted == corev1.Resource("pods"):
		return ofPods, ""
	case counted == corev1.Resource("persistentvolumeclaims"):
		return ofVolumeClaims, ""
	case counted.Resource == "events" && (counted.Group == "" || counted.Group == "events.k8s.io"):
		return 0, "ResourceQuota does not count Events"
	case counted.Group == "" && !slices.Contains(countedInCore, counted.Resource):
		return 0, "a namespace holds no such resource of the core group: give the plural and its group, as in count/deployments.apps"
	case counted.Group == "extensions":
		return 0, "the group extensions is no longer served: name the resource's present group"
	case scheme.Scheme.IsGroupRegistered(counted.Group) && !isBuiltIn(counted):
		return 0, fmt.Sprintf("the group %s has no such resource: give its plural, in lower case", counted.Group)
	}
	return ofOthers, ""
}

func isBuiltIn(resource schema.GroupResource) bool {
	for kind := range scheme.Scheme.AllKnownTypes() {
		if plural, _ := meta.UnsafeGuessKindToResource(kind); plural.GroupResource() == resource {
			return true
		}
	}
	return false
}

// excludingScope returns a scope that nothing of the subject can be in, or "".
func excludingScope(of subject, scopes []corev1.ScopedResourceSelectorRequirement) corev1.ResourceQuotaScope {
	for _, scope := range scopes {
		if forClaims := scope.ScopeName == corev1.ResourceQuotaScopeVolumeAttributesClass; of == ofOthers || forClaims != (of == ofVolumeClaims) {
			return scope.ScopeName
		}
	}
	return ""
}
