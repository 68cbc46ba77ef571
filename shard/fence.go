package shard

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
)

// Fence returns a copy of config whose transport refuses a write with [ErrFenced] unless the
// request's context comes from [Replica.Reconciler] or [Replica.Acquire], its key has been owned ever
// since, and the Lease is within its write deadline. Reads pass. It suits any cluster, not only the hub.
func (r *Replica) Fence(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fence{r.tenures, next} })
	return config
}

type fence struct {
	tenures *tenures
	next    http.RoundTripper
}

func (f fence) WrappedRoundTripper() http.RoundTripper { return f.next }

func (f fence) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet || req.Method == http.MethodHead {
		return f.next.RoundTrip(req)
	}
	t := tenureFrom(req.Context())
	if err := f.tenures.beginWrite(t); err != nil {
		return nil, refuse(req, err)
	}
	defer f.tenures.endWrite(t)

	ctx, done := outliveLoss(req.Context())
	resp, err := f.next.RoundTrip(req.WithContext(ctx))
	if err != nil {
		done()
		return nil, err
	}
	resp.Body = closeNotifier{resp.Body, done}
	return resp, nil
}

func refuse(req *http.Request, reason error) error {
	fencedWrites.Inc()
	if req.Body != nil {
		_ = req.Body.Close()
	}
	return reason
}

// outliveLoss follows parent, except that it lasts drainTimeout longer when the key is lost.
// Hanging up would not stop the server, and the write could then land after the next owner's.
func outliveLoss(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	follow := func() {
		cause := context.Cause(parent)
		if errors.Is(cause, ErrNotOwned) {
			time.AfterFunc(drainTimeout, func() { cancel(cause) })
		} else {
			cancel(cause)
		}
	}
	if parent.Err() != nil {
		cancel(context.Cause(parent))
	}
	stop := context.AfterFunc(parent, follow)
	return ctx, func() { stop(); cancel(nil) }
}

type closeNotifier struct {
	io.ReadCloser
	closed func()
}

func (c closeNotifier) Close() error {
	defer c.closed()
	return c.ReadCloser.Close()
}
