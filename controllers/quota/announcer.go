package quota

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/internal/share"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/shard"
)

// announcer writes the Events about one namespace's pods and claims.
type announcer struct {
	// told holds the names of the Events that are written and still apply.
	told    sets.Set[string]
	auditor auditor
}

// note is an Event to be.
type note struct {
	about         metav1.Object
	quota, reason string
	message       func() string
}

func (a *announcer) announce(ctx context.Context, replica *shard.Replica, v share.View, outcome *share.Outcome) {
	notes := a.auditor.judge(v, outcome)
	for _, w := range outcome.Waiting {
		// The delay also lets the totals in the message catch up.
		if wait := events.Delay - v.Now.Sub(w.Object.GetCreationTimestamp().Time); wait > 0 {
			outcome.RecheckIn(max(wait, time.Second))
		} else {
			notes = append(notes, note{w.Object, w.Quota(), w.Reason(), w.Message})
		}
	}

	var due []events.Event
	before := a.told
	a.told = sets.New[string]()
	for _, n := range notes {
		switch e := n.event(v.Now); {
		case before.Has(e.Name()):
			a.told.Insert(e.Name())
		case len(due) == events.PerStep:
			outcome.RecheckIn(5 * control.BatchDelay)
		default:
			e.Message = n.message()
			due = append(due, e)
		}
	}

	writer := events.Writer{Replica: replica, Controller: v1alpha1.QuotaGate, Manager: namespaceManager}
	for i, err := range control.InParallel(due, func(e events.Event) error { return writer.Write(ctx, e) }) {
		if err != nil {
			log.FromContext(ctx).V(1).Info("Cannot write an Event", "err", err)
			outcome.RecheckIn(10 * time.Second)
		} else {
			a.told.Insert(due[i].Name())
		}
	}
}

// event leaves out the message, which most notes never need.
func (n note) event(now time.Time) events.Event {
	about := corev1.ObjectReference{Namespace: n.about.GetNamespace(), Name: n.about.GetName(), UID: n.about.GetUID()}
	about.SetGroupVersionKind(kindOf(n.about))
	return events.Event{
		About:    about,
		Occasion: fmt.Sprint(n.quota, "/", events.Round(n.about.GetCreationTimestamp(), now)),
		Warning:  n.reason != events.ReasonWaitingForQuota,
		Reason:   n.reason,
	}
}
