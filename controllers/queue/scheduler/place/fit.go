package place

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// Check returns nil if pods of these sets may be placed on the worker. Otherwise the error says why
// not, for the Job's user, without naming the worker. It looks at the size of nodes, not at what
// runs on them, nor at whether the worker is Active.
//
// A cordoned virtual node refuses everything. Apart from that, a worker that autoscales takes
// everything. One with no summary takes nothing, since the summary is about to come, unless it
// forbids listing its Nodes: then none will come, and it takes everything.
func Check(cluster *v1alpha1.RemoteCluster, podSets []v1alpha1.PodSet) error {
	summary := cluster.Status.Summary
	switch node := cluster.Status.VirtualNode; {
	case node != nil && node.Cordoned:
		return errors.New("its virtual node is cordoned")
	case cluster.Spec.Autoscaling, summary == nil && hidesNodes(cluster):
		return nil
	case summary == nil:
		return errors.New("its nodes have not been listed yet")
	}
	for _, set := range podSets {
		if set.Count == 0 {
			continue
		}
		if err := checkPod(summary, set.Requests); err != nil {
			return err
		}
	}
	return nil
}

func hidesNodes(cluster *v1alpha1.RemoteCluster) bool {
	summarized := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.RemoteClusterSummarized)
	return summarized != nil && summarized.Reason == v1alpha1.ReasonPermissionDenied
}

func checkPod(summary *v1alpha1.NodeSummary, requests resources.List) error {
	if summary.SchedulableNodes == 0 {
		return errors.New("it has no node that is Ready and schedulable")
	}
	needs := resources.List{}
	for name, amount := range requests {
		// A full summary may have had no room for the resource, and then says nothing about it.
		if _, listed := summary.Capacity[name]; listed || len(summary.Capacity) < v1alpha1.MaxSummaryResources {
			resources.Set(needs, name, amount)
		}
	}
	if slices.ContainsFunc(summary.LargestNodes, func(node v1alpha1.NodeShape) bool { return resources.Fits(needs, resources.Clamp(node.Allocatable)) }) {
		return nil
	}

	most := resources.List{}
	for _, node := range summary.LargestNodes {
		resources.Raise(most, resources.Clamp(node.Allocatable))
	}
	short := resources.Short(needs, most)
	if len(short) == 0 {
		return fmt.Errorf("no one node has all that a pod needs: %s", resources.String(needs))
	}
	name := short[0]
	need, have := needs[name], most[name]
	if have.IsZero() {
		return fmt.Errorf("no schedulable node has %s", name)
	}
	return fmt.Errorf("no node is large enough: a pod needs %s %s, and the largest has %s", name, &need, &have)
}
