package convert

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

// readIdentity checks an object's name, and fills in its namespace.
func readIdentity(obj *manifest.Object, k *kind, defaultNamespace string) {
	readName(obj.Field("metadata", "name"))
	namespace := obj.Field("metadata", "namespace")
	if obj.Namespace = cmp.Or(namespace.Text(), defaultNamespace); !k.namespaced {
		obj.Namespace = "" // The API server drops it too.
	} else if obj.Namespace != "" {
		check(namespace, obj.Namespace, validation.IsDNS1123Label)
	}
}

var serverFields = []string{"uid", "resourceVersion", "generation", "generateName", "creationTimestamp", "deletionGracePeriodSeconds", "selfLink", "managedFields"}

// trackingKeys begin the labels and annotations by which a tool knows its objects. On a new object they
// would make the tool prune it.
var trackingKeys = []string{
	corev1.LastAppliedConfigAnnotation, "applyset.kubernetes.io/", "config.k8s.io/owning-inventory",
	"app.kubernetes.io/managed-by", "app.kubernetes.io/instance", "meta.helm.sh/", "helm.sh/chart",
	"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance", "argocd.argoproj.io/installation-id",
	"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name",
}

// ignoreBookkeeping skips what a server, a controller or a deployment tool wrote.
func ignoreBookkeeping(obj *manifest.Object) {
	obj.Field("status").Ignore()
	metadata := obj.Field("metadata")
	for _, name := range serverFields {
		metadata.Field(name).Ignore()
	}
	for _, v := range slices.Concat(metadata.Field("labels").Fields(), metadata.Field("annotations").Fields()) {
		if slices.ContainsFunc(trackingKeys, func(prefix string) bool { return strings.HasPrefix(v.Key(), prefix) }) {
			v.Ignore()
		}
	}
	for _, finalizer := range metadata.Field("finalizers").Items() {
		if ofSource(finalizer.Peek()) {
			finalizer.Ignore()
		}
	}
	metadata.Field("ownerReferences").Items() // An empty list loses nothing.
}

// ofSource reports whether a key is in the domain of a system that is being migrated from.
func ofSource(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return slices.ContainsFunc([]string{kueueGroup, aaqGroup, admiraltyGroup}, func(group string) bool {
		return domain == group || strings.HasSuffix(domain, "."+group)
	})
}

// metadata carries an object's labels and annotations over to one with the given name.
func (c *converter) metadata(obj *manifest.Object, name string) metav1.ObjectMeta {
	labels, annotations := obj.Field("metadata", "labels"), obj.Field("metadata", "annotations")
	for _, v := range slices.Concat(labels.Fields(), annotations.Fields()) {
		if ofSource(v.Key()) {
			c.lose(v, "it means nothing to Shardfleet")
		}
	}
	meta := metav1.ObjectMeta{Name: name, Labels: readLabels(labels), Annotations: annotations.TextMap()}
	for _, err := range apivalidation.ValidateAnnotations(meta.Annotations, nil) {
		annotations.Fail("%.400s", err.ErrorBody())
	}
	return meta
}

// unreadAdvice says why no converter read v.
func unreadAdvice(v *manifest.Value) (Severity, string) {
	switch field := v.Location().Field; {
	case strings.HasPrefix(field, "metadata.ownerReferences["):
		return Lost, "its owner will not keep the new object up to date, and may make the old one again"
	case strings.HasPrefix(field, "metadata.finalizers["):
		return Lost, "its controller would never remove it from the new object"
	case strings.HasPrefix(field, "metadata.labels"), strings.HasPrefix(field, "metadata.annotations"):
		return Note, "this object becomes part of others, and has no metadata of its own"
	}
	return Lost, "import does not know this field: check its spelling and its apiVersion"
}
