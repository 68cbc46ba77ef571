package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// reader gathers facts, and notes what it cannot read.
type reader struct {
	hub client.WithWatch
	setting
}

var errAbsent = errors.New("does not exist on the hub")

// subjectOf returns the object in question, or nil if that is forbidden.
func subjectOf[T client.Object](ctx context.Context, r *reader, obj T) (none T, err error) {
	switch err := r.hub.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: r.Name}, obj); {
	case apierrors.IsNotFound(err) || meta.IsNoMatchError(err):
		return none, fmt.Errorf("%s %w", r.Target, errAbsent)
	case apierrors.IsForbidden(err):
		r.unread = append(r.unread, inspect.NewUnread(r.String(), err))
		return none, nil
	case err != nil:
		return none, fmt.Errorf("reading %s: %w", r.Target, err)
	}
	return obj, nil
}

// related returns another object, or nil if it does not exist or cannot be read. known tells which.
func related[T client.Object](ctx context.Context, r *reader, kind inspect.Kind, name string, obj T) (found T, known bool) {
	target := inspect.Target{Kind: kind, Name: name}
	if kind.Namespaced {
		target.Namespace = r.Namespace
	}
	err := r.hub.Get(ctx, client.ObjectKey{Namespace: target.Namespace, Name: name}, obj)
	if err == nil {
		return obj, true
	}
	if !apierrors.IsNotFound(err) {
		r.unread = append(r.unread, inspect.NewUnread(target.String(), err))
	}
	return found, apierrors.IsNotFound(err)
}

// list reports false if the objects cannot be read.
func list[T client.Object](ctx context.Context, r *reader, what string, kind T, opts ...client.ListOption) ([]T, bool) {
	objects, _, err := listwatch.Of(r.hub, kind, opts...).List(ctx)
	if err != nil {
		r.unread = append(r.unread, inspect.NewUnread(what, err))
	}
	return objects, err == nil
}

func (r *reader) shares(ctx context.Context, namespace string) ([]*v1alpha1.QuotaShare, bool) {
	return list(ctx, r, "QuotaShares in "+namespace, &v1alpha1.QuotaShare{}, client.InNamespace(namespace))
}

func (r *reader) workloads(ctx context.Context, namespace string) ([]*v1alpha1.QueuedWorkload, bool) {
	return list(ctx, r, "QueuedWorkloads in "+namespace, &v1alpha1.QueuedWorkload{}, client.InNamespace(namespace))
}

// history is the Events about one object, oldest first.
type history []Event

func (r *reader) history(ctx context.Context, uid types.UID) history {
	found, _ := list(ctx, r, "Events in "+r.Namespace, &corev1.Event{}, client.InNamespace(r.Namespace), client.MatchingFields{"involvedObject.uid": string(uid)})
	// Times are whole seconds. Within one, a higher resourceVersion is later.
	slices.SortFunc(found, func(a, b *corev1.Event) int {
		return cmp.Or(eventTime(a).Compare(eventTime(b).Time),
			cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)), cmp.Compare(a.ResourceVersion, b.ResourceVersion))
	})
	h := make(history, len(found))
	for i, e := range found {
		h[i] = Event{eventTime(e), cmp.Or(e.Source.Component, e.ReportingController), e.Reason, e.Message}
	}
	return h
}

func eventTime(e *corev1.Event) metav1.Time { return cmp.Or(e.LastTimestamp, e.CreationTimestamp) }

// latest returns the last of the fleet's Events that has one of the reasons.
func (h history) latest(reasons ...string) (Event, bool) {
	for _, e := range slices.Backward(h) {
		if e.From == events.Component && slices.Contains(reasons, e.Reason) {
			return e, true
		}
	}
	return Event{}, false
}

func (h history) recent() []Event {
	const shown = 5
	return h[max(0, len(h)-shown):]
}

// quote dates an Event's message, whose figures are those of that moment.
func (s setting) quote(e Event) string {
	return fmt.Sprintf("%s (as of %s ago)", e.Message, inspect.Age(s.Membership.Now, e.Time.Time))
}
