package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

func (f jobFacts) verdict(s setting) Verdict {
	switch w := f.workload; {
	case f.deleted:
		v := Verdict{State: Stopping, Reason: "Deleted", Message: "it is deleted, and holds its quota until its pods have gone"}
		if a := w.Status.Assignment; a != nil && a.Problem != "" {
			if v.Message, v.Advice = v.Message+": "+a.Problem, advice[events.ReasonPodsRemain]; a.Cluster != nil {
				v.Advice = f.seeWorker(s)
			}
		}
		return v
	case f.job == nil:
		return s.hidden()
	case w == nil:
		return f.withoutWorkload(s)
	case w.Status.Outcome != nil:
		return f.ended(s, *w.Status.Outcome)
	case w.Status.Assignment != nil:
		return f.assigned(s, w.Status.Assignment)
	case w.Spec.Suspended:
		return Verdict{Suspended, "", "its user has suspended it, and it keeps its age in the queue",
			"Set spec.suspend to false, and remove the annotation " + v1alpha1.SuspendAnnotation + " if it has that."}
	case w.Spec.Obstacle != nil:
		return advised(Waiting, w.Spec.Obstacle.Reason, w.Spec.Obstacle.Message)
	default:
		return f.pending(s)
	}
}

// withoutWorkload goes by the Job alone.
func (f jobFacts) withoutWorkload(s setting) Verdict {
	queue := jobkind.QueueName(f.job.Object())
	result, _ := f.job.Outcome()
	switch {
	case queue == "":
		return Verdict{Unmanaged, events.ReasonNotQueued, "it has no label " + v1alpha1.QueueLabel + ", so it is in no queue",
			"To queue it, create it again with the label. Its pods can still wait for a quota: see " + s.see(inspect.KindNamespace, s.Namespace) + "."}
	case jobkind.LeftToKueue(f.job):
		return Verdict{State: Unmanaged, Reason: events.ReasonNotQueued, Message: "it has the label " + v1alpha1.KueueQueueLabel + ", and so is left to Kueue"}
	case !jobkind.Dispatched(f.job) && f.job.ManagedBy() != "":
		return Verdict{State: Unmanaged, Reason: events.ReasonNotQueued, Message: fmt.Sprintf("its managedBy names another controller, %q", f.job.ManagedBy())}
	case !jobkind.Dispatched(f.job) && !jobkind.OnHub(f.job):
		return advised(Unmanaged, events.ReasonNotQueued, "it runs outside its queue, as the fleet's webhook did not see it created")
	case result != "":
		return f.ended(s, v1alpha1.Outcome{Result: result})
	case f.localQueueKnown && f.localQueue == nil:
		return advised(Waiting, events.ReasonNoLocalQueue, fmt.Sprintf("waiting for LocalQueue %q, which does not exist in this namespace", queue))
	case !f.workloadKnown:
		return Verdict{Unknown, "WorkloadUnread", "its QueuedWorkload, which says how far it has come, could not be read", "Ask for the role view in this namespace."}
	default:
		return Verdict{Waiting, "NotSeen", "the namespace's owner has not made a QueuedWorkload for it",
			fmt.Sprintf("If this lasts, check that the fleet queues this kind, and see `%s status`.", s.Program)}
	}
}

func (f jobFacts) ended(s setting, outcome v1alpha1.Outcome) Verdict {
	v := advised(State(outcome.Result), outcome.Reason, outcome.Message)
	if v.Message == "" && v.State == Failed {
		v.Reason, v.Message = failure(f.job)
	}
	if outcome.Reason == "" || v.Reason == v1alpha1.ReasonDeadlineExceeded {
		v.Advice = strings.TrimSpace(v.Advice + " While its pods are kept, see " + s.logs() + ".")
	}
	return v
}

