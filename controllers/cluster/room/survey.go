package room

import (
	"fmt"
	"hash/maphash"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// survey is what is published of a view. It shares nothing that changes with the arbiter.
type survey struct {
	offer v1alpha1.Offer
	// gist changes with all that should be published promptly: all but foreign pods' CPU, memory and the like.
	gist  gist
	usage usage
	// podFailure is as in the view.
	podFailure *worker.Error
}

type gist struct {
	layout   *layout
	accepted int64
	// hash covers free devices, the fleet's Jobs, holds and unfit shapes.
	hash uint64
}

func note[T comparable](g *gist, fact T) { g.hash += maphash.Comparable(seed, fact) }

// usage sums the nodes that can take pods. Used, held and free add up to all.
type usage struct{ all, used, held, free fit.Amounts }

// survey works out a new view, and returns nil if it cannot yet.
func (a *Arbiter) survey() *survey {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.refresh() {
		return nil
	}
	v := a.view
	if v.layout == nil {
		v.layout = layoutOf(v.nodes)
	}
	s := &survey{podFailure: v.podFailure, gist: gist{layout: v.layout, accepted: a.accepted}}
	for i := range v.Nodes {
		n := &v.Nodes[i]
		n.Usable = maps.Clone(n.Free)
		slices.SortFunc(n.Held, byHolder)
		for name, free := range n.Free {
			if resources.IsDevice(name) {
				note(&s.gist, [3]int64{int64(i), int64(idOf("", name)), free})
			}
		}
		for _, h := range n.Held {
			note(&s.gist, [4]int64{int64(i), int64(idOf("", h.For)), h.Until.Unix(), h.Amounts[corev1.ResourcePods]})
		}
	}
	for _, c := range a.claims {
		for _, t := range c.takes {
			v.Nodes[t.node].Usable.Add(t.amounts, t.times)
			s.gist.hash += maphash.Comparable(seed, t.node) * uint64(t.times)
		}
	}
	s.usage = usageOf(v.Nodes, v.layout.resources)
	s.offer = v.layout.offer(v.Nodes)
	s.offer.Blind, s.offer.Accepted, s.offer.Unfit = v.blind(), a.accepted, a.stillUnfit()
	for _, u := range s.offer.Unfit {
		note(&s.gist, u.Shape)
	}
	return s
}

// stillUnfit forgets the declined shapes that now fit.
func (a *Arbiter) stillUnfit() (shapes []v1alpha1.UnfitShape) {
	v := a.view
	for _, shape := range slices.Sorted(maps.Keys(a.unfit)) {
		u := a.unfit[shape]
		if _, short := v.Place(u.job, v.made); short == nil || v.takesAll() || v.made.Sub(u.declined) > unfitLife {
			delete(a.unfit, shape)
		} else {
			shapes = append(shapes, v1alpha1.UnfitShape{Shape: shape, Message: fmt.Sprintf("%.1000s", short.Explain(a.name))})
		}
	}
	return shapes
}

func usageOf(nodes []fit.Node, names []corev1.ResourceName) usage {
	u := usage{fit.Amounts{}, fit.Amounts{}, fit.Amounts{}, fit.Amounts{}}
	all, free, held := fit.Amounts{}, fit.Amounts{}, fit.Amounts{}
	for i := range nodes {
		n := &nodes[i]
		clear(held)
		for _, h := range n.Held {
			held.Add(h.Amounts, 1)
		}
		for _, name := range names {
			all[name], free[name] = n.Allocatable[name], max(0, n.Free[name])
			held[name] = min(held[name], free[name])
		}
		u.all.Add(all, 1)
		u.free.Add(free, 1)
		u.held.Add(held, 1)
	}
	maps.DeleteFunc(u.held, func(name corev1.ResourceName, _ int64) bool { return !slices.Contains(names, name) })
	u.used.Add(u.all, 1)
	u.used.Add(u.free, -1)
	u.free.Add(u.held, -1)
	return u
}
