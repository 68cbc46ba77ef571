package join

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// WorkerManifests returns the objects that a join makes on the worker, for the hub with this ID.
func (s Spec) WorkerManifests(hub types.UID) ([]client.Object, error) {
	a := account{hub, s.Rights}
	var manifests []client.Object
	for _, name := range a.namespaces() {
		manifests = append(manifests, &corev1.Namespace{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
			// Pruning it would take other hubs' accounts with it.
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{
				"argocd.argoproj.io/sync-options":   "Prune=false,Delete=false",
				"kustomize.toolkit.fluxcd.io/prune": "disabled",
			}},
		})
	}
	objects, err := a.objects()
	return append(manifests, objects...), err
}

// HubManifest returns the RemoteCluster. Its Secret is no manifest: it holds a credential, and the
// fleet rewrites it.
func (s Spec) HubManifest() client.Object {
	cluster := &v1alpha1.RemoteCluster{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "RemoteCluster"},
		ObjectMeta: metav1.ObjectMeta{Name: s.Name},
	}
	s.applyTo(cluster, s.Name)
	return cluster
}
