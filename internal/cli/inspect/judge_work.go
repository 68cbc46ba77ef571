package inspect

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// hopeless is the reasons for which a Job waits however many others end.
var hopeless = []string{events.ReasonInadmissible, events.ReasonNamespaceNotSelected, events.ReasonNoWorker, events.ReasonExceedsQuota, events.ReasonCannotPrice}

// judgeWork finds what keeps Jobs from running although every part of the fleet does as it should.
func (r *Report) judgeWork(f Facts) {
	forWorkers := slices.ContainsFunc(f.Queues, func(q *v1alpha1.ClusterQueue) bool { return q.Spec.RunOn == v1alpha1.RunOnWorkers })
	switch {
	case !forWorkers || f.lacks(whatWorkers) || slices.ContainsFunc(f.Workers, takesJobs):
	case len(f.Workers) == 0:
		r.problem(wholeFleet, "NoWorker", "no worker can take Jobs, as none has joined")
	default:
		r.problem(wholeFleet, "NoWorker", "no worker can take Jobs, as each is cordoned, leaving or not Active")
	}

	// One notice is for all, as there may be thousands, and a tenant's slip is no fault of the fleet.
	var stuck []string
	for _, w := range f.Workloads {
		if w.Pending() && (w.Spec.Obstacle != nil || slices.Contains(hopeless, w.Status.Reason)) {
			stuck = append(stuck, fmt.Sprintf("%s/%s (%s)", w.Namespace, w.Spec.Job.Name, w.Status.Reason))
		}
	}
	if len(stuck) > 0 {
		r.notice(wholeFleet, "JobsCannotRun", "%s cannot run until something is changed: %s", Plural(len(stuck), "Job"), Some(stuck))
	}

	judged := map[string]bool{}
	for _, q := range f.Quotas {
		judged[q.Name] = true
		r.judgeUse(q.Name, q.Status.Used, q.Spec.Hard, Condition(q.Status.Conditions, v1alpha1.ClusterQuotaEnforced).Reason == v1alpha1.ReasonAuditing)
	}
	for _, share := range f.Shares { // They are all that a tenant may read of its quotas.
		if !judged[share.Name] && f.lacks(whatQuotas) {
			judged[share.Name] = true
			r.judgeUse(share.Name, share.Status.Total, share.Status.Hard, false)
		}
	}
}

func (r *Report) judgeUse(quota string, used, limits corev1.ResourceList, audited bool) {
	var full, exceeded []string
	for _, u := range UsageOf(resources.Clamp(used), resources.Clamp(limits)) {
		switch text := fmt.Sprintf("%s %s", u.Resource, strings.Join(resources.InOneUnit(u.Used, u.Limit), " of ")); {
		case u.Used.Cmp(u.Limit) > 0:
			exceeded = append(exceeded, text)
		case u.Used.Cmp(u.Limit) == 0 && u.Limit.Sign() > 0:
			full = append(full, text)
		}
	}
	switch object := "quota/" + quota; {
	case len(exceeded) > 0 && audited:
		r.notice(object, "QuotaExceeded", "it is only audited, and uses %s", Some(exceeded))
	case len(exceeded) > 0:
		r.problem(object, "QuotaExceeded", "it uses %s", Some(exceeded))
	case len(full) > 0:
		r.notice(object, "QuotaFull", "it uses %s", Some(full))
	}
}

func takesJobs(worker *v1alpha1.RemoteCluster) bool {
	return isTrue(Condition(worker.Status.Conditions, v1alpha1.RemoteClusterActive)) && !worker.Cordoned() && worker.DeletionTimestamp == nil
}
