package explain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/events"
)

type podFacts struct {
	// pod is nil if it is unread.
	pod     *corev1.Pod
	shares  []*v1alpha1.QuotaShare
	history history
}

func (r *reader) pod(ctx context.Context) (f podFacts, err error) {
	if f.pod, err = subjectOf(ctx, r, &corev1.Pod{}); errors.Is(err, errAbsent) {
		return f, fmt.Errorf("%w; the pods of a Job that runs on a worker are on that worker, so ask about the Job", err)
	} else if f.pod == nil {
		return f, err
	}
	f.shares, _ = r.shares(ctx, r.Namespace)
	f.history = r.history(ctx, f.pod.UID)
	return f, nil
}

func (f podFacts) explain(s setting) Explanation {
	e := s.start(f.verdict(s), namespaceKeys(s.Namespace, f.shares)...)
	if f.pod == nil {
		return e
	}
	e.detail("Node", "%s", f.pod.Spec.NodeName)
	if owner := metav1.GetControllerOf(f.pod); owner != nil {
		e.detail("Controlled by", "%s %s", owner.Kind, owner.Name)
	}
	e.detail("Flavor", "%s", f.pod.Labels[v1alpha1.FlavorLabel])
	e.addShares(f.shares)
	e.Events = f.history.recent()
	return e
}

func (f podFacts) verdict(s setting) Verdict {
	if f.pod == nil {
		return s.hidden()
	}
	var gates []string
	for _, gate := range f.pod.Spec.SchedulingGates {
		gates = append(gates, gate.Name)
	}
	switch status := f.pod.Status; {
	case status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed:
		return Verdict{State: State(status.Phase), Reason: status.Reason, Message: status.Message}
	case f.pod.DeletionTimestamp != nil:
		return Verdict{State: Stopping, Reason: "Deleted", Message: "it is being deleted"}
	case slices.Contains(gates, v1alpha1.QuotaGate):
		if told, found := f.history.latest(events.ReasonWaitingForQuota, events.ReasonExceedsQuota, events.ReasonCannotPrice); found {
			return advised(Waiting, told.Reason, s.quote(told))
		}
		return advised(Waiting, events.ReasonWaitingForQuota, "it is at the gate "+v1alpha1.QuotaGate+", and no Event says yet for which quota")
	case len(gates) > 0:
		return Verdict{Waiting, corev1.PodReasonSchedulingGated, "no ClusterQuota holds it, but it is at the gate " + strings.Join(gates, ", "),
			"Look at the controller that owns that gate."}
	case f.pod.Spec.NodeName == "":
		v := Verdict{Waiting, "Unscheduled", "no ClusterQuota holds it, and the hub's scheduler has not placed it", "Look at the hub's nodes and scheduler."}
		for _, c := range status.Conditions {
			if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
				v.Message += ": " + c.Message
			}
		}
		return v
	case status.Phase == corev1.PodRunning:
		return Verdict{State: Running}
	default:
		return Verdict{State: Starting, Message: "it has a node, and its containers have not all started"}
	}
}
