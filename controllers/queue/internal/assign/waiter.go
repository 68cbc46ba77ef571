package assign

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// listed bounds the flavors or workers in a message.
const listed = 4

// Waiter is a Workload that its queue holds back.
type Waiter struct {
	Workload *v1alpha1.QueuedWorkload
	Reason   string
	// Message is a function, as few of a long queue's are ever read.
	Message func() string
}

func (p *plan) wait(w *v1alpha1.QueuedWorkload, reason string, message func() string) {
	p.waiting = append(p.waiting, Waiter{w, reason, message})
}

func (c *candidate) whyNoRoom() string {
	p := c.plan
	return fmt.Sprintf("waiting for ClusterQueue %q: %s", p.Queue.Name, c.shortage(
		func(s slot) resource.Quantity {
			return resources.Minus(resources.Min(p.free[s], p.soon[s]), resource.Quantity{})
		},
		func(free, quota *resource.Quantity) string { return fmt.Sprintf("%s of %s free", free, quota) },
		"no flavors that one worker has have room for all its pods"))
}

func (c *candidate) whyTooLarge() string {
	p := c.plan
	return fmt.Sprintf("ClusterQueue %q cannot admit this Job: %s", p.Queue.Name, c.shortage(
		func(s slot) resource.Quantity { return p.quota[s] },
		func(_, quota *resource.Quantity) string { return fmt.Sprintf("whose quota is %s", quota) },
		"its pod sets together need more than the quota of their flavors"))
}

// shortage says what each flavor lacks for the first pod set that fits in none, or else returns otherwise.
func (c *candidate) shortage(room func(slot) resource.Quantity, describe func(room, quota *resource.Quantity) string, otherwise string) string {
	for i, options := range c.options {
		var lacks []string
		for _, o := range options {
			for _, name := range resources.Names(o.cost) {
				s := slot{o.flavor.Name, name}
				if need, have, quota := o.cost[name], room(s), c.plan.quota[s]; resources.Less(have, need) {
					lacks = append(lacks, fmt.Sprintf("%s %s in flavor %q, %s", name, &need, s.flavor, describe(&have, &quota)))
					break
				}
			}
		}
		switch {
		case len(lacks) < len(options):
		case len(c.options) == 1:
			return "needs " + some(lacks, "; or ")
		default:
			return fmt.Sprintf("pod set %q needs %s", c.Spec.PodSets[i].Name, some(lacks, "; or "))
		}
	}
	return otherwise
}

func (c *candidate) whyNoWorker() string {
	if c.home != nil {
		return fmt.Sprintf("waiting for worker %q, where it may be running: that is unschedulable, or has no place for it under ClusterQueue %q", c.home.Name, c.plan.Queue.Name)
	}
	var refusals []string
	selected := false
	for _, w := range c.plan.workers {
		if !c.clusters.Matches(labels.Set(w.Labels)) {
			continue
		}
		selected = true
		if _, hasFlavors := c.search(w.offers, c.plan.quota); !hasFlavors {
			continue
		}
		if err := w.refusal(c.Spec.PodSets); err != nil {
			refusals = append(refusals, fmt.Sprintf("%s: %v", w.Name, err))
		}
	}
	slices.Sort(refusals)
	switch {
	case len(c.plan.workers) == 0:
		return "waiting for a worker: there is no RemoteCluster"
	case !selected:
		return fmt.Sprintf("waiting for a worker: none matches the Job's cluster selector %q", c.Spec.ClusterSelector)
	case len(refusals) == 0:
		return fmt.Sprintf("waiting for a worker: none that the Job may use has the flavors that it needs from ClusterQueue %q", c.plan.Queue.Name)
	}
	return "waiting for a worker: " + some(refusals, "; ")
}

func some(parts []string, separator string) string {
	if len(parts) <= listed {
		return strings.Join(parts, separator)
	}
	return fmt.Sprintf("%s (and %d more)", strings.Join(parts[:listed], separator), len(parts)-listed)
}
