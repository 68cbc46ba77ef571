package demand

import (
	"context"
	"net/http"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/controllers/webhook/selection"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// RegisterGuard adds the handler that holds a create until a ResourceQuota is there to count it. It
// writes nothing, and unlike the other one it refuses while the fleet is down.
func RegisterGuard(server webhook.Server, finder *selection.Finder, live client.Reader) {
	server.Register(guardPath, &admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, req admission.Request) admission.Response {
		r, err := newRequest(ctx, finder, req)
		for start := time.Now(); err == nil; {
			if err = r.readResourceQuotas(ctx, live); err != nil {
				break
			}
			i := slices.IndexFunc(r.lines, func(l *line) bool { return !l.limited })
			if i < 0 {
				// The API server's cache must have the ResourceQuota too, or it would count nothing.
				notify.Sleep(ctx.Done(), pollInterval)
				return admission.Allowed("")
			}
			if time.Since(start) >= r.waitLimit() || !notify.Sleep(ctx.Done(), pollInterval) {
				return admission.Denied(notLimited(r.lines[i]))
			}
		}
		return admission.Errored(http.StatusInternalServerError, err)
	})})
}
