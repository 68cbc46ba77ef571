package worker

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// client-go's auth providers ignore a request's context, and their errors quote their output.
// The two transports in this file go on either side of one, and make up for both.

var errPlugin = errors.New("the kubeconfig's exec plugin or auth provider failed, or gave no credentials in time")

// progress says how far one request has come below the plugin.
type progress struct {
	started atomic.Bool
	ended   notify.Signal
}

type progressKey struct{}

type belowPlugin struct{ next http.RoundTripper }

func (b belowPlugin) RoundTrip(req *http.Request) (*http.Response, error) {
	if p, ok := req.Context().Value(progressKey{}).(*progress); ok {
		p.started.Store(true)
		defer p.ended.Raise()
	}
	return b.next.RoundTrip(req)
}

type abovePlugin struct{ next http.RoundTripper }

func (a abovePlugin) RoundTrip(req *http.Request) (*http.Response, error) {
	type result struct {
		response *http.Response
		err      error
	}
	p := &progress{ended: notify.New()}
	ctx := context.WithValue(req.Context(), progressKey{}, p)
	done := make(chan result)
	go func() {
		response, err := a.next.RoundTrip(req.WithContext(ctx))
		select {
		case done <- result{response, err}:
		case <-ctx.Done():
			if err == nil {
				_ = response.Body.Close()
			}
		}
	}()

	var r result
	select {
	case r = <-done:
	case <-ctx.Done():
		r.err = ctx.Err()
		if p.started.Load() {
			<-p.ended // The fence may be letting a write finish.
		}
	}
	if r.err != nil && !p.started.Load() {
		return nil, errPlugin
	}
	return r.response, r.err
}
