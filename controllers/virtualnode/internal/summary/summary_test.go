package summary

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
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

func readyNode(size string, edits ...func(*corev1.Node)) *corev1.Node {
	node := &corev1.Node{Status: corev1.NodeStatus{
		Capacity: amounts(size), Allocatable: amounts(size),
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
	for _, edit := range edits {
		edit(node)
	}
	return worker.TrimNode(node)
}

func labelled(pairs ...string) func(*corev1.Node) {
	return func(node *corev1.Node) {
		for pair := range slices.Chunk(pairs, 2) {
			metav1.SetMetaDataLabel(&node.ObjectMeta, pair[0], pair[1])
		}
	}
}

func shapes(sizes ...string) (list []v1alpha1.NodeShape) {
	for _, size := range sizes {
		list = append(list, v1alpha1.NodeShape{Allocatable: amounts(size)})
	}
	return list
}

func TestSummarize(t *testing.T) {
	for name, tc := range map[string]struct {
		nodes []*corev1.Node
		want  v1alpha1.NodeSummary
	}{
		"no nodes": {},
		"only nodes that no other exceeds are shapes": {
			[]*corev1.Node{readyNode("cpu=2 memory=2"), readyNode("cpu=8 memory=2"), readyNode("cpu=8 memory=2"), readyNode("cpu=1 memory=9")},
			v1alpha1.NodeSummary{
				Nodes: 4, SchedulableNodes: 4, Capacity: amounts("cpu=19 memory=15"), Allocatable: amounts("cpu=19 memory=15"),
				LargestNodes: shapes("cpu=8 memory=2", "cpu=1 memory=9"),
			},
		},
		"shapes are of allocatable, and a huge-page size with no pages is still published": {
			[]*corev1.Node{readyNode("cpu=4 hugepages-32Mi=0", func(n *corev1.Node) { n.Status.Allocatable = amounts("cpu=3500m") })},
			v1alpha1.NodeSummary{
				Nodes: 1, SchedulableNodes: 1, Capacity: amounts("cpu=4 hugepages-32Mi=0"), Allocatable: amounts("cpu=3500m hugepages-32Mi=0"),
				LargestNodes: shapes("cpu=3500m"),
			},
		},
		"cordoned, silent and new nodes offer nothing": {
			[]*corev1.Node{
				readyNode("cpu=1", func(n *corev1.Node) { n.Spec.Unschedulable = true }),
				readyNode("cpu=2", func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown }),
				readyNode("cpu=4", func(n *corev1.Node) { n.Status.Conditions = nil }),
			},
			v1alpha1.NodeSummary{Nodes: 3, Capacity: amounts("cpu=7"), Allocatable: amounts("cpu=0")},
		},
		"a label must be on every node with one value": {
			[]*corev1.Node{readyNode("", labelled("same", "", "differs", "a", "first", "")), readyNode("", labelled("same", "", "differs", "b", "second", ""))},
			v1alpha1.NodeSummary{Nodes: 2, SchedulableNodes: 2, Labels: map[string]string{"same": ""}, LargestNodes: shapes("")},
		},
		"another fleet's virtual nodes do not count": {nodes: []*corev1.Node{readyNode("cpu=1", labelled(v1alpha1.VirtualNodeLabel, "w"))}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(&tc.want, summarize(tc.nodes), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestASummaryIsBounded(t *testing.T) {
	node := readyNode("memory=1 hugepages-2Mi=1")
	for i := range 1000 {
		name := fmt.Sprint("a.io/", i)
		labelled(name, "")(node)
		node.Status.Capacity[corev1.ResourceName(name)] = resource.MustParse("1")
	}
	node.Status.Allocatable = node.Status.Capacity
	got := summarize([]*corev1.Node{node})
	for _, list := range []resources.List{got.Capacity, got.Allocatable, got.LargestNodes[0].Allocatable} {
		if len(list) != v1alpha1.MaxSummaryResources || !resources.Fits(amounts("memory=1 hugepages-2Mi=1"), list) {
			t.Errorf("got %s, want %d resources that include Kubernetes' own", resources.String(list), v1alpha1.MaxSummaryResources)
		}
	}
	if len(got.Labels) != v1alpha1.MaxSummaryLabels {
		t.Errorf("got %d labels, want %d", len(got.Labels), v1alpha1.MaxSummaryLabels)
	}
}

// randomSize trades cpu against memory, so that few sizes cover one another.
func randomSize(r *rand.Rand) string {
	cpu := r.IntN(100)
	return fmt.Sprintf("cpu=%d memory=%dGi a.io/gpu=%d", cpu, 100-cpu+r.IntN(10), r.IntN(3))
}

func TestTheLargestNodesCoverEveryNode(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		nodes := make([]*corev1.Node, 1+r.IntN(60))
		for i := range nodes {
			nodes[i] = readyNode(randomSize(r))
		}
		summary := summarize(nodes)
		if len(summary.LargestNodes) > v1alpha1.MaxSummaryShapes {
			t.Fatalf("seed %d: there are %d shapes", seed, len(summary.LargestNodes))
		}
		// Or each new owner of the worker would write another.
		r.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		if diff := cmp.Diff(summary, summarize(nodes)); diff != "" {
			t.Fatalf("seed %d: the order of nodes matters:\n%s", seed, diff)
		}

		for _, node := range nodes {
			for _, pod := range []resources.List{node.Status.Allocatable, amounts(randomSize(r))} {
				fits := slices.ContainsFunc(nodes, func(n *corev1.Node) bool { return resources.Fits(pod, n.Status.Allocatable) })
				switch covered := slices.ContainsFunc(summary.LargestNodes, func(n v1alpha1.NodeShape) bool { return resources.Fits(pod, n.Allocatable) }); {
				case fits && !covered:
					t.Fatalf("seed %d: %s fits a node, but none of the largest", seed, resources.String(pod))
				case !fits && covered && len(nodes) <= v1alpha1.MaxSummaryShapes:
					t.Fatalf("seed %d: %s fits no node, but one of the largest", seed, resources.String(pod))
				}
			}
		}
	}
}

func BenchmarkSummarize5000Nodes(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 0))
	nodes := make([]*corev1.Node, 5000)
	for i := range nodes {
		nodes[i] = readyNode(randomSize(r), labelled("region", "eu", corev1.LabelHostname, fmt.Sprint(i)))
	}
	for b.Loop() {
		summarize(nodes)
	}
}
