package dependency

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// kind is a kind of object that a Job can name.
type kind struct {
	apiVersion, name string
	clusterWide      bool

	// The rest is set only for a kind that follows Jobs. joinFlag grants its rights.
	joinFlag string
	empty    func() client.Object
}

var (
	configMap      = &kind{apiVersion: "v1", name: "ConfigMap", joinFlag: "--copy-configmaps", empty: func() client.Object { return &corev1.ConfigMap{} }}
	secret         = &kind{apiVersion: "v1", name: "Secret", joinFlag: "--copy-secrets", empty: func() client.Object { return &corev1.Secret{} }}
	service        = &kind{apiVersion: "v1", name: "Service", joinFlag: "--copy-services", empty: func() client.Object { return &corev1.Service{} }}
	serviceAccount = &kind{apiVersion: "v1", name: "ServiceAccount", joinFlag: "--copy-service-accounts", empty: func() client.Object { return &corev1.ServiceAccount{} }}

	following = []*kind{configMap, secret, service, serviceAccount}

	namespaceKind = &kind{apiVersion: "v1", name: "Namespace", clusterWide: true, joinFlag: "--create-worker-namespaces"}
	volumeClaim   = &kind{apiVersion: "v1", name: "PersistentVolumeClaim"}
	deviceClaim   = &kind{apiVersion: "resource.k8s.io/v1", name: "ResourceClaim"}
	claimTemplate = &kind{apiVersion: "resource.k8s.io/v1", name: "ResourceClaimTemplate"}
	priorityClass = &kind{apiVersion: "scheduling.k8s.io/v1", name: "PriorityClass", clusterWide: true}
	runtimeClass  = &kind{apiVersion: "node.k8s.io/v1", name: "RuntimeClass", clusterWide: true}
	storageClass  = &kind{apiVersion: "storage.k8s.io/v1", name: "StorageClass", clusterWide: true}
)

func (k *kind) follows() bool { return k.empty != nil }

func (k *kind) metadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: k.apiVersion, Kind: k.name}}
}

func (k *kind) id(name string) string { return v1alpha1.DependencyID(k.name, name) }
