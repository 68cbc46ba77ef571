package webhook

import (
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// A Service balances connections and not calls, so one replica would answer nearly all of them. Each
// therefore hangs up after some calls, but not often: every call under way then opens a connection.
const (
	hangUpCalls    = 50
	hangUpInterval = 3 * time.Second
)

// drainingServer has callers hang up now and then, and always once the replica is stopping. A connection
// outlasts the endpoint that it was made to, and the API server does not retry a call whose connection
// closes under it.
type drainingServer struct {
	webhook.Server
	stopping <-chan struct{}
}

func (s drainingServer) Register(path string, hook http.Handler) {
	var calls atomic.Uint64
	hangUps := rate.NewLimiter(rate.Every(hangUpInterval), 1)
	s.Server.Register(path, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if calls.Add(1)%hangUpCalls == 0 && hangUps.Allow() || s.accepting() != nil {
			w.Header().Set("Connection", "close")
		}
		hook.ServeHTTP(w, req)
	}))
}

func (s drainingServer) accepting() error {
	select {
	case <-s.stopping:
		return errors.New("the replica is stopping")
	default:
		return nil
	}
}
