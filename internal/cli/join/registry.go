package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// registry is what the hub knows of its workers.
type registry struct {
	clusters []v1alpha1.RemoteCluster
	// secrets are those that join made.
	secrets []*metav1.PartialObjectMetadata
}

func readRegistry(ctx context.Context, hub *cluster, namespace string) (registry, error) {
	var clusters v1alpha1.RemoteClusterList
	if err := hub.List(ctx, &clusters); meta.IsNoMatchError(err) {
		return registry{}, errors.New("the hub does not serve RemoteClusters: install Shardfleet, or choose the hub with --context or --kubeconfig")
	} else if err != nil {
		return registry{}, fmt.Errorf("cannot list RemoteClusters on the hub: %w", err)
	}
	secrets, err := listMetadata(ctx, hub, corev1.SchemeGroupVersion.WithKind("Secret"), client.InNamespace(namespace), client.HasLabels{secretLabel})
	return registry{clusters.Items, secrets}, err
}

func secretOf(cluster *v1alpha1.RemoteCluster) string {
	if cluster == nil || cluster.Spec.KubeConfig == nil {
		return ""
	}
	return cluster.Spec.KubeConfig.SecretName
}

func (r registry) find(match func(*v1alpha1.RemoteCluster) bool) *v1alpha1.RemoteCluster {
	for i := range r.clusters {
		if match(&r.clusters[i]) {
			return &r.clusters[i]
		}
	}
	return nil
}

func (r registry) named(name string) *v1alpha1.RemoteCluster {
	return r.find(func(c *v1alpha1.RemoteCluster) bool { return c.Name == name })
}

// reached returns the ID of the cluster that a RemoteCluster stands for, or nothing if that is unknown.
func (r registry) reached(cluster *v1alpha1.RemoteCluster) types.UID {
	if cluster == nil {
		return ""
	}
	var joined types.UID
	for _, secret := range r.secrets {
		if secret.Name == secretOf(cluster) {
			joined = types.UID(secret.Annotations[clusterIDAnnotation])
		}
	}
	return cmp.Or(cluster.Status.ClusterID, joined)
}

// rival returns another RemoteCluster that stands for the cluster with this ID, or nil.
func (r registry) rival(name string, id types.UID) *v1alpha1.RemoteCluster {
	return r.find(func(c *v1alpha1.RemoteCluster) bool { return c.Name != name && r.reached(c) == id })
}

// sharer returns another RemoteCluster that uses the Secret, or nil.
func (r registry) sharer(name, secret string) *v1alpha1.RemoteCluster {
	return r.find(func(c *v1alpha1.RemoteCluster) bool { return c.Name != name && secretOf(c) == secret })
}

// admit says why the cluster with this ID cannot join under this name, or returns its Secret's name.
func (r registry) admit(name string, id types.UID) (secret string, err error) {
	existing := r.named(name)
	secret = cmp.Or(secretOf(existing), name)
	if before := r.reached(existing); before != "" && before != id {
		return "", fmt.Errorf("%s is another cluster, with the ID %s and not %s: choose another name, or run shardfleet leave %[1]s first", name, before, id)
	}
	if rival := r.rival(name, id); rival != nil {
		return "", fmt.Errorf("this cluster has already joined as %s: use that name, or run shardfleet leave %[1]s first", rival.Name)
	}
	if existing != nil && existing.Spec.KubeConfig != nil && existing.Spec.KubeConfig.Path != "" {
		return "", fmt.Errorf("the RemoteCluster %s reads its kubeconfig from a file: remove its spec.kubeConfig to have join take it over", name)
	}
	if sharer := r.sharer(name, secret); sharer != nil {
		return "", fmt.Errorf("the RemoteCluster %s uses the Secret %s: choose another name", sharer.Name, secret)
	}
	return secret, nil
}
