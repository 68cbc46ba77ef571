// Package leaseconn is the connection over which a replica renews its Lease and follows the ShardMap.
// No other work can starve it.
package leaseconn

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

// Conn has no exported method, so a public type can embed it without adding to its own API.
type Conn struct {
	config *rest.Config
	http   *http.Client
	dialer *connrotation.Dialer
}

// Holder is whatever embeds a Conn.
type Holder interface{ connection() *Conn }

func (c *Conn) connection() *Conn { return c }

// New makes no call to the hub. Every request passes through wrap.
func New(hub *rest.Config, wrap transport.WrapperFunc) (Conn, error) {
	dial := hub.Dial
	if dial == nil {
		dial = (&net.Dialer{}).DialContext
	}
	c := Conn{config: rest.CopyConfig(hub), dialer: connrotation.NewDialer(dial)}
	c.config.QPS, c.config.RateLimiter, c.config.Timeout, c.config.Dial = -1, nil, 0, c.dialer.DialContext
	c.config.Wrap(wrap)
	var err error
	c.http, err = rest.HTTPClientFor(c.config)
	return c, err
}

// Client returns a client for one namespaced kind, which needs no discovery.
func Client(h Holder, kind schema.GroupVersionKind, addToScheme func(*runtime.Scheme) error) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	if err := addToScheme(scheme); err != nil {
		return nil, err
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(kind, meta.RESTScopeNamespace)
	c := h.connection()
	return client.NewWithWatch(c.config, client.Options{HTTPClient: c.http, Scheme: scheme, Mapper: mapper})
}

// Reconnect closes every connection, so that the next call dials afresh.
func Reconnect(h Holder) { h.connection().dialer.CloseAll() }
