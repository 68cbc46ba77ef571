package worker

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"
)

// alias is the address that clients are given for every worker; the transport puts in the real one.
// client-go labels its metrics by host and never drops a series, so real addresses would leave
// series behind for each worker that this replica ever owned.
const alias = "https://worker"

func newHTTPClient(ctx context.Context, config *rest.Config, opts Options) (*http.Client, error) {
	server, err := url.Parse(config.Host)
	if err != nil {
		return nil, errors.New("the server's address is not a URL")
	}

	// From the network outwards: the fence, then credential plugins. A plugin may take long, and
	// ownership must be checked after it.
	authProvider := config.WrapTransport
	config.WrapTransport = opts.limitBuffers
	config = opts.Fence(config)
	config.Dial = dialer(ctx)
	if authProvider != nil {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return belowPlugin{next} })
		config.Wrap(authProvider)
	}
	transport, err := transportFor(config, opts.Plugin)
	if err != nil {
		return nil, err
	}
	if authProvider != nil {
		transport = abovePlugin{transport}
	}
	return &http.Client{
		Transport: addressed{server, opts.Token, transport},
		// Credentials are added to every request, so they would follow a redirect to any host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// addressed sends every request to one server.
type addressed struct {
	server *url.URL
	token  func() string
	next   http.RoundTripper
}

func (a addressed) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Host = a.server.Host
	req.URL.Scheme, req.URL.Host = a.server.Scheme, a.server.Host
	req.URL.RawPath = strings.TrimSuffix(a.server.EscapedPath(), "/") + req.URL.EscapedPath()
	req.URL.Path = strings.TrimSuffix(a.server.Path, "/") + req.URL.Path
	if a.token != nil {
		req.Header.Set("Authorization", "Bearer "+a.token()) // client-go leaves this header alone if it is set.
	}
	return a.next.RoundTrip(req)
}

// noRetry hides network errors from client-go, which would try a closed connection again for ten
// seconds and so turn it into a timeout. A busy server's Retry-After is still obeyed.
type noRetry struct{ next http.RoundTripper }

func (n noRetry) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := n.next.RoundTrip(req)
	if err != nil {
		return nil, finalError{&url.Error{Op: req.Method, URL: req.URL.String(), Err: err}}
	}
	return response, nil
}

type finalError struct{ cause error }

func (finalError) Error() string { return "the request failed" }

// dialer makes sockets that close when lifetime ends. Closing only the idle ones would miss those
// that are stuck in a handshake or a request.
func dialer(lifetime context.Context) func(context.Context, string, string) (net.Conn, error) {
	base := net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if err := lifetime.Err(); err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(lifetime, cancel)()

		conn, err := base.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &socket{Conn: conn, forget: context.AfterFunc(lifetime, func() { _ = conn.Close() })}, nil
	}
}

type socket struct {
	net.Conn
	forget func() bool
}

func (s *socket) Close() error {
	s.forget()
	return s.Conn.Close()
}
