package quota

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/controllers/quota/internal/share"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

const reasonWouldWait = "WouldWaitForQuota"

// auditor finds the new pods of a namespace that a quota in Audit would have held back.
type auditor struct {
	// verdicts has an entry for each pod that is judged and still young.
	verdicts map[types.UID][]events.Wait
}

func (a *auditor) judge(v share.View, outcome *share.Outcome) []events.Wait {
	audited := slices.DeleteFunc(slices.Clone(v.Quotas), func(q share.Quota) bool { return q.Enforces() || len(q.PodHard) == 0 })
	before := a.verdicts
	if a.verdicts = nil; len(audited) == 0 {
		return nil
	}

	var young []*corev1.Pod
	for _, pod := range v.Pods {
		if v.VirtualNodes.Has(quotaspec.OnlyNode(pod)) {
			continue
		}
		if active, _ := quotaspec.Active(pod, v.Now); active && !quotaspec.Gated(pod) && v.Now.Sub(pod.CreationTimestamp.Time) < judgeWithin {
			young = append(young, pod)
		}
	}
	slices.SortFunc(young, func(x, y *corev1.Pod) int {
		return cmp.Or(y.CreationTimestamp.Compare(x.CreationTimestamp.Time), cmp.Compare(y.Name, x.Name))
	})
	fresh := map[types.UID][]events.Wait{}
	for _, q := range audited {
		wouldWait(q, young, fresh)
	}

	var waits []events.Wait
	a.verdicts = map[types.UID][]events.Wait{}
	for _, pod := range young {
		verdict, judged := before[pod.UID]
		if wait := judgeAfter - v.Now.Sub(pod.CreationTimestamp.Time); !judged && wait > 0 {
			outcome.RecheckIn(max(wait, time.Second))
			continue
		} else if !judged {
			verdict = fresh[pod.UID]
		}
		a.verdicts[pod.UID], waits = verdict, append(waits, verdict...)
	}
	return waits
}

// wouldWait takes pods, newest first, out of the quota's total, and notes those that would not have fitted.
func wouldWait(q share.Quota, newestFirst []*corev1.Pod, waits map[types.UID][]events.Wait) {
	used := resources.Only(q.Status.Used, q.PodHard)
	for _, pod := range newestFirst {
		if !q.InScope(pod) {
			continue
		}
		cost, fault := q.Cost(pod)
		resources.Take(used, cost)
		free := resources.Left(q.PodHard, used)

		var why string
		if fault = cmp.Or(fault, q.CheckRequests(pod)); fault != nil {
			why = fault.Error()
		} else if short := resources.Short(cost, free); len(short) > 0 {
			why = share.Needs(short, cost, free, q.PodHard)
		} else {
			continue
		}
		waits[pod.UID] = append(waits[pod.UID], waitOf(pod, q.Name, reasonWouldWait, func() string {
			return fmt.Sprintf("would be held back if ClusterQuota %q were enforced: %s", q.Name, why)
		}))
	}
}