func (f jobFacts) assigned(s setting, a *v1alpha1.Assignment) Verdict {
	place := "the hub"
	if a.Cluster != nil {
		place = fmt.Sprintf("worker %q", a.Cluster.Name)
	}
	attempt := fmt.Sprintf("attempt %d was given to %s %s ago", f.workload.Status.Attempt, place, inspect.Age(s.Membership.Now, a.Time.Time))
	state := Starting
	if a.Started {
		state = Running
	}
	switch {
	case a.Eviction != nil && a.Problem != "":
		return Verdict{Stopping, a.Eviction.Reason, a.Eviction.Message + "; " + a.Problem, f.seeWorker(s)}
	case a.Eviction != nil:
		return Verdict{Stopping, a.Eviction.Reason, a.Eviction.Message,
			cmp.Or(evictionAdvice[a.Eviction.Reason], "Wait for its pods to go. It then returns to its queue, unless it is suspended or out of attempts.")}
	case !a.Charged:
		return advised(Waiting, events.ReasonWaitingForQuota, "it has room in its queue, and waits for its ClusterQuotas to be charged")
	case a.Problem != "" && f.workload.Status.Reason == v1alpha1.ReasonDisplaced:
		return advised(Waiting, v1alpha1.ReasonDisplaced, a.Problem)
	case a.Problem != "":
		reason := f.workload.Status.Reason
		return Verdict{state, reason, a.Problem, cmp.Or(advice[reason], f.seeWorker(s))}
	case a.Started:
		return Verdict{Running, "", attempt, "See " + s.logs() + "."}
	case a.Cluster == nil:
		return Verdict{Starting, "", attempt + ", and its pods are not all ready", "They may wait for a quota: see " + s.see(inspect.KindNamespace, s.Namespace) + "."}
	default:
		return Verdict{Starting, "", attempt + ", and its pods are not all ready", "Wait. It is taken back and tried again after its queue's start.timeout."}
	}
}

// pending takes the reason from the Workload. An Event adds only the figures of its moment.
func (f jobFacts) pending(s setting) Verdict {
	status := f.workload.Status
	var active metav1.Condition
	if f.localQueue != nil {
		active = inspect.Condition(f.localQueue.Status.Conditions, v1alpha1.QueueActive)
	}
	resting := status.NotBefore != nil && status.NotBefore.After(s.Membership.Now)
	switch {
	case active.Status == metav1.ConditionFalse:
		return advised(Waiting, events.ReasonQueueInactive, fmt.Sprintf("LocalQueue %q is not Active: %s", f.localQueue.Name, active.Message))
	case status.Hold != nil && !workload.WaitsForQuota(f.workload):
		return holding(status.Hold, s.Membership.Now)
	case status.Reason == v1alpha1.ReasonDeclined && len(status.Refusals) > 0:
		return declined(status.Refusals)
	case resting:
		message := fmt.Sprintf("it failed to start, and may try again in %s", inspect.Age(status.NotBefore.Time, s.Membership.Now))
		if cause, found := f.history.latest(v1alpha1.ReasonRejected, v1alpha1.ReasonStartTimeout, v1alpha1.ReasonCopyLost); found {
			message += ": " + s.quote(cause)
		}
		return advised(Waiting, workload.ReasonBackoff, message)
	case workload.WaitsForQuota(f.workload) && status.QuotaWait.Message != "":
		return advised(Waiting, cmp.Or(status.QuotaWait.Reason, events.ReasonWaitingForQuota), status.QuotaWait.Message)
	case slices.Contains(queueReasons, status.Reason) && (status.Reason != events.ReasonQueueInactive || active.Status != metav1.ConditionTrue):
		message := fmt.Sprintf("ClusterQueue %q holds it back", f.workload.Spec.ClusterQueue)
		if told, found := f.history.latest(status.Reason); found {
			message = s.quote(told)
		}
		return advised(Waiting, status.Reason, message)
	default:
		return Verdict{Waiting, "Queued", fmt.Sprintf("it is in ClusterQueue %q, which has not said why it waits", f.workload.Spec.ClusterQueue),
			"Ask again in a moment: a reason is given once it has lasted 3 s."}
	}
}

func (f jobFacts) seeWorker(s setting) string {
	return "An administrator can see " + s.see(inspect.KindCluster, f.worker()) + "."
}

func (s setting) logs() string {
	return fmt.Sprintf("`%s logs %s/%s -n %s`", s.Program, s.Kind.Word, s.Name, s.Namespace)
}
