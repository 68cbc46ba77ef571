package quota

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// +kubebuilder:rbac:groups=shardfleet.dev,resources=remoteclusters,verbs=list;watch

// virtualNodeOf trusts only the status, which the fleet writes once it has seen that the Node is its own.
func virtualNodeOf(cluster *v1alpha1.RemoteCluster) string {
	if cluster == nil || cluster.Status.VirtualNode == nil {
		return ""
	}
	return cluster.Status.VirtualNode.Name
}

// virtualNodes returns the names of the fleet's virtual nodes, if one of the trimmed pods may be for one.
func (c *controller) virtualNodes(ctx context.Context, pods []*corev1.Pod) (sets.Set[string], error) {
	if !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }) {
		return nil, nil
	}
	var clusters v1alpha1.RemoteClusterList
	if err := c.shared.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	nodes := sets.New[string]()
	for i := range clusters.Items {
		if name := virtualNodeOf(&clusters.Items[i]); name != "" {
			nodes.Insert(name)
		}
	}
	return nodes, nil
}

// recountOnVirtualNodes steps every counted namespace when a virtual node comes or goes.
func (r *namespaceReconciler) recountOnVirtualNodes() handler.TypedEventHandler[*v1alpha1.RemoteCluster, reconcile.Request] {
	return control.OnChange(func(before, cluster *v1alpha1.RemoteCluster, q control.Queue) {
		if virtualNodeOf(before) != virtualNodeOf(cluster) {
			for name := range r.memory.Owned() {
				q.AddAfter(control.Request(name), control.BatchDelay)
			}
		}
	})
}
