// Package dashboard serves a live, read-only page about a fleet to the user's own browser.
package dashboard

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

//go:embed page
var embedded embed.FS

// contentPolicy allows the page's own files and nothing else. With Trusted Types, the browser also
// refuses to parse any string as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Listen refuses any address but loopback, as the page shows what the user's credentials may read
// to whoever connects.
func Listen(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("%q is not a host and a port, such as 127.0.0.1:8024", address)
	}
	if !isLoopback(host) {
		return nil, fmt.Errorf("%q is not on loopback, and the page has no login: use 127.0.0.1, [::1] or localhost", address)
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1" // A resolver might map localhost to another address.
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}

// Serve serves the page until ctx ends. However many tabs are open, the source is read at most once a
// second. With none it is read now and then, for the plots.
func Serve(ctx context.Context, listener net.Listener, source Source) error {
	snapshots := &snapshots{source: source}
	handler, err := newHandler(snapshots)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go wait.UntilWithContext(ctx, func(ctx context.Context) { snapshots.get(ctx) }, sampleInterval)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func newHandler(snapshots *snapshots) (http.Handler, error) {
	page, err := fs.Sub(embedded, "page")
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServerFS(page))
	snapshots.route(mux)
	return guard(mux), nil
}

func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		switch {
		// Another site could have its own name resolve to loopback. Any port will do, for SSH tunnels.
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "Open the dashboard as 127.0.0.1, [::1] or localhost.", http.StatusForbidden)
		case r.Method != http.MethodGet:
			header.Set("Allow", http.MethodGet)
			http.Error(w, "The dashboard is read-only.", http.StatusMethodNotAllowed)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
