package dashboard

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/shard"
)

const pageSize = 50

// listPage is a part of a list.
type listPage[T any] struct {
	Total  int `json:"total"`
	Offset int `json:"offset"`
	Items  []T `json:"items"`
}

// pageOf gives the last page for an offset past the end, as a list may shrink under its URL.
func pageOf[T, Item any](all []T, query url.Values, describe func(T) Item) listPage[Item] {
	offset, _ := strconv.Atoi(query.Get("offset")) // Anything else is the first page.
	page := listPage[Item]{Total: len(all), Offset: max(min(offset, len(all)-1), 0) / pageSize * pageSize, Items: []Item{}}
	for _, item := range all[page.Offset:min(page.Offset+pageSize, len(all))] {
		page.Items = append(page.Items, describe(item))
	}
	return page
}

// allows reports whether a filter is absent or names the value.
func allows(filter, value string) bool { return filter == "" || filter == value }

type shownJob struct {
	*inspect.Job
	// Unowned means that no live replica serves its namespace or its worker, so its state may be stale.
	Unowned bool `json:"unowned,omitempty"`
}

func (s *snapshot) showJob(j *inspect.Job) *shownJob {
	if j == nil {
		return nil
	}
	served := s.owner(shard.NamespaceKey(j.Namespace)) != "" && (j.Worker == "" || s.owner(keyof.Cluster(j.Worker)) != "")
	ended := j.State == v1alpha1.WorkloadSucceeded || j.State == v1alpha1.WorkloadFailed
	return &shownJob{j, s.Report.Partitions != nil && !served && !ended}
}

func (s *snapshot) listJobs(query url.Values) listPage[*shownJob] {
	namespace, state, worker := query.Get("namespace"), query.Get("state"), query.Get("worker")
	queue, localQueue, cohort := query.Get("queue"), query.Get("localqueue"), query.Get("cohort")
	var found []*inspect.Job
	for i := range s.jobs {
		if j := &s.jobs[i]; allows(namespace, j.Namespace) && allows(state, string(j.State)) && allows(worker, j.Worker) &&
			allows(queue, j.ClusterQueue) && allows(localQueue, j.LocalQueue) && allows(cohort, j.Cohort) {
			found = append(found, j)
		}
	}
	return pageOf(found, query, s.showJob)
}

// findJob returns nil if there is none. Of two with one name, it returns the one that has not ended.
func (s *snapshot) findJob(query url.Values) *inspect.Job {
	namespace, kind, name := query.Get("namespace"), query.Get("kind"), query.Get("name")
	for i := range s.jobs {
		if j := &s.jobs[i]; j.Name == name && j.Namespace == namespace && j.Kind == kind {
			return j
		}
	}
	return nil
}

// share is one namespace's part of one quota.
type share struct {
	Namespace   string `json:"namespace"`
	Quota       string `json:"quota"`
	Replica     string `json:"replica"`
	WaitingPods int32  `json:"waitingPods"`
	// Gauges has the namespace's use, and the whole quota's limits.
	Gauges []gauge `json:"gauges"`
}

// listShares puts first those that take the most of any limit.
func (s *snapshot) listShares(query url.Values) listPage[share] {
	type ranked struct {
		*v1alpha1.QuotaShare
		part float64
	}
	namespace, quota := query.Get("namespace"), query.Get("quota")
	var found []ranked
	for _, q := range s.facts.Shares {
		if allows(namespace, q.Namespace) && allows(quota, q.Name) {
			r := ranked{QuotaShare: q}
			for name, limit := range q.Status.Hard {
				if used := amount(q.Status.Used[name]); used > 0 {
					r.part = max(r.part, used/amount(limit))
				}
			}
			found = append(found, r)
		}
	}
	slices.SortStableFunc(found, func(a, b ranked) int { return cmp.Compare(b.part, a.part) })
	return pageOf(found, query, func(q ranked) share {
		return share{q.Namespace, q.Name, s.owner(shard.NamespaceKey(q.Namespace)), q.Status.WaitingPods, gaugesOf(inspect.UsageOf(q.Status.Used, q.Status.Hard))}
	})
}
