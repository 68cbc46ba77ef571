package explain

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

type namespaceFacts struct {
	// namespace is nil if it is unread, which a tenant's may well be.
	namespace *corev1.Namespace
	shares    []*v1alpha1.QuotaShare
	queues    []*v1alpha1.LocalQueue
	// known is true if the shares and the queues were both read.
	known     bool
	workloads []*v1alpha1.QueuedWorkload
	gatedPods []string
}

func (r *reader) namespace(ctx context.Context) (f namespaceFacts, err error) {
	if f.namespace, err = subjectOf(ctx, r, &corev1.Namespace{}); err != nil {
		return f, err
	}
	var sharesKnown, queuesKnown bool
	f.shares, sharesKnown = r.shares(ctx, r.Name)
	f.queues, queuesKnown = list(ctx, r, "LocalQueues in "+r.Name, &v1alpha1.LocalQueue{}, client.InNamespace(r.Name))
	f.known = sharesKnown && queuesKnown
	f.workloads, _ = r.workloads(ctx, r.Name)
	pods, _ := list(ctx, r, "Pods in "+r.Name, control.MetadataOf("Pod"), client.InNamespace(r.Name), client.HasLabels{v1alpha1.WaitingLabel})
	for _, pod := range pods {
		f.gatedPods = append(f.gatedPods, pod.Name)
	}
	return f, nil
}

func (f namespaceFacts) explain(s setting) Explanation {
	keys := namespaceKeys(s.Name, f.shares)
	for _, q := range f.queues {
		if key := keyof.Queue(q.Spec.ClusterQueue); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	e := s.start(f.verdict(s), keys...)
	for _, q := range f.queues {
		e.detail("LocalQueue "+q.Name, "ClusterQueue %s; %s; %s", q.Spec.ClusterQueue,
			inspect.Condition(q.Status.Conditions, v1alpha1.QueueActive).Reason, totals(q.Status.QueueTotals))
	}
	e.detail("Waiting pods", "%s", inspect.Some(f.gatedPods))
	e.detail("Waiting Jobs", "%s", inspect.Some(f.waitingJobs()))
	e.addShares(f.shares)
	return e
}

func (f namespaceFacts) waitingJobs() []string {
	var names []string
	for _, w := range f.workloads {
		if w.Pending() {
			names = append(names, w.Spec.Job.Name)
		}
	}
	return names
}

func (f namespaceFacts) verdict(s setting) Verdict {
	jobs := f.waitingJobs()
	switch {
	case f.namespace != nil && f.namespace.DeletionTimestamp != nil:
		return Verdict{State: Stopping, Reason: "Deleted", Message: fmt.Sprintf("it is being deleted, and still has %s and %s, which only a running fleet lets go",
			inspect.Plural(len(f.shares), "QuotaShare"), inspect.Plural(len(f.workloads), "QueuedWorkload"))}
	case f.namespace != nil && f.namespace.Labels[v1alpha1.BypassLabel] == "true",
		slices.ContainsFunc(f.shares, func(share *v1alpha1.QuotaShare) bool { return share.Status.State == v1alpha1.ShareBypassed }):
		return advised(Inactive, v1alpha1.ReasonBypassed, "no quota is enforced here, and new Jobs are not queued")
	case len(f.gatedPods)+len(jobs) > 0:
		return Verdict{Waiting, "", fmt.Sprintf("it has %s waiting for a quota, and %s waiting in a queue", inspect.Plural(len(f.gatedPods), "pod"), inspect.Plural(len(jobs), "Job")),
			fmt.Sprintf("Ask about one with `%s explain KIND/NAME -n %s`.", s.Program, s.Name)}
	case len(f.shares)+len(f.queues) > 0:
		return Verdict{State: Active, Message: fmt.Sprintf("it has %s and %s", inspect.Plural(len(f.shares), "ClusterQuota"), inspect.Plural(len(f.queues), "LocalQueue"))}
	case !f.known:
		return Verdict{Unknown, "Forbidden", "its quotas and queues could not be read", "Ask for the role view in this namespace."}
	default:
		return Verdict{State: Unmanaged, Message: "no ClusterQuota selects it, and it has no LocalQueue"}
	}
}
