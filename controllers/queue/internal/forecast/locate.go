package forecast

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/place"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// An offer says how full its nodes are, but names neither them nor their Jobs. An assignment names its nodes. So the pods
// that share a node are taken to be on the emptiest of the offer's that is full enough to have them.

// resident is like pods of a running Job.
type resident struct {
	fit.PodSet
	job types.UID
	// leaving means that the pods may have gone already, and others have their room.
	leaving bool
}

// mainOf returns the resource by which a node is told: a device, or else the first by name, which is cpu if that is there.
func mainOf(amounts fit.Amounts) corev1.ResourceName {
	names := slices.Sorted(maps.Keys(amounts)) // Every pod requests itself, so there is one.
	return names[max(0, slices.IndexFunc(names, resources.IsDevice))]
}

// newWorker takes the pool's Jobs that the offer counts.
func newWorker(offer *place.Offer, jobs []*v1alpha1.QueuedWorkload) *worker {
	w := &worker{shown: offer, room: offer.Room(), unfit: offer.Unfit, takes: map[types.UID]map[int]fit.Amounts{}}
	byNode, loose := residentsOf(jobs)
	l := locator{w, map[int]fit.Amounts{}}

	// The packer breaks ties by a node's name, so the named ones come first, in that order.
	unnamed, named := slices.Clone(w.room.Nodes), []fit.Node{}
	for _, name := range slices.Sorted(maps.Keys(byNode)) {
		residents, total := byNode[name], fit.Amounts{}
		for _, r := range residents {
			total.Add(r.Requests, r.Count)
		}
		i, _ := likeliest(unnamed, nil, total, residents[0].Matcher())
		if i < 0 {
			continue
		}
		for _, r := range residents {
			l.seat(r, len(named), r.Count)
		}
		named = append(named, unnamed[i])
		named[len(named)-1].Count, unnamed[i].Count = 1, unnamed[i].Count-1
	}
	w.room.Nodes = slices.Concat(named, slices.DeleteFunc(unnamed, func(n fit.Node) bool { return n.Count == 0 }))

	slices.SortStableFunc(loose, func(a, b resident) int {
		return cmp.Or(cmp.Compare(control.OneIf(a.leaving), control.OneIf(b.leaving)), cmp.Compare(b.Requests[mainOf(b.Requests)], a.Requests[mainOf(a.Requests)]))
	})
	for _, r := range loose {
		l.scatter(r)
	}
	return w
}

// residentsOf returns pods by the name of their node, and those whose Job names no nodes, has shrunk or is stopping.
func residentsOf(jobs []*v1alpha1.QueuedWorkload) (byNode map[string][]resident, loose []resident) {
	byNode = map[string][]resident{}
	for _, job := range jobs {
		for _, set := range fit.JobOf(job, job.Status.Assignment.PodSets, nil).PodSets {
			planned, pods := slices.DeleteFunc(slices.Clone(job.Status.Assignment.Nodes), func(p v1alpha1.PlannedPods) bool { return p.PodSet != set.Name || p.Count <= 0 }), 0
			for _, p := range planned {
				pods += int(p.Count)
			}
			if pods != set.Count || isStopping(job) {
				loose = append(loose, resident{set, job.UID, isStopping(job)})
				continue
			}
			for _, p := range planned {
				set.Count = int(p.Count)
				byNode[p.Node] = append(byNode[p.Node], resident{set, job.UID, false})
			}
		}
	}
	return byNode, loose
}

// likeliest returns the index of the node that most likely has some amounts beside those located, or -1, and how
// many times it is full enough for them. Where none is full enough, as an offer's rounding may have it, that is the fullest.
func likeliest(nodes []fit.Node, located map[int]fit.Amounts, amounts fit.Amounts, matches func(*corev1.Node) bool) (best int, times int64) {
	main := mainOf(amounts)
	best, least := -1, [2]float64{}
	for i := range nodes {
		n, need := &nodes[i], amounts[main]
		spare := n.Usable[main] - located[i][main]
		if n.Count == 0 || spare < need {
			continue
		}
		busy := spare - n.Free[main]
		key := [2]float64{control.OneIf(busy < need), float64(max(busy-need, need-busy))}
		if (best < 0 || slices.Compare(key[:], least[:]) < 0) && matches(n.Node) {
			best, times, least = i, busy/need, key
		}
	}
	return best, times
}

type locator struct {
	*worker
	// located is what all the pool's Jobs have, by index of the room's nodes.
	located map[int]fit.Amounts
}

func (l locator) seat(r resident, node, pods int) {
	if l.takes[r.job] == nil {
		l.takes[r.job] = map[int]fit.Amounts{}
	}
	for _, byNode := range []map[int]fit.Amounts{l.located, l.takes[r.job]} {
		if byNode[node] == nil {
			byNode[node] = fit.Amounts{}
		}
		byNode[node].Add(r.Requests, pods)
	}
}

// scatter seats pods wherever they fill a gap in what is known.
func (l locator) scatter(r resident) {
	matches := r.Matcher()
	for left := r.Count; left > 0; {
		i, times := likeliest(l.room.Nodes, l.located, r.Requests, matches)
		if i < 0 || times <= 0 && r.leaving {
			return
		}
		pods := int(min(int64(left), max(times, 1)))
		l.split(i)
		l.seat(r, i, pods)
		left -= pods
	}
}
