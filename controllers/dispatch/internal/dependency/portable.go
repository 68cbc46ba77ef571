package dependency

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// These functions name each field that crosses to a worker, so that one which Kubernetes adds does not. No
// label or annotation does: those are how cloud identities, load balancers and DNS records are asked for.

func exported(obj metav1.Object) bool { return obj.GetLabels()[v1alpha1.ExportLabel] == "true" }

// withheld says why a hub object never follows a Job, or is empty.
func withheld(onHub client.Object) string {
	switch onHub := onHub.(type) {
	case *corev1.Secret:
		if !exported(onHub) {
			return notExported(onHub.Namespace)
		}
		// The worker would take it for a token of its own.
		if onHub.Type == corev1.SecretTypeServiceAccountToken || onHub.Type == corev1.SecretTypeBootstrapToken {
			return isToken
		}
	case *corev1.Service:
		if onHub.Spec.Type == corev1.ServiceTypeExternalName || len(onHub.Spec.Selector) == 0 {
			return selectsNothing
		}
	}
	return ""
}

// conform gives obj, which is new or the worker's, the content of the hub's object of the same kind. It
// reports false if the API server would not allow the change, so that obj must be made again.
func conform(obj, onHub client.Object) bool {
	isNew := obj.GetUID() == ""
	switch obj := obj.(type) {
	case *corev1.ConfigMap:
		from := onHub.(*corev1.ConfigMap)
		obj.Data, obj.BinaryData = from.Data, from.BinaryData
	case *corev1.Secret:
		from := onHub.(*corev1.Secret)
		if !isNew && obj.Type != from.Type {
			return false
		}
		obj.Type, obj.Data = from.Type, from.Data
	case *corev1.ServiceAccount:
		from := onHub.(*corev1.ServiceAccount)
		obj.AutomountServiceAccountToken, obj.ImagePullSecrets = from.AutomountServiceAccountToken, from.ImagePullSecrets
	case *corev1.Service:
		from := onHub.(*corev1.Service)
		if !isNew && headless(obj) != headless(from) {
			return false
		}
		// The API server keeps the addresses that it has allocated.
		obj.Spec = internalSpec(from)
	}
	return true
}

func headless(svc *corev1.Service) bool { return svc.Spec.ClusterIP == corev1.ClusterIPNone }

// internalSpec cannot be reached from outside the cluster, and claims no address.
func internalSpec(from *corev1.Service) corev1.ServiceSpec {
	spec := corev1.ServiceSpec{
		Type: corev1.ServiceTypeClusterIP, Selector: from.Spec.Selector, Ports: slices.Clone(from.Spec.Ports),
		PublishNotReadyAddresses: from.Spec.PublishNotReadyAddresses, InternalTrafficPolicy: from.Spec.InternalTrafficPolicy,
		SessionAffinity: from.Spec.SessionAffinity, SessionAffinityConfig: from.Spec.SessionAffinityConfig,
	}
	if headless(from) {
		spec.ClusterIP = corev1.ClusterIPNone
	}
	for i := range spec.Ports {
		spec.Ports[i].NodePort = 0
	}
	return spec
}

// ours reports whether this hub made obj as a dependency. An object with an owner only inherited its labels,
// and one under another name is somebody's clone.
func ours(k *kind, obj metav1.Object, origin string) bool {
	labels := obj.GetLabels()
	return k.follows() && labels[v1alpha1.OriginLabel] == origin && labels[v1alpha1.DependencyLabel] == k.id(obj.GetName()) && len(obj.GetOwnerReferences()) == 0
}
