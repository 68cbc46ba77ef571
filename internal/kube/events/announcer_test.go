package events

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func waitOf(uid int, reason string) Wait {
	return Wait{
		About: corev1.ObjectReference{Name: "job", UID: types.UID(fmt.Sprint(uid))}, Created: metav1.NewTime(epoch),
		Reason: reason, Message: func() string { return "why" },
	}
}

func TestAnnouncer(t *testing.T) {
	const waiting, announceRetry = PerStep + 8, time.Minute
	now, a := epoch, Announcer{Retry: announceRetry}
	names := map[string]bool{}
	for _, step := range []struct {
		what     string
		after    time.Duration
		reason   string
		handover bool
		refusal  error
		// sent is the requests of this step, and stored the distinct Events so far.
		sent, stored int
		recheck      time.Duration
	}{
		{what: "a fresh wait is not told", reason: "A", recheck: Delay},
		{what: "a step's Events are bounded", after: Delay, reason: "A", sent: PerStep, stored: PerStep, recheck: StepPause},
		{what: "the rest follow", reason: "A", sent: 8, stored: waiting, recheck: Repeat - Delay},
		{what: "nothing is told twice", after: time.Minute, reason: "A", stored: waiting, recheck: Repeat - Delay - time.Minute},
		{what: "a new owner waits too", handover: true, reason: "A", stored: waiting, recheck: Delay},
		{what: "and uses the same names", after: Delay, reason: "A", sent: PerStep, stored: waiting, recheck: StepPause},
		{what: "a new reason must last", reason: "B", stored: waiting, recheck: Delay},
		{what: "Events are refused", after: Delay, reason: "B", refusal: errors.New("no"), sent: PerStep, stored: waiting, recheck: StepPause},
		{what: "they give way to the others", reason: "B", sent: 8, stored: waiting + 8, recheck: announceRetry},
		{what: "and are tried again", after: announceRetry, reason: "B", sent: PerStep, stored: 2 * waiting, recheck: Repeat - 3*Delay - time.Minute - announceRetry},
		{what: "a long wait is told again", after: Repeat, reason: "B", sent: PerStep, stored: 2*waiting + PerStep, recheck: StepPause},
	} {
		if step.handover {
			a = Announcer{Retry: announceRetry}
		}
		now = now.Add(step.after)
		var waits []Wait
		for i := range waiting {
			waits = append(waits, waitOf(i, step.reason))
		}
		var mu sync.Mutex // guards sent and names
		sent := 0
		recheck := a.Announce(t.Context(), func(_ context.Context, e Event) error {
			mu.Lock()
			defer mu.Unlock()
			if sent++; step.refusal == nil {
				names[e.Name()] = true
			}
			return step.refusal
		}, now, waits, nil)
		if sent != step.sent || len(names) != step.stored || recheck != step.recheck {
			t.Fatalf("%s: sent %d, stored %d, recheck in %s; want %d, %d, %s", step.what, sent, len(names), recheck, step.sent, step.stored, step.recheck)
		}
	}
}

func TestWhenADelayStarts(t *testing.T) {
	for name, c := range map[string]struct {
		fromCreation bool
		// unjudged is passed to a step that does not list the wait.
		unjudged map[types.UID]bool
		topic    string
		occasion string
	}{
		"a wait that ended starts again":    {},
		"one that was not judged goes on":   {unjudged: map[types.UID]bool{"0": true}, occasion: "0"},
		"one that counts from creation too": {fromCreation: true, topic: "quota", occasion: "quota/0"},
	} {
		t.Run(name, func(t *testing.T) {
			var occasion string
			write := func(_ context.Context, e Event) error { occasion = e.Occasion; return nil }
			a, w, now := Announcer{FromCreation: c.fromCreation}, waitOf(0, "A"), epoch.Add(Delay)
			w.Topic = c.topic
			a.Announce(t.Context(), write, epoch, []Wait{w}, nil)
			a.Announce(t.Context(), write, epoch, nil, c.unjudged)
			a.Announce(t.Context(), write, now, []Wait{w}, nil)
			if lasted := a.Lasted(&w, now); occasion != c.occasion || lasted != (c.occasion != "") {
				t.Errorf("the occasion is %q, want %q; lasted is %t", occasion, c.occasion, lasted)
			}
		})
	}
}
