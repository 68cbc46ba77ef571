package shard

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
)

// managerFence fences every client that is made from a sharded manager's config. Unlike [Replica.Fence],
// it meets code that was not written for it, and so has rules for writes that carry no term.
type managerFence struct {
	manager *shardedManager
	next    http.RoundTripper
}

func (f managerFence) WrappedRoundTripper() http.RoundTripper { return f.next }

func (f managerFence) RoundTrip(req *http.Request) (*http.Response, error) {
	// Until the manager starts, the writes are those of the operator's main.
	if req.Method == http.MethodGet || req.Method == http.MethodHead || !f.manager.started.Load() {
		return f.next.RoundTrip(req)
	}
	ctx, fenced := req.Context(), fence{f.manager.replica.tenures, f.next}
	if tenureFrom(ctx) != nil {
		return fenced.RoundTrip(req)
	}
	// These come from code that runs on every replica without sharding too.
	if r := roleFrom(ctx); r == roleUnelected || r == roleUnsharded || ctx.Value(http.ServerContextKey) != nil {
		return f.next.RoundTrip(req)
	}
	name, exempt := writeTarget(req.URL.Path)
	if exempt {
		return f.next.RoundTrip(req)
	}

	// This may be a reconciler that writes with context.TODO, so the target's owner alone may send it.
	ctx, release, err := f.manager.replica.Acquire(ctx, NamespaceKey(name))
	if err != nil {
		return nil, refuse(req, fmt.Errorf("%w: pass the context that Reconcile or Start was given: %w", ErrFenced, err))
	}
	resp, err := fenced.RoundTrip(req.WithContext(ctx))
	if err != nil {
		release()
		return nil, err
	}
	resp.Body = closeNotifier{resp.Body, release}
	return resp, nil
}

// resourcePath captures a group, and then a namespace and its resource, or a cluster-scoped name.
var resourcePath = regexp.MustCompile(`/(?:api|apis/([^/]+))/v[^/]+/(?:namespaces/([^/]+)(?:/([^/]+))?|[^/]+(?:/([^/]+))?)`)

// writeTarget returns the namespace, or the cluster-scoped name, that a path is about. Events are exempt,
// since a recorder sends them later and from no key's context, and so are reviews, which store nothing.
func writeTarget(path string) (name string, exempt bool) {
	match := resourcePath.FindStringSubmatch(path)
	if match == nil {
		return "", false
	}
	switch group, resource := match[1], match[3]; group {
	case "authentication.k8s.io", "authorization.k8s.io":
		exempt = true
	case "", "events.k8s.io":
		exempt = resource == "events"
	}
	return cmp.Or(match[2], match[4]), exempt
}
