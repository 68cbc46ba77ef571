package main

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
)

// addVirtualNodes asks for a virtual node for each worker.
func addVirtualNodes(ctx context.Context, f *fleet.Fleet) error {
	for _, worker := range f.Workers {
		cluster := &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: worker.Name}}
		if err := f.Hub.Client.Patch(ctx, cluster, controlplane.MergePatch(`{"spec": {"virtualNode": {}}}`)); err != nil {
			return err
		}
	}
	return nil
}

func virtualNodesReady(ctx context.Context, hub client.Reader) error {
	var clusters v1alpha1.RemoteClusterList
	if err := hub.List(ctx, &clusters); err != nil {
		return err
	}
	for _, c := range clusters.Items {
		var node corev1.Node
		if err := hub.Get(ctx, client.ObjectKey{Name: v1alpha1.VirtualNodePrefix + c.Name}, &node); err != nil {
			return err
		}
		ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		if !ready || node.Status.Allocatable.Cpu().IsZero() {
			return fmt.Errorf("%s has conditions %v and %s cpu", node.Name, node.Status.Conditions, node.Status.Allocatable.Cpu())
		}
	}
	return nil
}

func printNodeTour(f *fleet.Fleet) {
	if len(f.Workers) > 0 {
		fmt.Printf(`
  # See each worker as one node. Cordon that, and no Job is placed there.
  kubectl get nodes
  kubectl describe node %[1]s
  kubectl cordon %[1]s
  kubectl uncordon %[1]s
`, v1alpha1.VirtualNodePrefix+f.Workers[0].Name)
	}
}
