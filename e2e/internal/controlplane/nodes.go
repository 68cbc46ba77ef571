package controlplane

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/e2e/internal/await"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
)

// A pod on a played node runs until it is deleted, and then stops at once, unless it has one of these
// annotations. Each holds a duration, which counts from the pod's last change, and can be set on a pod that
// is already running or terminating.
const (
	// RunFor is when the pod succeeds.
	RunFor = "e2e.shardfleet.dev/run-for"
	// FailAfter is when the pod fails, with exit code 1. It overrides RunFor.
	FailAfter = "e2e.shardfleet.dev/fail-after"
	// LingerFor is how long the pod goes on running once it is deleted, whatever its grace period.
	LingerFor = "e2e.shardfleet.dev/linger-for"
)

//go:embed stages.yaml
var stages []byte

func (c *Cluster) startNodes(ctx context.Context, opts Options) error {
	size := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("32"),
		corev1.ResourceMemory: resource.MustParse("128Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	maps.Copy(size, opts.NodeSize)
	names := make([]string, opts.Nodes)
	for i := range names {
		names[i] = fmt.Sprintf("%s-node-%d", c.Name, i+1)
		if err := c.Client.Create(ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: names[i], Labels: labels.Merge(opts.NodeLabels, labels.Set{corev1.LabelHostname: names[i]})},
			Status:     corev1.NodeStatus{Capacity: size, Allocatable: size},
		}); err != nil {
			return err
		}
	}
	if err := os.WriteFile(c.path("stages.yaml"), stages, 0o600); err != nil {
		return err
	}
	kwok, err := c.group.run(ctx, binaries.KWOK, c.Name+"-kwok",
		"--kubeconfig="+c.path("admin.kubeconfig"),
		"--config="+c.path("stages.yaml"),
		"--manage-nodes-with-label-selector="+fmt.Sprintf("%s in (%s)", corev1.LabelHostname, strings.Join(names, ",")),
		"--node-lease-duration-seconds=40",
	)
	if err != nil {
		return err
	}
	scheduler, err := c.group.run(ctx, binaries.Scheduler, c.Name+"-scheduler",
		"--kubeconfig="+c.path("admin.kubeconfig"),
		"--leader-elect=false",
		"--secure-port=0",
		"--kube-api-qps=500",
		"--kube-api-burst=1000",
	)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return kwok.Await(ctx, "KWOK", func(ctx context.Context) error {
		if err := scheduler.Alive(); err != nil {
			return await.Final(err)
		}
		nodes, err := c.Clientset.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, node := range nodes.Items {
			if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }) {
				return fmt.Errorf("node %s is not ready", node.Name)
			}
		}
		return nil
	})
}
