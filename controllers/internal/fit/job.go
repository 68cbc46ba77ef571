package fit

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// Job is what a Workload asks of nodes.
type Job struct {
	PodSets []PodSet
	// Holder is the Workload's UID, if room is held for it.
	Holder types.UID
	// Outranks is the other Workloads whose held room the Job may take.
	Outranks []types.UID
	// RunTime is zero if there is no limit.
	RunTime time.Duration
}

// PodSet is like pods, with what their flavor adds.
type PodSet struct {
	Name  string
	Count int
	// Requests is each pod's, and includes the pod itself.
	Requests    Amounts
	Selector    map[string]string
	Affinity    *corev1.NodeSelector
	Tolerations []corev1.Toleration
	// Topology is the node label within one value of which the pods run, if Required, or else should.
	Topology string
	Required bool
}

// JobOf returns the pods for which w needs room, in the given flavors.
func JobOf(w *v1alpha1.QueuedWorkload, flavors []v1alpha1.PodSetAssignment, outranks []types.UID) Job {
	job := Job{Outranks: outranks}
	if w.Status.Hold != nil {
		job.Holder = w.UID
	}
	if w.Spec.MaxRunTime != nil {
		job.RunTime = w.Spec.MaxRunTime.Duration
	}
	for _, set := range w.HeldPodSets() {
		if set.Count == 0 {
			continue
		}
		spec, annotations := &set.Template.Spec, set.Template.Annotations
		required := cmp.Or(annotations[v1alpha1.RequiredTopologyAnnotation], annotations[v1alpha1.KueueRequiredTopologyAnnotation])
		preferred := cmp.Or(annotations[v1alpha1.PreferredTopologyAnnotation], annotations[v1alpha1.KueuePreferredTopologyAnnotation])
		s := PodSet{
			Name: set.Name, Count: int(set.Count), Requests: AmountsOf(set.Requests), Selector: spec.NodeSelector, Tolerations: spec.Tolerations,
			Topology: cmp.Or(required, preferred), Required: required != "",
		}
		s.Requests[corev1.ResourcePods] = 1
		if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
			s.Affinity = spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		}
		for _, flavor := range flavors {
			if flavor.Name == set.Name {
				s.Selector, s.Tolerations = labels.Merge(s.Selector, flavor.NodeLabels), slices.Concat(s.Tolerations, flavor.Tolerations)
			}
		}
		job.PodSets = append(job.PodSets, s)
	}
	return job
}

// Shape is the same for Jobs that fit in the same places.
func (j Job) Shape() string {
	text, _ := json.Marshal(j) // It holds only plain data.
	return strconv.FormatUint(xxhash.Sum64(text), 36)
}

// Total returns what all the pods request.
func (j Job) Total() Amounts {
	total := Amounts{}
	for _, set := range j.PodSets {
		total.Add(set.Requests, set.Count)
	}
	return total
}

// UsesDevices reports whether some pod requests one.
func (j Job) UsesDevices() bool {
	return slices.ContainsFunc(j.PodSets, func(s PodSet) bool { return s.devices() > 0 })
}

// Passes reports whether the Job, started now, may use held room.
func (j Job) Passes(h Held, now time.Time) bool {
	return h.For == j.Holder || slices.Contains(j.Outranks, h.For) || j.RunTime > 0 && !now.Add(j.RunTime).After(h.Until)
}

func (s *PodSet) devices() (count int64) {
	for name, amount := range s.Requests {
		if resources.IsDevice(name) {
			count = min(count+amount, limit)
		}
	}
	return count
}

// Matcher returns a test of whether the pods may run on a real node, if it has room.
func (s *PodSet) Matcher() func(*corev1.Node) bool { return s.matcher(nil) }

// matcher is that for any node. What the pods ask of hidden labels is taken to hold.
func (s *PodSet) matcher(hidden func(string) bool) func(*corev1.Node) bool {
	selector, affinity := s.Selector, s.Affinity
	if hidden != nil {
		selector, affinity = maps.Clone(selector), visible(affinity, hidden)
		maps.DeleteFunc(selector, func(key, _ string) bool { return hidden(key) })
	}
	required := nodeaffinity.NewRequiredNodeAffinity(selector, &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: affinity}})
	return func(node *corev1.Node) bool {
		match, _ := required.Match(node) // A term that does not parse matches nothing, as for kube-scheduler.
		return match && Tolerates(s.Tolerations, node.Spec.Taints)
	}
}

// visible returns the part of an affinity that an offer can judge, or nil if any node might match.
func visible(affinity *corev1.NodeSelector, hidden func(string) bool) *corev1.NodeSelector {
	if affinity == nil {
		return nil
	}
	narrowed := &corev1.NodeSelector{}
	for _, term := range affinity.NodeSelectorTerms {
		shown := slices.DeleteFunc(slices.Clone(term.MatchExpressions), func(e corev1.NodeSelectorRequirement) bool { return hidden(e.Key) })
		if len(shown) == 0 && len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			return nil
		}
		narrowed.NodeSelectorTerms = append(narrowed.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchExpressions: shown})
	}
	return narrowed
}

// Tolerates reports whether none of the taints keeps pods with these tolerations off a node.
func Tolerates(tolerations []corev1.Toleration, taints []corev1.Taint) bool {
	for i := range taints {
		if taints[i].Effect != corev1.TaintEffectPreferNoSchedule && !corev1helpers.TolerationsTolerateTaint(klog.Logger{}, tolerations, &taints[i], true) {
			return false
		}
	}
	return true
}
