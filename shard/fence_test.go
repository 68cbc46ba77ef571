package shard

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// slowServer answers after a while, unless the caller hangs up first.
type slowServer struct{ takes time.Duration }

func (s slowServer) RoundTrip(req *http.Request) (*http.Response, error) {
	select {
	case <-time.After(s.takes):
		return &http.Response{Body: http.NoBody}, nil
	case <-req.Context().Done():
		return nil, context.Cause(req.Context())
	}
}

type fenced struct {
	*tenures
	key     Key
	overdue bool
	server  slowServer
}

func newFenced(t *testing.T) (*fenced, context.Context) {
	f := &fenced{key: NamespaceKey("a")}
	f.tenures = &tenures{mayWrite: func(string) bool { return !f.overdue }, drained: func() {}}
	f.own("first")
	ctx, release, err := f.acquire(t.Context(), f.key)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return f, ctx
}

func (f *fenced) own(incarnation string) { f.set(incarnation, partition.Of(f.key.Partition())) }
func (f *fenced) lose()                  { f.set("first", partition.Set{}) }

func (f *fenced) send(ctx context.Context, method string) error {
	req, _ := http.NewRequestWithContext(ctx, method, "https://hub.invalid", nil)
	resp, err := fence{f.tenures, f.server}.RoundTrip(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func TestFence(t *testing.T) {
	for what, tc := range map[string]struct {
		change func(*fenced)
		fenced bool
	}{
		"an owner writes":                    {func(*fenced) {}, false},
		"also after other partitions change": {func(f *fenced) { f.set("first", partition.Full()) }, false},
		"not once the key is lost":           {(*fenced).lose, true},
		"nor when the key has come back":     {func(f *fenced) { f.lose(); f.own("first") }, true},
		"nor under a new incarnation":        {func(f *fenced) { f.own("second") }, true},
		"nor while the Lease is overdue":     {func(f *fenced) { f.overdue = true }, true},
	} {
		t.Run(what, func(t *testing.T) {
			f, ctx := newFenced(t)
			tc.change(f)
			// Shedding the cancellation gets no caller past the fence.
			ctx = context.WithoutCancel(ctx)
			for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
				if err := f.send(ctx, method); errors.Is(err, ErrFenced) != tc.fenced {
					t.Errorf("%s: %v", method, err)
				}
			}
			if err := f.send(t.Context(), http.MethodPut); !errors.Is(err, ErrFenced) {
				t.Errorf("a write under no key: %v", err)
			}
			if err := f.send(t.Context(), http.MethodGet); err != nil {
				t.Errorf("a read: %v", err)
			}
		})
	}
}

func TestAWriteInFlightHoldsUpItsPartition(t *testing.T) {
	for what, tc := range map[string]struct {
		takes, waits time.Duration
		want         error
	}{
		"until it is answered":        {time.Second, time.Second, nil},
		"but a hung one not for ever": {time.Hour, drainTimeout, ErrNotOwned},
	} {
		t.Run(what, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, ctx := newFenced(t)
				f.server.takes = tc.takes
				start, result := time.Now(), make(chan error)
				go func() { result <- f.send(ctx, http.MethodPut) }()
				synctest.Wait()
				f.lose()
				synctest.Wait()
				if !errors.Is(context.Cause(ctx), ErrNotOwned) || !f.writing().Has(f.key.Partition()) {
					t.Errorf("after the loss the cause is %v, and writes are in flight for %q", context.Cause(ctx), f.writing())
				}
				if err := <-result; !errors.Is(err, tc.want) || time.Since(start) != tc.waits || !f.writing().Empty() {
					t.Errorf("the write ended with %v after %s", err, time.Since(start))
				}
			})
		})
	}
}
