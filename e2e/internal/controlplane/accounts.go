package controlplane

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/shardfleet/shardfleet/e2e/internal/await"
)

const defaultAccount = "default"

// noDefaultAccount is how the ServiceAccount admission plugin refuses a pod, in JSON and in protobuf.
var noDefaultAccount = regexp.MustCompile(`error looking up service account [a-z0-9-]+/` + defaultAccount + `:`)

// awaitDefaultAccounts repeats the create of a pod that came before its namespace's default service account.
// The API server waits only a second or two for that, and a busy machine can take longer.
func awaitDefaultAccounts(next http.RoundTripper) http.RoundTripper { return accountWaiter{next} }

type accountWaiter struct{ next http.RoundTripper }

// WrappedRoundTripper lets client-go reach the transport, to cancel requests and close connections.
func (w accountWaiter) WrappedRoundTripper() http.RoundTripper { return w.next }

func (w accountWaiter) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodPost || !strings.HasSuffix(req.URL.Path, "/pods") || req.GetBody == nil {
		return w.next.RoundTrip(req)
	}
	defer req.Body.Close()
	ctx, cancel := context.WithTimeout(req.Context(), startTimeout)
	defer cancel()
	var (
		resp    *http.Response
		sendErr error
	)
	err := await.Until(ctx, "the default service account", func(context.Context) error {
		var early bool
		if resp, early, sendErr = w.send(req); early { //nolint:bodyclose // send closes an early answer, and the caller any other.
			return errors.New("the namespace has none")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return resp, sendErr
}

// send makes one attempt, and says whether it came too early.
func (w accountWaiter) send(req *http.Request) (resp *http.Response, early bool, err error) {
	req = req.Clone(req.Context())
	if req.Body, err = req.GetBody(); err != nil {
		return nil, false, err
	}
	if resp, err = w.next.RoundTrip(req); err != nil || resp.StatusCode != http.StatusForbidden {
		return resp, false, err
	}
	refusal, err := io.ReadAll(resp.Body)
	if err := errors.Join(err, resp.Body.Close()); err != nil {
		return nil, false, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(refusal))
	return resp, noDefaultAccount.Match(refusal), nil
}
