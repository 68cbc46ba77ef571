package fit

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	trialLabel = "example.com/trial"
	zoneLabel  = "example.com/zone"
	// sizeLabel has numbers for values.
	sizeLabel = "example.com/size"

	gpu corev1.ResourceName = "nvidia.com/gpu"
)

// A trial is some nodes with foreign pods, and a pod that can run on no others.
type trial struct {
	name    string
	nodes   []*corev1.Node
	foreign []*corev1.Pod
	pod     corev1.PodSpec
}

// sandbox adds overhead to its pods.
var sandbox = &nodev1.RuntimeClass{
	ObjectMeta: metav1.ObjectMeta{Name: "sandbox"}, Handler: "sandbox",
	Overhead: &nodev1.Overhead{PodFixed: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m"), corev1.ResourceMemory: resource.MustParse("512Mi")}},
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) amount(choices ...string) resource.Quantity {
	return resource.MustParse(pick(d, choices...))
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) trial(name string) trial {
	t := trial{name: name}
	for i := range 2 + d.IntN(3) {
		node := d.node(fmt.Sprint(name, "-", i))
		node.Labels[trialLabel] = name
		t.nodes = append(t.nodes, node)
		for j := range d.IntN(3) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint(node.Name, "-", j)}, Spec: d.podSpec()}
			pod.Spec.NodeName = node.Name
			pod.Status.Phase = pick(d, corev1.PodPending, corev1.PodRunning, corev1.PodRunning, corev1.PodSucceeded, corev1.PodFailed)
			if d.oneIn(6) {
				pod.DeletionTimestamp = new(metav1.Now())
			}
			t.foreign = append(t.foreign, pod)
		}
	}
	t.pod = d.podSpec()
	if t.pod.NodeSelector = map[string]string{trialLabel: name}; d.oneIn(6) {
		t.pod.NodeSelector[zoneLabel] = d.zone()
	}
	if d.oneIn(2) {
		t.pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: d.affinity(t.nodes)}}
	}
	for range d.IntN(4) {
		t.pod.Tolerations = append(t.pod.Tolerations, d.toleration())
	}
	return t
}

func (d dice) zone() string { return pick(d, "a", "b") }

func (d dice) node(name string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
	if !d.oneIn(4) {
		node.Labels[zoneLabel] = d.zone()
	}
	if !d.oneIn(4) {
		node.Labels[sizeLabel] = pick(d, "1", "5", "10", "large")
	}
	if d.oneIn(2) {
		node.Spec.Taints = []corev1.Taint{d.taint()}
	}
	node.Spec.Unschedulable = d.oneIn(12)
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	node.Status.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU: d.amount("3", "3999m", "4", "8"), corev1.ResourceMemory: d.amount("4G", "4Gi", "8Gi"),
		corev1.ResourcePods: d.amount("2", "3", "110"), corev1.ResourceEphemeralStorage: d.amount("20Gi", "50Gi"),
	}
	if !d.oneIn(4) {
		node.Status.Allocatable[gpu] = d.amount("1", "4", "8")
	}
	node.Status.Capacity = node.Status.Allocatable.DeepCopy()
	node.Status.Capacity[corev1.ResourceCPU] = resource.MustParse("16")
	return node
}

func (d dice) taint() corev1.Taint {
	return corev1.Taint{
		Key: pick(d, "example.com/reserved", "example.com/spot"), Value: pick(d, "", "yes"),
		Effect: pick(d, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute),
	}
}

// toleration always has a key. One with none would also tolerate a cordon, which the fleet obeys all the same.
func (d dice) toleration() corev1.Toleration {
	taint := d.taint()
	toleration := corev1.Toleration{Key: taint.Key, Value: taint.Value, Effect: pick(d, taint.Effect, "")}
	if d.oneIn(2) {
		toleration.Operator, toleration.Value = corev1.TolerationOpExists, ""
	}
	return toleration
}

func (d dice) affinity(nodes []*corev1.Node) *corev1.NodeSelector {
	selector := &corev1.NodeSelector{}
	for range 1 + d.IntN(2) {
		var term corev1.NodeSelectorTerm
		among, name := pick(d, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn), []string{pick(d, nodes...).Name}
		for range 1 + d.IntN(2) {
			term.MatchExpressions = append(term.MatchExpressions, pick(d, []corev1.NodeSelectorRequirement{
				{Key: zoneLabel, Operator: among, Values: []string{d.zone()}},
				{Key: corev1.LabelHostname, Operator: among, Values: name},
				{Key: sizeLabel, Operator: pick(d, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist)},
				{Key: sizeLabel, Operator: pick(d, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt), Values: []string{pick(d, "2", "7")}},
			}...))
		}
		if d.oneIn(4) {
			term = corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: among, Values: name}}}
		}
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, term)
	}
	return selector
}

func (d dice) podSpec() corev1.PodSpec {
	spec := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever}
	for i := range 1 + d.IntN(2) {
		spec.Containers = append(spec.Containers, d.container(fmt.Sprint("main-", i)))
	}
	for i := range d.IntN(3) {
		c := d.container(fmt.Sprint("init-", i))
		if d.oneIn(2) {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		spec.InitContainers = append(spec.InitContainers, c)
	}
	if d.oneIn(3) {
		spec.RuntimeClassName = &sandbox.Name
	}
	return spec
}

func (d dice) container(name string) corev1.Container {
	amounts := corev1.ResourceList{corev1.ResourceCPU: d.amount("0", "250m", "500m", "1"), corev1.ResourceMemory: d.amount("0", "256Mi", "500M", "1Gi")}
	if d.oneIn(6) {
		amounts[corev1.ResourceEphemeralStorage] = resource.MustParse("10Gi")
	}
	c := corev1.Container{Name: name, Image: "none", Resources: corev1.ResourceRequirements{Requests: amounts, Limits: corev1.ResourceList{}}}
	if d.oneIn(4) {
		// A limit stands in for a request that is left out.
		c.Resources = corev1.ResourceRequirements{Limits: amounts}
	}
	if d.oneIn(5) {
		c.Resources.Limits[gpu] = d.amount("1", "2")
	}
	return c
}
