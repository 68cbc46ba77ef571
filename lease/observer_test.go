package lease

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// watch plays the hub's side of a member's watch, in a synctest bubble.
type watch struct {
	*Member
	version int
}

func newWatch() *watch {
	opts := Options{Identity: "self"}
	opts.setDefaults()
	return &watch{Member: newMember(opts)}
}

func (w *watch) renewed(name string) *coordinationv1.Lease {
	w.version++
	lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: &name}}
	lease.Name, lease.ResourceVersion = name, strconv.Itoa(w.version)
	w.observer.Put(lease)
	return lease
}

// inTouchFor passes time in which the member's own renewals come back.
func (w *watch) inTouchFor(d time.Duration) {
	for w.renewed("self"); d > 0; d -= time.Second {
		time.Sleep(time.Second)
		w.renewed("self")
	}
}

func TestExpiry(t *testing.T) {
	for what, tc := range map[string]struct {
		story   func(w *watch, peer *coordinationv1.Lease)
		expired bool
	}{
		"a peer is live until its duration has passed": {func(w *watch, _ *coordinationv1.Lease) { w.inTouchFor(7 * time.Second) }, false},
		"and then it has expired":                      {func(w *watch, _ *coordinationv1.Lease) { w.inTouchFor(8 * time.Second) }, true},
		"a renewal starts the count again": {func(w *watch, _ *coordinationv1.Lease) {
			w.inTouchFor(7 * time.Second)
			w.renewed("peer")
			w.inTouchFor(7 * time.Second)
		}, false},
		"a relist is no renewal": {func(w *watch, peer *coordinationv1.Lease) {
			w.inTouchFor(7 * time.Second)
			w.observer.Replace([]*coordinationv1.Lease{peer}, "")
			w.inTouchFor(time.Second)
		}, true},
		"nobody expires while the observer is cut off": {func(w *watch, _ *coordinationv1.Lease) {
			w.inTouchFor(time.Second)
			time.Sleep(time.Minute)
		}, false},
		"a peer gets a whole duration after an outage": {func(w *watch, _ *coordinationv1.Lease) {
			w.inTouchFor(time.Second)
			time.Sleep(time.Minute)
			w.inTouchFor(7 * time.Second)
		}, false},
		"a peer's own, longer duration holds": {func(w *watch, peer *coordinationv1.Lease) {
			peer.Spec.LeaseDurationSeconds = new(int32(30))
			w.inTouchFor(29 * time.Second)
		}, false},
	} {
		t.Run(what, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWatch()
				tc.story(w, w.renewed("peer"))
				if peer := w.Peers()[0]; peer.Identity != "peer" || peer.Expired != tc.expired {
					t.Errorf("got %+v", peer)
				}
			})
		})
	}
}

func TestADeletedLeaseIsWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWatch()
		w.inTouchFor(time.Minute)
		for second := range 9 {
			if got := w.observer.hasBeenMissing("incarnation"); got != (second == 8) {
				t.Errorf("after %d s: %t", second, got)
			}
			w.inTouchFor(time.Second)
		}
	})
}

func TestHubClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c hubClock
		hub := time.Now().Add(5 * time.Minute)
		for _, step := range []struct {
			what       string
			date, want time.Duration
		}{
			{"the first Date is taken", 0, 0},
			{"a Date that was cut to the second does not set it back", 0, time.Second},
			{"a later one moves it on", 3 * time.Second, 3 * time.Second},
			{"a clock that was set back is followed", -time.Minute, -time.Minute},
			{"a local clock that agrees is used", -5*time.Minute + 3500*time.Millisecond, -5*time.Minute + 4*time.Second},
		} {
			c.observe(hub.Add(step.date))
			if got := c.now().Sub(hub); got != step.want {
				t.Errorf("%s: the estimate is at %s, want %s", step.what, got, step.want)
			}
			time.Sleep(time.Second)
		}
	})
}
