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
	// Told means that an earlier owner has written an Event for it.
	Told bool
}

// Announcer writes an Event for each wait that has lasted [Delay], and again every [Repeat] from its
// object's creation. It is not for concurrent use.
type Announcer struct {
	// Retry is how long a refused Event gives way to others.
	Retry time.Duration
	// FromCreation counts the delay from an object's creation, and not from when its reason was first seen.
	FromCreation bool

	known map[waitKey]timing
}

type waitKey struct {
	uid   types.UID
	topic string
}

type timing struct {
	reason string
	// lasts is when the reason has lasted for Delay.
	lasts, due time.Time
}

// Announce writes one step's share of the Events that are due, and returns how soon to call it again, or zero.
// It forgets the waits that are not listed, except for the objects in unjudged.
func (a *Announcer) Announce(ctx context.Context, write func(context.Context, Event) error, now time.Time, waits []Wait, unjudged map[types.UID]bool) (recheck time.Duration) {
	a.Follow(now, waits, unjudged)
	var due []*Wait
	for i := range waits {
		if !a.Due(&waits[i]).After(now) {
			due = append(due, &waits[i])
		}
	}
	a.Write(ctx, write, now, fair.First(max(PerStep, len(waits)/backlogSteps), due, func(w *Wait) string { return w.About.Namespace }))
	for i := range waits {
		recheck = control.Sooner(recheck, max(a.Due(&waits[i]).Sub(now), StepPause))
	}
	return recheck
}

// Follow takes all the waits, as Announce does, and writes nothing. The methods below take one of those.
func (a *Announcer) Follow(now time.Time, waits []Wait, unjudged map[types.UID]bool) {
	known := make(map[waitKey]timing, len(waits))
	for key, t := range a.known {
		if unjudged[key.uid] {
			known[key] = t
		}
	}
	for i := range waits {
		w := &waits[i]
		t, seen := a.known[w.key()]
		switch {
		case seen && t.reason == w.Reason:
		case w.Told && !w.roundIsNew(now):
			t = timing{w.Reason, now, w.nextRound(now)}
		case a.FromCreation:
			t = timing{w.Reason, w.Created.Add(Delay), w.Created.Add(Delay)}
		default:
			t = timing{w.Reason, now.Add(Delay), now.Add(Delay)}
		}
		known[w.key()] = t
	}
	a.known = known
}

// Due returns when a wait's next Event is.
func (a *Announcer) Due(w *Wait) time.Time { return a.known[w.key()].due }

// Lasted reports whether a wait has had its reason for [Delay].
func (a *Announcer) Lasted(w *Wait, now time.Time) bool { return !a.known[w.key()].lasts.After(now) }

// Write writes an Event for each wait.
func (a *Announcer) Write(ctx context.Context, write func(context.Context, Event) error, now time.Time, waits []*Wait) {
	batch := make([]Event, len(waits))
	for i, w := range waits {
		// The period in the name makes each repetition a new Event, and the same one on every replica.
		period := strconv.FormatInt(Round(w.Created, now), 10)
		batch[i] = Event{About: w.About, Occasion: path.Join(w.Topic, period), Warning: w.Warning, Reason: w.Reason, Message: w.Message()}
	}
	for i, err := range control.InParallel(batch, func(e Event) error { return write(ctx, e) }) {
		w := waits[i]
		t := a.known[w.key()]
		if t.due = w.nextRound(now); err != nil {
			log.FromContext(ctx).V(1).Info("Cannot write an Event", "namespace", w.About.Namespace, "err", err)
			t.due = now.Add(a.Retry)
		}
		a.known[w.key()] = t
	}
}

func (w *Wait) key() waitKey { return waitKey{w.About.UID, w.Topic} }

// roundIsNew reports whether an earlier owner may not have got to the latest repetition.
func (w *Wait) roundIsNew(now time.Time) bool {
	age := now.Sub(w.Created.Time)
	return age >= Repeat && age%Repeat < roundTakes
}

// nextRound is the same on every replica, so a handover puts no Event off.
func (w *Wait) nextRound(now time.Time) time.Time {
	return now.Add(Repeat - now.Sub(w.Created.Time)%Repeat)
}
