package intake

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/shardfleet/shardfleet/internal/kube/events"
)

// note is an Event to be.
type note struct{ kind, reason, message string }

func warning(reason, message string) *note { return &note{corev1.EventTypeWarning, reason, message} }

// waitOf returns why a Job waits, if the namespace's owner knows. The queue's owner tells the rest.
func waitOf(s state) *note {
	switch job, w := s.job, s.workload; {
	case job == nil || job.result != "":
	case w == nil && job.queue != "" && job.runOn == "":
		return warning(events.ReasonNotQueued, fmt.Sprintf(
			"this %s runs outside its queue, as the fleet's webhook did not see it created: delete it and create it again", job.Kind))
	case w == nil || !w.Pending():
	case w.Spec.Obstacle != nil:
		return warning(w.Spec.Obstacle.Reason, w.Spec.Obstacle.Message)
	case w.Status.QuotaWait != nil && w.Status.QuotaWait.RoomSince == nil && w.Status.QuotaWait.Message != "":
		if reason := w.Status.QuotaWait.Reason; reason != "" {
			return warning(reason, w.Status.QuotaWait.Message)
		}
		return &note{corev1.EventTypeNormal, events.ReasonWaitingForQuota, w.Status.QuotaWait.Message}
	}
	return nil
}

// announcer writes Events about Jobs.
type announcer struct {
	events.Writer
	// byJob holds an [events.Announcer] for each waiting Job's UID, since Jobs are reconciled concurrently.
	byJob *cache.Expiring
}

// announce writes the Event that says why a Job waits, if that is due. It returns when to call it again.
func (a *announcer) announce(ctx context.Context, job *digest, n *note) time.Duration {
	entry, known := a.byJob.Get(job.UID)
	if !known {
		entry = &events.Announcer{Retry: slowestRetry}
		a.byJob.Set(job.UID, entry, events.Repeat)
	}
	return entry.(*events.Announcer).Announce(ctx, a.Write, a.Replica.HubTime(), []events.Wait{{
		About: job.reference(), Created: job.CreationTimestamp,
		Reason: n.reason, Warning: n.kind == corev1.EventTypeWarning, Message: func() string { return n.message },
	}}, nil)
}

func (d *digest) reference() corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: d.APIVersion, Kind: d.Kind, Namespace: d.Namespace, Name: d.Name, UID: d.UID}
}

func (n *note) event(job corev1.ObjectReference, occasion string) events.Event {
	return events.Event{
		About: job, Occasion: occasion, Warning: n.kind == corev1.EventTypeWarning, Reason: n.reason, Message: n.message,
	}
}
