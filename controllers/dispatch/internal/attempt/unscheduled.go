package attempt

import (
	"fmt"
	"strings"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Unscheduled is zero unless the worker's scheduler finds no node for some of the copy's pods.
type Unscheduled struct {
	// Why is in the scheduler's words.
	Why   string
	Since time.Time
	// HoldsDevices means that its other pods have some meanwhile.
	HoldsDevices bool
}

// SlowToStart reports whether it is time to ask why an assigned Workload's pods are not ready.
func SlowToStart(w *v1alpha1.QueuedWorkload, policy Policy, now time.Time) bool {
	return !w.Status.Assignment.Started && workload.TimeStarting(w, now) >= min(firstDiagnosis, policy.StartTimeout)
}

// graceLeft returns how much longer the scheduler is given to find a node.
func (s State) graceLeft() time.Duration {
	grace := unscheduledGrace
	if s.Unscheduled.HoldsDevices {
		grace = partialGangGrace
	}
	return grace - s.Now.Sub(s.Unscheduled.Since)
}

// unlessUnscheduled returns the step of a Job that is starting, unless its pods wait for room. That is never
// the Job's fault, so it goes back to its queue at no cost: soon, or at the start timeout if nodes may be added.
func (s State) unlessUnscheduled(step Step) Step {
	why, problem := s.Unscheduled.Why, s.assignment().Problem
	switch {
	case why != "" && (step.Action == Evict || !s.Worker.Autoscaling && s.graceLeft() <= 0):
		return Declined(s, "its scheduler finds no node for some of the pods: "+why)
	case step.Action == Evict && s.PodsUnwatched && strings.Contains(problem, "reports FailedScheduling"):
		return Declined(s, problem)
	case why != "" && !s.Worker.Autoscaling:
		step.After = control.Sooner(step.After, s.graceLeft())
	}
	return step
}

// whileDisplaced has a started Job, some of whose pods have no node.
func (s State) whileDisplaced() Step {
	if left := s.graceLeft(); left > 0 && s.Workload.Status.Reason != v1alpha1.ReasonDisplaced {
		return Step{Action: Wait, After: left}
	}
	message := fmt.Sprintf("worker %q has no node for some of the Job's pods", s.assignment().Cluster.Name)
	left := s.Policy.StartTimeout - s.Now.Sub(s.Unscheduled.Since)
	if left <= 0 {
		return Step{Action: Evict, Reason: v1alpha1.ReasonDisplaced, Message: fmt.Sprintf("%s, and had none for %s: %s", message, s.Policy.StartTimeout, s.Unscheduled.Why)}
	}
	return s.telling(v1alpha1.ReasonDisplaced, fmt.Sprintf("%s; it goes back to its queue if that lasts %s: %s", message, s.Policy.StartTimeout, s.Unscheduled.Why), left)
}
