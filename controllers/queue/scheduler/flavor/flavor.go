// Package flavor chooses a flavor for each pod set of a Workload, and counts the room that this takes.
// A rule about which flavors suit a pod, or what it costs, goes here. It knows nothing of workers.
package flavor

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Catalog is a queue's flavors.
type Catalog struct {
	flavors []v1alpha1.Flavor
	// limited is the resources that some flavor lists.
	limited sets.Set[corev1.ResourceName]
}

// NewCatalog takes the flavors in the queue's order.
func NewCatalog(flavors []v1alpha1.Flavor) *Catalog {
	c := &Catalog{flavors: flavors, limited: sets.New[corev1.ResourceName]()}
	for _, f := range flavors {
		c.limited.Insert(resources.Names(f.Quota)...)
	}
	return c
}

// Takes returns the room that w holds with the given flavors.
func (c *Catalog) Takes(w *v1alpha1.QueuedWorkload, given []v1alpha1.PodSetAssignment) Amounts {
	takes, held := Amounts{}, w.HeldPodSets()
	for _, g := range given {
		if g.Flavor == "" {
			continue
		}
		// The queue may limit more resources now than when it assigned them.
		cost := resources.List{}
		if i := slices.IndexFunc(held, func(set v1alpha1.PodSet) bool { return set.Name == g.Name }); i >= 0 {
			cost = c.cost(&held[i])
		}
		resources.Raise(cost, g.Usage)
		takes.Add(In(g.Flavor, cost))
	}
	return takes
}

// Options returns the flavors that w could have, or else why no amount of waiting would admit it.
func (c *Catalog) Options(w *v1alpha1.QueuedWorkload) (Options, error) {
	all := make(Options, len(w.Spec.PodSets))
	for i := range w.Spec.PodSets {
		set := &w.Spec.PodSets[i]
		if err := c.checkCountable(set); err != nil {
			return nil, err
		}
		if all[i] = c.options(set); len(all[i]) == 0 {
			return nil, fmt.Errorf("the node selector or affinity of pod set %q, or a taint that it does not tolerate, rules out every flavor", set.Name)
		}
	}
	return all, nil
}

// options keeps the queue's order, except that a flavor whose devices the pods would leave idle comes
// last. Pods that cost nothing get no flavor instead of such a one.
func (c *Catalog) options(set *v1alpha1.PodSet) []Option {
	cost := c.cost(set)
	var apt, wasteful []Option
	for i := range c.flavors {
		f := &c.flavors[i]
		if !suits(f, &set.Template.Spec) {
			continue
		}
		if o := (Option{f, set.Name, cost}); wastes(f, cost) {
			wasteful = append(wasteful, o)
		} else {
			apt = append(apt, o)
		}
	}
	if len(cost) == 0 {
		return append(apt, Option{podSet: set.Name})
	}
	return append(apt, wasteful...)
}

// cost returns the part of a set's total that the queue limits.
func (c *Catalog) cost(set *v1alpha1.PodSet) resources.List {
	cost := workload.Total(*set, set.Count)
	maps.DeleteFunc(cost, func(name corev1.ResourceName, _ resource.Quantity) bool { return !c.limited.Has(name) })
	return cost
}

// checkCountable fails if a set needs a device that the queue cannot count.
func (c *Catalog) checkCountable(set *v1alpha1.PodSet) error {
	if set.Count == 0 {
		return nil
	}
	if claims := set.Template.Spec.ResourceClaims; len(claims) > 0 {
		return fmt.Errorf("its pods have the device claim %q, and a queue cannot count claims: request an extended resource instead", claims[0].Name)
	}
	for _, name := range resources.Names(set.Requests) {
		if amount := set.Requests[name]; resources.IsDevice(name) && !c.limited.Has(name) && amount.Sign() > 0 {
			return fmt.Errorf("its pods request %s, which no flavor lists", name)
		}
	}
	return nil
}

// wastes reports whether the flavor has devices, and pods of this cost would use none of them.
func wastes(f *v1alpha1.Flavor, cost resources.List) bool {
	hasDevices := false
	for name, amount := range f.Quota {
		if resources.IsDevice(name) && amount.Sign() > 0 {
			if _, used := cost[name]; used {
				return false
			}
			hasDevices = true
		}
	}
	return hasDevices
}

// suits reports whether a pod could run on a node with the flavor's labels and taints. What the pod
// asks of other labels is for placement to judge.
func suits(f *v1alpha1.Flavor, pod *corev1.PodSpec) bool {
	if len(f.NodeTaints) > 0 && !fit.Tolerates(slices.Concat(pod.Tolerations, f.Tolerations), f.NodeTaints) {
		return false
	}
	for key, value := range f.NodeLabels {
		if wanted, set := pod.NodeSelector[key]; set && wanted != value {
			return false
		}
	}
	if len(f.NodeLabels) == 0 || pod.Affinity == nil || pod.Affinity.NodeAffinity == nil {
		return true
	}
	required := pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return true
	}
	var narrowed corev1.NodeSelector
	for _, term := range required.NodeSelectorTerms {
		ours := slices.DeleteFunc(slices.Clone(term.MatchExpressions), func(e corev1.NodeSelectorRequirement) bool {
			_, set := f.NodeLabels[e.Key]
			return !set
		})
		if len(ours) == 0 {
			return true
		}
		narrowed.NodeSelectorTerms = append(narrowed.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchExpressions: ours})
	}
	// A term that does not parse matches nothing, as for kube-scheduler.
	match, _ := nodeaffinity.NewLazyErrorNodeSelector(&narrowed).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: f.NodeLabels}})
	return match
}
