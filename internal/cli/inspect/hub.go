// Package inspect tells how a fleet is doing from the hub's objects alone, as far as the user may read
// them. It gathers [Facts], and [Assess] turns those into a [Report].
package inspect

import (
	"net/http"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/kube/httpdate"
)

// Hub is a user's connection to the hub.
type Hub struct {
	client.WithWatch
	// watcher has no request timeout, which would end every watch.
	watcher client.WithWatch
	// date is the latest answer's, and dated is when that came, by the user's clock.
	date, dated atomic.Pointer[time.Time]
}

// Connect makes no call to the hub.
func Connect(config *rest.Config, scheme *runtime.Scheme) (*Hub, error) {
	h := &Hub{}
	timed, untimed := rest.CopyConfig(config), rest.CopyConfig(config)
	timed.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return httpdate.Reader{Next: next, Observe: func(date time.Time) { h.date.Store(&date); h.dated.Store(new(time.Now())) }}
	})
	untimed.Timeout = 0

	var err error
	if h.WithWatch, err = client.NewWithWatch(timed, client.Options{Scheme: scheme}); err != nil {
		return nil, err
	}
	h.watcher, err = client.NewWithWatch(untimed, client.Options{Scheme: scheme, Mapper: h.RESTMapper()})
	return h, err
}

// Now returns the hub's time as of its latest answer, cut to the second. The user's clock may be
// anything, and serves only if the hub has never told the time.
func (h *Hub) Now() time.Time {
	if date := h.date.Load(); date != nil {
		return *date
	}
	return time.Now()
}

// runningTime is Now for a user who only watches, and so may have had no answer for long.
func (h *Hub) runningTime() time.Time {
	if dated := h.dated.Load(); dated != nil {
		return h.Now().Add(time.Since(*dated).Truncate(time.Second))
	}
	return h.Now()
}

// Unread is something that could not be read, and so is not judged.
type Unread struct {
	What string `json:"what"`
	Why  string `json:"why"`
}

// NewUnread shortens a refusal, whose text would repeat the user's name and the request.
func NewUnread(what string, err error) Unread {
	if apierrors.IsForbidden(err) {
		return Unread{what, "forbidden"}
	}
	return Unread{what, err.Error()}
}
