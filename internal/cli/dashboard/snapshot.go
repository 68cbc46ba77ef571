package dashboard

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/shard"
)

// namedKeys bounds the keys that are named for each partition.
const namedKeys = 4

// snapshot is the fleet at one moment, and is never changed. Its JSON form is what every view
// needs, and does not grow with Jobs or namespaces: a view asks for those a page at a time.
type snapshot struct {
	Hub string `json:"hub"`
	// Namespaces is set if only those are read.
	Namespaces []string `json:"namespaces,omitempty"`
	// Error is set while the hub does not answer. The rest is then as last seen, if ever.
	Error  string          `json:"error,omitempty"`
	Report *inspect.Report `json:"report,omitempty"`
	// GPUs is by resource, and WorkerGPUs by worker, flavor and resource.
	GPUs       []inspect.GPUs `json:"gpus,omitempty"`
	WorkerGPUs []inspect.GPUs `json:"workerGPUs,omitempty"`
	// Uncounted is what those leave out.
	Uncounted []inspect.Unread `json:"uncounted,omitempty"`
	// LocalQueues stand in for ClusterQueues that cannot be read.
	LocalQueues []localQueue                   `json:"localQueues,omitempty"`
	Gauges      gauges                         `json:"gauges"`
	JobCounts   map[v1alpha1.WorkloadPhase]int `json:"jobCounts"`
	// Keys is by partition.
	Keys map[int]keys `json:"keys"`

	facts inspect.Facts
	jobs  []inspect.Job
}

type localQueue struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Active    bool   `json:"active"`
	Reason    string `json:"reason"`
	Pending   int32  `json:"pending"`
	Admitted  int32  `json:"admitted"`
}

// keys is those of one partition.
type keys struct {
	Count int      `json:"count"`
	Names []string `json:"names"`
}

func newSnapshot(facts inspect.Facts) snapshot {
	capacity := inspect.Top(facts)
	s := snapshot{
		Report: new(inspect.Assess(facts)), GPUs: capacity.Totals, WorkerGPUs: capacity.Workers, Uncounted: capacity.Unread,
		JobCounts: map[v1alpha1.WorkloadPhase]int{}, Keys: keysByPartition(facts), facts: facts, jobs: inspect.Jobs(facts),
	}
	for i := range s.jobs {
		s.JobCounts[s.jobs[i].State]++
	}
	if s.lacks("ClusterQuotas") {
		s.addQuotasOfShares()
	}
	if s.lacks("ClusterQueues") {
		for _, q := range facts.LocalQueues {
			active := inspect.Condition(q.Status.Conditions, v1alpha1.QueueActive)
			s.LocalQueues = append(s.LocalQueues, localQueue{q.Namespace, q.Name, active.Status == "True", active.Reason, q.Status.PendingWorkloads, q.Status.AdmittedWorkloads})
		}
	}
	s.Gauges = newGauges(capacity.Queues, facts.Cohorts, s.Report.Quotas)
	return s
}

func (s *snapshot) lacks(kind string) bool {
	return slices.ContainsFunc(s.facts.UnreadKinds, func(u inspect.Unread) bool { return strings.HasPrefix(u.What, kind) })
}

// addQuotasOfShares shows a tenant what its QuotaShares tell of their quotas.
func (s *snapshot) addQuotasOfShares() {
	seen := map[string]bool{}
	for _, share := range s.facts.Shares {
		if !seen[share.Name] {
			seen[share.Name] = true
			s.Report.Quotas = append(s.Report.Quotas, inspect.Quota{
				Name: share.Name, Replica: s.owner(keyof.Quota(share.Name)), Usage: inspect.UsageOf(share.Status.Total, share.Status.Hard),
			})
		}
	}
}

// owner is empty if no live replica is known to serve the key.
func (s *snapshot) owner(key shard.Key) string {
	if owner := inspect.Owner(s.Report.Replicas, key); owner != nil && owner.Serves() {
		return owner.Name
	}
	return ""
}

func keysByPartition(facts inspect.Facts) map[int]keys {
	names := map[int][]string{}
	for key := range facts.Loads() {
		names[key.Partition()] = append(names[key.Partition()], key.String())
	}
	byPartition := make(map[int]keys, len(names))
	for p, all := range names {
		slices.Sort(all)
		byPartition[p] = keys{len(all), all[:min(len(all), namedKeys)]}
	}
	return byPartition
}

// snapshots makes a snapshot when one is asked for and the last is too old. Tabs poll, since a
// browser allows only six open streams to one server.
type snapshots struct {
	source Source
	plots  plots

	mu     sync.Mutex // guards the fields below, and is held during a read so that tabs share it
	latest snapshot
	made   time.Time
}

func (s *snapshots) get(ctx context.Context) snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.made) < snapshotLife {
		return s.latest
	}
	// The read is for all tabs, so the one that started it cannot end it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
	defer cancel()
	if facts, err := s.source.Read(ctx); err != nil {
		s.latest.Error = err.Error()
		s.plots.interrupt()
	} else {
		s.latest = newSnapshot(facts)
		s.plots.record(facts.Now, s.latest.Gauges)
	}
	s.latest.Hub, s.latest.Namespaces, s.made = s.source.Hub, s.source.Namespaces, time.Now()
	return s.latest
}
