package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// Capacity is a fleet's GPUs, and who has them. Scripts read its JSON form, so fields are only ever added.
type Capacity struct {
	Time metav1.Time `json:"time"`
	// Totals is by resource, over the workers that are Active. Workers is by worker, flavor and resource.
	Totals  []GPUs       `json:"totals"`
	Workers []GPUs       `json:"workers"`
	Queues  []QueueShare `json:"queues"`
	Unread  []Unread     `json:"unread"`
}

// GPUs is those of one resource on nodes that can take pods. Any other device for which a queue has a quota counts too.
type GPUs struct {
	Worker string `json:"worker,omitempty"`
	// Flavor names those whose selectors and node labels match.
	Flavor   string              `json:"flavor,omitempty"`
	Resource corev1.ResourceName `json:"resource"`
	GPUCounts
	// WhyIdle is set if some are idle while Jobs wait for the resource.
	WhyIdle string     `json:"whyIdle,omitempty"`
	Nodes   []NodeGPUs `json:"nodes,omitempty"`
}

// GPUCounts divides All in three.
type GPUCounts struct {
	All int64 `json:"all"`
	// Busy is requested by pods, whoever made them. Held is free, and kept for a waiting Job.
	Busy int64 `json:"busy"`
	Held int64 `json:"held"`
	Idle int64 `json:"idle"`
}

func (c *GPUCounts) add(more GPUCounts, times int64) {
	*c = GPUCounts{c.All + more.All*times, c.Busy + more.Busy*times, c.Held + more.Held*times, c.Idle + more.Idle*times}
}

// NodeGPUs is what each of so many nodes has.
type NodeGPUs struct {
	Nodes int `json:"nodes"`
	GPUCounts
}

// QueueShare is a ClusterQueue's use of one quota or, for those who may not read ClusterQueues, a LocalQueue's.
type QueueShare struct {
	Queue  string `json:"queue"`
	Cohort string `json:"cohort,omitempty"`
	// Namespace is set for a LocalQueue.
	Namespace string              `json:"namespace,omitempty"`
	Flavor    string              `json:"flavor,omitempty"`
	Resource  corev1.ResourceName `json:"resource,omitempty"`
	Used      resource.Quantity   `json:"used"`
	// Guarantee is nil for a LocalQueue. Borrowed and Lent are nil outside a cohort.
	Guarantee *resource.Quantity `json:"guarantee,omitempty"`
	Borrowed  *resource.Quantity `json:"borrowed,omitempty"`
	Lent      *resource.Quantity `json:"lent,omitempty"`
	// Waiting and Admitted count the whole queue's Jobs.
	Waiting  int `json:"waiting"`
	Admitted int `json:"admitted"`
}

