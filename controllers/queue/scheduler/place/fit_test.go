package place

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// amounts parses "cpu=4 memory=1Gi".
func amounts(text string) resources.List {
	list := resources.List{}
	for pair := range strings.FieldsSeq(text) {
		name, amount, _ := strings.Cut(pair, "=")
		list[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

func nodes(shapes ...string) *v1alpha1.NodeSummary {
	summary := &v1alpha1.NodeSummary{Capacity: resources.List{}}
	for _, shape := range shapes {
		summary.SchedulableNodes++
		summary.LargestNodes = append(summary.LargestNodes, v1alpha1.NodeShape{Allocatable: amounts(shape)})
		resources.Add(summary.Capacity, amounts(shape))
	}
	return summary
}

func pods(count int32, requests ...string) (sets []v1alpha1.PodSet) {
	for _, r := range requests {
		sets = append(sets, v1alpha1.PodSet{Count: count, Requests: amounts(r)})
	}
	return sets
}

func TestCheck(t *testing.T) {
	mixed := nodes("cpu=16 memory=8Gi", "cpu=4 memory=64Gi a.io/gpu=1")
	crowded := "cpu=1"
	for i := 1; i < v1alpha1.MaxSummaryResources; i++ {
		crowded += fmt.Sprintf(" a.io/%d=1", i)
	}
	for name, tc := range map[string]struct {
		summary               *v1alpha1.NodeSummary
		failure               string
		autoscaling, cordoned bool
		sets                  []v1alpha1.PodSet
		want                  string
	}{
		"a pod may fill a node":               {summary: mixed, sets: pods(1, "cpu=16 memory=8Gi")},
		"pod sets may fit different nodes":    {summary: mixed, sets: pods(1, "cpu=16", "a.io/gpu=1")},
		"pods may take turns":                 {summary: mixed, sets: pods(100, "cpu=16")},
		"a request of zero needs nothing":     {summary: mixed, sets: pods(1, "a.io/tpu=0")},
		"an empty pod set needs nothing":      {summary: mixed, sets: pods(0, "cpu=99")},
		"the sum of the nodes is no node":     {summary: mixed, sets: pods(1, "cpu=1", "cpu=17"), want: "no node is large enough: a pod needs cpu 17, and the largest has 16"},
		"nor is the best of each":             {summary: mixed, sets: pods(1, "cpu=8 memory=32Gi"), want: "no one node has all that a pod needs: cpu 8, memory 32Gi"},
		"a missing resource is named":         {summary: mixed, sets: pods(1, "a.io/tpu=1"), want: "no schedulable node has a.io/tpu"},
		"even an empty pod needs a node":      {summary: nodes(), sets: pods(1, ""), want: "it has no node that is Ready and schedulable"},
		"a full summary rules no name out":    {summary: nodes(crowded), sets: pods(1, "z.io/gpu=1")},
		"but still limits those that it has":  {summary: nodes(crowded), sets: pods(1, "cpu=2"), want: "no node is large enough: a pod needs cpu 2, and the largest has 1"},
		"an autoscaler may add any node":      {summary: nodes(), autoscaling: true, sets: pods(1, "a.io/tpu=1")},
		"and needs no summary":                {autoscaling: true, sets: pods(1, "cpu=1")},
		"but obeys a cordon":                  {summary: mixed, autoscaling: true, cordoned: true, sets: pods(1, "cpu=1"), want: "its virtual node is cordoned"},
		"a summary that may come is awaited":  {failure: v1alpha1.ReasonUnreachable, sets: pods(1, "cpu=1"), want: "its nodes have not been listed yet"},
		"as is the first":                     {sets: pods(1, "cpu=1"), want: "its nodes have not been listed yet"},
		"but not one that the worker forbids": {failure: v1alpha1.ReasonPermissionDenied, sets: pods(1, "cpu=99")},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := &v1alpha1.RemoteCluster{
				Spec:   v1alpha1.RemoteClusterSpec{Autoscaling: tc.autoscaling},
				Status: v1alpha1.RemoteClusterStatus{Summary: tc.summary, VirtualNode: &v1alpha1.VirtualNodeStatus{Cordoned: tc.cordoned}},
			}
			if tc.failure != "" {
				cluster.Status.Conditions = []metav1.Condition{{Type: v1alpha1.RemoteClusterSummarized, Status: metav1.ConditionFalse, Reason: tc.failure}}
			}
			got := ""
			if err := Check(cluster, tc.sets); err != nil {
				got = err.Error()
			}
			if got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
