package events

import (
	"context"
	"path"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/fair"
)

// Wait says why an object waits.
type Wait struct {
	About   corev1.ObjectReference
	Created metav1.Time
	// Topic tells apart one object's waits, such as those of two attempts or for two quotas.
	Topic, Reason string
	Warning       bool
	// Message is a function, as few of a backlog's are ever read.
	Message func() string
}

// Announcer writes an Event for each wait that has lasted [Delay], and again every [Repeat]. It is not for concurrent use.
type Announcer struct {
	// Retry is how long a refused Event gives way to others.
	Retry time.Duration
	// FromCreation counts the delay from an object's creation, and not from when its reason was first seen.
	FromCreation bool

	known map[waitKey]*timing
}

type waitKey struct {
	uid   types.UID
	topic string
}

type timing struct {
	reason     string
	since, due time.Time
}

// Announce writes one step's share of the Events that are due, and returns how soon to call it again, or zero.
// It forgets the waits that are not listed, except for the objects in unjudged.
func (a *Announcer) Announce(ctx context.Context, write func(context.Context, Event) error, now time.Time, waits []Wait, unjudged map[types.UID]bool) (recheck time.Duration) {
	known := make(map[waitKey]*timing, len(waits))
	for key, t := range a.known {
		if unjudged[key.uid] {
			known[key] = t
		}
	}
	var due []*Wait
	for i := range waits {
		w := &waits[i]
		t := a.known[w.key()]
		if t == nil || t.reason != w.Reason {
			if t = (&timing{reason: w.Reason, since: now}); a.FromCreation {
				t.since = w.Created.Time
			}
			t.due = t.since.Add(Delay)
		}
		if known[w.key()] = t; !t.due.After(now) {
			due = append(due, w)
		}
	}
	a.known = known

	due = Pace(due, len(waits), func(w *Wait) string { return w.About.Namespace })
	batch := make([]Event, len(due))
	for i, w := range due {
		// The period in the name makes each repetition a new Event, and the same one on every replica.
		period := strconv.FormatInt(Round(w.Created, now), 10)
		batch[i] = Event{About: w.About, Occasion: path.Join(w.Topic, period), Warning: w.Warning, Reason: w.Reason, Message: w.Message()}
	}
	for i, err := range control.InParallel(batch, func(e Event) error { return write(ctx, e) }) {
		t := known[due[i].key()]
		if t.due = now.Add(Repeat); err != nil {
			log.FromContext(ctx).V(1).Info("Cannot write an Event", "namespace", due[i].About.Namespace, "err", err)
			t.due = now.Add(a.Retry)
		}
	}
	for i := range waits {
		recheck = control.Sooner(recheck, max(known[waits[i].key()].due.Sub(now), stepPause))
	}
	return recheck
}

// Lasted reports whether a wait that was passed to the last Announce has had its reason for [Delay].
func (a *Announcer) Lasted(w *Wait, now time.Time) bool {
	return now.Sub(a.known[w.key()].since) >= Delay
}

func (w *Wait) key() waitKey { return waitKey{w.About.UID, w.Topic} }

// Pace returns the writes about a backlog that one step may make, shared among namespaces.
func Pace[T any](due []T, backlog int, namespace func(T) string) []T {
	return fair.First(max(PerStep, backlog/backlogSteps), due, namespace)
}
