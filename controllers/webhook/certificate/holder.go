package certificate

import (
	"context"
	"crypto/tls"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// Holder is a replica's copy of the certificates.
type Holder struct {
	name    client.ObjectKey
	source  listwatch.Source[*corev1.Secret]
	now     func() time.Time
	changed func()
	series  atomic.Pointer[Series]
	// tokenless is set while the webhooks are registered without a token.
	tokenless atomic.Bool
}

// NewHolder makes no call to the hub. The Holder calls changed whenever the Secret does.
func NewHolder(c client.WithWatch, fleetNamespace string, now func() time.Time, changed func()) *Holder {
	name := client.ObjectKey{Namespace: fleetNamespace, Name: SecretName}
	return &Holder{name: name, source: listwatch.Named(c, &corev1.Secret{}, name), now: now, changed: changed}
}

// Start follows the Secret until ctx ends.
func (h *Holder) Start(ctx context.Context) error {
	listwatch.RunOne(ctx, h.source, func(secret *corev1.Secret) {
		defer h.changed()
		// If the Secret is lost, the API server still trusts what it last held.
		if secret == nil {
			return
		}
		if series := Parse(secret.Data); len(series) > 0 {
			h.tokenless.Store(!RequiresToken(secret.Data))
			h.series.Store(&series)
		}
	})
	return nil
}

// Get suits [tls.Config.GetCertificate].
func (h *Holder) Get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	series := h.series.Load()
	if series == nil {
		return nil, fmt.Errorf("no certificate yet in Secret %s", h.name)
	}
	now := h.now()
	serving := series.Serving(now)
	if now.After(serving.Leaf.NotAfter) {
		return nil, fmt.Errorf("the certificate in Secret %s has expired", h.name)
	}
	return serving, nil
}

// Accepts reports whether a caller that gives token, which may be empty, counts as the API server.
func (h *Holder) Accepts(token string) bool {
	series := h.series.Load()
	return series != nil && (h.tokenless.Load() || series.accepts(token))
}