// Top sums up a fleet's GPUs and queues.
func Top(f Facts) Capacity {
	c := Capacity{Time: metav1.NewTime(f.Now), Totals: []GPUs{}, Workers: []GPUs{}, Queues: queueShares(f), Unread: []Unread{}}
	for _, u := range f.UnreadKinds {
		if slices.ContainsFunc([]string{whatWorkers, whatOffers, whatQueues, whatLocalQueues, whatWorkloads}, func(what string) bool { return strings.HasPrefix(u.What, what) }) {
			c.Unread = append(c.Unread, u)
		}
	}
	offers := map[string]*v1alpha1.Offer{}
	for _, o := range f.Offers {
		offers[o.Name] = &o.Offer
	}
	totals, demand := map[corev1.ResourceName]GPUCounts{}, newDemand(f)
	for _, worker := range f.Workers {
		offer, active := offers[worker.Name], Condition(worker.Status.Conditions, v1alpha1.RemoteClusterActive)
		switch {
		case f.lacks(whatOffers):
		case !isTrue(active):
			c.Unread = append(c.Unread, Unread{"the nodes of " + worker.Name, "it is not Active (" + active.Reason + ")"})
		case offer == nil || offer.Cluster != worker.UID || offer.Blind:
			c.Unread = append(c.Unread, Unread{"the nodes of " + worker.Name, "it has not shown them"})
		default:
			for _, g := range gpusOf(worker, offer, f.Queues) {
				g.WhyIdle = demand.whyIdle(worker, &g)
				sum := totals[g.Resource]
				sum.add(g.GPUCounts, 1)
				c.Workers, totals[g.Resource] = append(c.Workers, g.GPUs), sum
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		c.Totals = append(c.Totals, GPUs{Resource: name, GPUCounts: totals[name]})
	}
	return c
}

// supply is GPUs, and the ClusterQueues that have a flavor for them.
type supply struct {
	GPUs
	queues sets.Set[string]
}

func gpusOf(worker *v1alpha1.RemoteCluster, offer *v1alpha1.Offer, queues []*v1alpha1.ClusterQueue) (all []supply) {
	for _, group := range offer.Groups {
		for _, name := range resources.Names(group.Allocatable) {
			size := devicesIn(group.Allocatable, name)
			if !resources.IsDevice(name) || size == 0 {
				continue
			}
			flavors, users := flavorsOf(worker, offer, &group, name, queues)
			if flavors == "" && !isGPU(name) {
				continue
			}
			i := slices.IndexFunc(all, func(s supply) bool { return s.Flavor == flavors && s.Resource == name })
			if i < 0 {
				i, all = len(all), append(all, supply{GPUs{Worker: worker.Name, Flavor: flavors, Resource: name}, sets.New[string]()})
			}
			all[i].queues = all[i].queues.Union(users)
			for _, level := range group.Levels {
				free, held := min(devicesIn(level.Free, name), size), int64(0)
				for _, room := range level.Held {
					held = min(held+devicesIn(room.Amounts, name), free)
				}
				all[i].addNodes(NodeGPUs{int(level.Nodes), GPUCounts{size, size - free, held, free - held}})
			}
		}
	}
	slices.SortFunc(all, func(a, b supply) int {
		return cmp.Or(cmp.Compare(a.Flavor, b.Flavor), cmp.Compare(a.Resource, b.Resource))
	})
	return all
}

func (g *GPUs) addNodes(more NodeGPUs) {
	g.add(more.GPUCounts, int64(more.Nodes))
	if i := slices.IndexFunc(g.Nodes, func(n NodeGPUs) bool { return n.GPUCounts == more.GPUCounts }); i >= 0 {
		g.Nodes[i].Nodes += more.Nodes
	} else {
		g.Nodes = append(g.Nodes, more)
	}
}

// flavorsOf names the flavors through which a group's devices can be had, and their queues.
func flavorsOf(worker *v1alpha1.RemoteCluster, offer *v1alpha1.Offer, group *v1alpha1.NodeGroup, device corev1.ResourceName, queues []*v1alpha1.ClusterQueue) (string, sets.Set[string]) {
	shown, names, users := labels.Merge(offer.Labels, group.Labels), sets.New[string](), sets.New[string]()
	for _, q := range queues {
		for _, flavor := range q.Spec.Flavors {
			if _, listed := flavor.Quota[device]; !listed || q.Spec.RunOn == v1alpha1.RunOnHub {
				continue
			}
			selector, err := metav1.LabelSelectorAsSelector(cmp.Or(flavor.ClusterSelector, &metav1.LabelSelector{}))
			matches := err == nil && selector.Matches(labels.Set(worker.Labels))
			for key, value := range flavor.NodeLabels {
				matches = matches && (shown.Has(key) && shown[key] == value || slices.Contains(offer.HiddenLabels, key))
			}
			if matches {
				names.Insert(flavor.Name)
				users.Insert(q.Name)
			}
		}
	}
	return strings.Join(sets.List(names), ","), users
}

func queueShares(f Facts) []QueueShare {
	shares := []QueueShare{}
	for _, q := range f.Queues {
		for _, u := range QueueUsage(q) {
			s := QueueShare{
				Queue: q.Name, Cohort: q.Status.Cohort, Flavor: u.Flavor, Resource: u.Resource, Used: u.Used, Guarantee: &u.Limit,
				Waiting: int(q.Status.PendingWorkloads), Admitted: int(q.Status.AdmittedWorkloads),
			}
			if s.Cohort != "" {
				s.Borrowed, s.Lent = amountOf(q.Status.FlavorsBorrowed, u), amountOf(q.Status.FlavorsLent, u)
			}
			shares = append(shares, s)
		}
	}
	if !f.lacks(whatQueues) {
		return shares
	}
	for _, q := range f.LocalQueues {
		s, before := QueueShare{Queue: q.Name, Namespace: q.Namespace, Waiting: int(q.Status.PendingWorkloads), Admitted: int(q.Status.AdmittedWorkloads)}, len(shares)
		for _, flavor := range q.Status.FlavorsReservation {
			for _, name := range resources.Names(flavor.Resources) {
				s.Flavor, s.Resource, s.Used = flavor.Name, name, flavor.Resources[name]
				shares = append(shares, s)
			}
		}
		if len(shares) == before {
			shares = append(shares, s)
		}
	}
	return shares
}

func amountOf(flavors []v1alpha1.FlavorUsage, of Usage) *resource.Quantity {
	for _, flavor := range flavors {
		if flavor.Name == of.Flavor {
			return new(flavor.Resources[of.Resource])
		}
	}
	return &resource.Quantity{}
}
