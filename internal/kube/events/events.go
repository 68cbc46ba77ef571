// Package events writes Events. It does not use an event recorder, whose writes come later and from
// no key's context, and so could not be fenced.
package events

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// +kubebuilder:rbac:groups="",resources=events,verbs=create

// Component is the source of the fleet's Events.
const Component = "shardfleet"

const (
	// Delay is how long a wait lasts before it gets an Event, so that a short one costs no write.
	Delay = 3 * time.Second
	// Repeat is within the hour for which API servers keep Events.
	Repeat = 45 * time.Minute
	// roundTakes is long enough for the repetitions of a large backlog.
	roundTakes = 10 * time.Minute
	// PerStep keeps a backlog's Events from delaying its admissions.
	PerStep = 32
	// backlogSteps bounds the steps that a backlog's Events take, since each step reads the whole backlog.
	backlogSteps = 32
	// StepPause is the least time between the steps that only write Events.
	StepPause = 100 * time.Millisecond
)

// Event is something to tell a user about one object.
type Event struct {
	About corev1.ObjectReference
	// Occasion tells apart the Events with one reason. Each is written once, however many replicas try.
	Occasion        string
	Warning         bool
	Reason, Message string
}

// Job returns a reference to a Workload's Job.
func Job(w *v1alpha1.QueuedWorkload) corev1.ObjectReference {
	job := w.Spec.Job
	return corev1.ObjectReference{APIVersion: job.APIVersion, Kind: job.Kind, Namespace: w.Namespace, Name: job.Name, UID: job.UID}
}

// Round counts the repetitions that are due for something that has been true since a time.
func Round(since metav1.Time, now time.Time) int64 { return int64(now.Sub(since.Time) / Repeat) }

// Join lists the first few parts for a message, and counts the rest.
func Join(parts []string, separator string) string {
	const listed = 4
	if len(parts) <= listed {
		return strings.Join(parts, separator)
	}
	return fmt.Sprintf("%s (and %d more)", strings.Join(parts[:listed], separator), len(parts)-listed)
}

// Few lists the first n names for a message, and counts the rest.
func Few(names []string, n int) string {
	if len(names) <= n {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:n], ", "), len(names)-n)
}

// LastSeen is when an Event last happened, whichever API wrote it.
func LastSeen(e *corev1.Event) time.Time {
	if e.Series != nil {
		return e.Series.LastObservedTime.Time
	}
	return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
}

// Name is the same on every replica, so that a handover repeats no Event.
func (e Event) Name() string {
	prefix := strings.TrimRight(e.About.Name[:min(len(e.About.Name), 200)], ".-")
	return fmt.Sprintf("%s.%x", prefix, xxhash.Sum64String(string(e.About.UID)+"/"+e.Reason+"/"+e.Occasion))
}

// Replica is the part of a shard.Replica that writing an Event needs.
type Replica interface {
	Name() string
	Client() client.WithWatch
	HubTime() time.Time
}

// Writer writes one controller's Events.
type Writer struct {
	Replica Replica
	// Controller is its name, such as shardfleet.dev/quota, and Manager the field manager of its role.
	Controller, Manager string
}

// Write succeeds also if the Event exists, or its namespace takes no more.
func (w Writer) Write(ctx context.Context, e Event) error {
	kind, now := corev1.EventTypeNormal, metav1.NewTime(w.Replica.HubTime())
	if e.Warning {
		kind = corev1.EventTypeWarning
	}
	err := w.Replica.Client().Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: cmp.Or(e.About.Namespace, metav1.NamespaceDefault), Name: e.Name()},
		InvolvedObject: e.About,
		Type:           kind, Reason: e.Reason, Message: fmt.Sprintf("%.1000s", e.Message),
		Source: corev1.EventSource{Component: Component}, ReportingController: w.Controller, ReportingInstance: w.Replica.Name(),
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, client.FieldOwner(w.Manager))
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return client.IgnoreAlreadyExists(err)
}
