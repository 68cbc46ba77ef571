package room

import (
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
)

const (
	// kube-scheduler scales weights to the best node that still has room. So pods go first to the nodes that
	// the plan fills, then to its others, and then to the rest of a preferred domain.
	weightFilled, weightPlanned, weightDomain = 100, 20, 5

	// Every pod carries these lists, so they are bounded.
	maxPreferred, maxAvoided = 128, 512
)

// Steering is, by pod set, what leads its pods to their planned nodes. Binding them is left to the worker's scheduler.
type Steering map[string]Course

// Course is what one pod template gets.
type Course struct {
	preferred []corev1.PreferredSchedulingTerm
	required  corev1.NodeSelectorTerm
	// together, if set, keeps pods with no plan within one domain, whichever the first of them lands in.
	together *corev1.PodAffinityTerm
}

// steer takes a view that the plan has not yet been taken from. The plan is empty if the Job does not fit.
func steer(v *view, w *v1alpha1.QueuedWorkload, job fit.Job, plan fit.Plan, now time.Time) Steering {
	steering := Steering{}
	for _, set := range job.PodSets {
		var c Course
		var filled, others, avoided []*corev1.Node
		planned := sets.New[int]()
		for _, part := range plan.Parts {
			if n := &v.Nodes[part.Node]; part.Pods[set.Name] > 0 {
				if planned.Insert(part.Node); n.Free.Holds(set.Requests) > part.Pods[set.Name] {
					others = append(others, n.Node)
				} else {
					filled = append(filled, n.Node)
				}
			}
		}
		c.prefer(weightFilled, filled)
		c.prefer(weightPlanned, others)

		allows := set.Matcher()
		for i := range v.Nodes {
			n := &v.Nodes[i]
			if slices.ContainsFunc(n.Held, func(h fit.Held) bool { return !job.Passes(h, now) }) && !planned.Has(i) && allows(n.Node) {
				avoided = append(avoided, n.Node)
			}
		}
		c.required = named(corev1.NodeSelectorOpNotIn, avoided[:min(len(avoided), maxAvoided)])

		domain, chosen := plan.Domains[set.Name]
		within := corev1.NodeSelectorRequirement{Key: set.Topology, Operator: corev1.NodeSelectorOpIn, Values: []string{domain}}
		switch {
		case chosen && set.Required:
			c.required.MatchExpressions = append(c.required.MatchExpressions, within)
		case chosen:
			c.preferred = append(c.preferred, corev1.PreferredSchedulingTerm{Weight: weightDomain, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{within}}})
		case set.Required:
			group := strconv.FormatUint(xxhash.Sum64String(string(w.UID)+set.Name), 36)
			c.together = &corev1.PodAffinityTerm{TopologyKey: set.Topology, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.TopologyGroupLabel: group}}}
		}
		steering[set.Name] = c
	}
	return steering
}

func (c *Course) prefer(weight int32, nodes []*corev1.Node) {
	term := named(corev1.NodeSelectorOpIn, nodes[:min(len(nodes), maxPreferred)])
	if len(term.MatchExpressions) > 0 {
		c.preferred = append(c.preferred, corev1.PreferredSchedulingTerm{Weight: weight, Preference: corev1.NodeSelectorTerm{MatchExpressions: term.MatchExpressions}})
	}
	for _, field := range term.MatchFields {
		c.preferred = append(c.preferred, corev1.PreferredSchedulingTerm{Weight: weight, Preference: corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{field}}})
	}
}

// named names nodes by their host name where it can, since a requirement on a field takes only one value.
func named(operator corev1.NodeSelectorOperator, nodes []*corev1.Node) (term corev1.NodeSelectorTerm) {
	var hosts []string
	for _, node := range nodes {
		if host := node.Labels[corev1.LabelHostname]; host != "" {
			hosts = append(hosts, host)
		} else {
			term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: operator, Values: []string{node.Name}})
		}
	}
	if hosts != nil {
		term.MatchExpressions = []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: operator, Values: hosts}}
	}
	return term
}

func empty(term corev1.NodeSelectorTerm) bool {
	return len(term.MatchExpressions)+len(term.MatchFields) == 0
}

// Apply adds the course to a template's own affinity, which it can only narrow.
func (c Course) Apply(template *corev1.PodTemplateSpec) {
	affinity := template.Spec.Affinity.DeepCopy()
	if affinity == nil {
		affinity = &corev1.Affinity{}
	}
	if len(c.preferred) > 0 || !empty(c.required) {
		if affinity.NodeAffinity == nil {
			affinity.NodeAffinity = &corev1.NodeAffinity{}
		}
		c.narrow(affinity.NodeAffinity)
		template.Spec.Affinity = affinity
	}
	if c.together != nil {
		if affinity.PodAffinity == nil {
			affinity.PodAffinity = &corev1.PodAffinity{}
		}
		terms := &affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		*terms = append(*terms, *c.together)
		metav1.SetMetaDataLabel(&template.ObjectMeta, v1alpha1.TopologyGroupLabel, c.together.LabelSelector.MatchLabels[v1alpha1.TopologyGroupLabel])
		template.Spec.Affinity = affinity
	}
}

func (c Course) narrow(affinity *corev1.NodeAffinity) {
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution, c.preferred...)
	switch own := affinity.RequiredDuringSchedulingIgnoredDuringExecution; {
	case empty(c.required):
	case own == nil:
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{c.required}}
	default:
		for i := range own.NodeSelectorTerms {
			// An empty term matches no node, and must go on doing so.
			if term := &own.NodeSelectorTerms[i]; !empty(*term) {
				term.MatchExpressions = append(term.MatchExpressions, c.required.MatchExpressions...)
				term.MatchFields = append(term.MatchFields, c.required.MatchFields...)
			}
		}
	}
}
