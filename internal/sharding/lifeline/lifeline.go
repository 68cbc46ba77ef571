// Package lifeline is the connection over which a replica renews its Lease and follows the ShardMap.
// No other work can starve it.
package lifeline

import (
	"net"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Line has no exported method, so a public type can embed it without adding to its own API.
type Line struct {
	config *rest.Config
	http   *http.Client
	dialer *connrotation.Dialer
}

// Holder is whatever embeds a Line.
type Holder interface{ lifeline() *Line }

func (l *Line) lifeline() *Line { return l }

// New makes no call to the hub. Every request passes through wrap.
func New(hub *rest.Config, wrap transport.WrapperFunc) (Line, error) {
	dial := hub.Dial
	if dial == nil {
		dial = (&net.Dialer{}).DialContext
	}
	l := Line{config: rest.CopyConfig(hub), dialer: connrotation.NewDialer(dial)}
	l.config.QPS, l.config.RateLimiter, l.config.Timeout, l.config.Dial = -1, nil, 0, l.dialer.DialContext
	l.config.Wrap(wrap)
	var err error
	l.http, err = rest.HTTPClientFor(l.config)
	return l, err
}

// Client returns a client for one namespaced kind, which needs no discovery.
func Client(h Holder, kind schema.GroupVersionKind, addToScheme func(*runtime.Scheme) error) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	if err := addToScheme(scheme); err != nil {
		return nil, err
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(kind, meta.RESTScopeNamespace)
	l := h.lifeline()
	return client.NewWithWatch(l.config, client.Options{HTTPClient: l.http, Scheme: scheme, Mapper: mapper})
}

// Reconnect closes every connection, so that the next call dials afresh.
func Reconnect(h Holder) { h.lifeline().dialer.CloseAll() }
