package inspect

import (
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/shard"
)

// Loads returns each key that gives its owner work, and how much.
func (f Facts) Loads() map[shard.Key]Load {
	loads := map[shard.Key]Load{}
	for _, s := range f.Shares {
		// Several quotas may count the same pod.
		key := shard.NamespaceKey(s.Namespace)
		loads[key] = Load{Namespaces: 1, Pods: max(loads[key].Pods, int(s.Status.Used.Pods().Value())+int(s.Status.WaitingPods))}
	}
	for _, q := range f.LocalQueues {
		key := shard.NamespaceKey(q.Namespace)
		loads[key] = Load{Namespaces: 1, Pods: loads[key].Pods, Jobs: loads[key].Jobs + int(q.Status.PendingWorkloads+q.Status.ReservingWorkloads)}
	}
	placed := map[string]int{}
	for _, w := range f.Workloads {
		if w.Reserving() && w.Status.Assignment.Cluster != nil {
			placed[w.Status.Assignment.Cluster.Name]++
		}
	}
	for _, c := range f.Workers {
		load := Load{Workers: 1, Jobs: placed[c.Name]}
		if c.Status.Summary != nil {
			load.Nodes = int(c.Status.Summary.Nodes)
		}
		loads[keyof.Cluster(c.Name)] = load
	}
	for _, q := range f.Quotas {
		loads[keyof.Quota(q.Name)] = Load{Quotas: 1}
	}
	for _, q := range f.Queues {
		load := loads[PoolKey(q)]
		load.add(Load{Queues: 1, Jobs: int(q.Status.PendingWorkloads + q.Status.ReservingWorkloads)})
		loads[PoolKey(q)] = load
	}
	for _, c := range f.Configs {
		loads[keyof.Config(c.Name)] = Load{Configs: 1}
	}
	return loads
}

func (l *Load) add(more Load) {
	l.Namespaces += more.Namespaces
	l.Workers += more.Workers
	l.Quotas += more.Quotas
	l.Queues += more.Queues
	l.Configs += more.Configs
	l.Pods += more.Pods
	l.Jobs += more.Jobs
	l.Nodes += more.Nodes
}
