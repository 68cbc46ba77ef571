package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// SentParameter is added to the query of every request that a [Front] passes on. It holds the Unix
// time, in nanoseconds, at which the request reached the Front. An API server ignores it and logs it,
// so the audit log tells a write that was sent late from one that only landed late.
const SentParameter = "e2e-sent"

// A Front stands before an API server, with its certificate, and passes requests on until it is given
// a [Fault]. A write that it has begun to pass on runs to its end, so the server always logs how it went.
type Front struct {
	// Addr is the host and port on which it listens.
	Addr string

	target      string
	transport   *http.Transport
	lifetime    context.Context
	connections atomic.Int64
	// writing is held for reading while a write is with the server.
	writing sync.RWMutex
	// unfinished counts the writes that are held or with the server.
	unfinished atomic.Int64

	mu     sync.Mutex // guards faults and open
	faults []*injected
	open   map[*http.Request]struct{}
}

type connectionKey struct{}

// NewFront starts a Front for the rest of the test. The server at target, a host and port, serves with
// cert and key, which are in PEM.
func NewFront(t testing.TB, target string, cert, key []byte) *Front {
	t.Helper()
	identity, err := tls.X509KeyPair(cert, key)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert)
	f := &Front{
		target:    target,
		transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableCompression: true},
		lifetime:  t.Context(),
		open:      map[*http.Request]struct{}{},
	}

	server := httptest.NewUnstartedServer(http.HandlerFunc(f.serve))
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{Certificates: []tls.Certificate{identity}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // Every killed client would be logged.
	server.Config.BaseContext = func(net.Listener) context.Context { return f.lifetime }
	server.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, conn)
	}
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			f.connections.Add(1)
		case http.StateClosed:
			f.connections.Add(-1)
		}
	}
	server.StartTLS()
	t.Cleanup(func() {
		_ = server.Listener.Close()
		server.CloseClientConnections()
		server.Close()
		f.transport.CloseIdleConnections()
	})
	f.Addr = server.Listener.Addr().String()
	return f
}

// Connections returns how many connections clients hold now.
func (f *Front) Connections() int { return int(f.connections.Load()) }

// Requests returns how many requests are open now. Nearly all are watches.
func (f *Front) Requests() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.open)
}

// UnfinishedWrites returns how many writes have yet to land.
func (f *Front) UnfinishedWrites() int { return int(f.unfinished.Load()) }

// Shut refuses every request, and returns once no write is with the server. No write reaches it
// until reopen is called.
func (f *Front) Shut() (reopen func()) {
	heal := f.Inject(Fault{Refuse: true})
	f.writing.Lock()
	return func() {
		f.writing.Unlock()
		heal()
	}
}

func hangUp(r *http.Request) {
	if conn, ok := r.Context().Value(connectionKey{}).(net.Conn); ok {
		_ = conn.Close()
	}
}

const tooManyRequests = `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "TooManyRequests", "code": 429}`

func (f *Front) serve(w http.ResponseWriter, r *http.Request) {
	out := f.outbound(r)
	fate := f.begin(r)
	defer f.end(r)

	var answer *http.Response
	switch {
	case fate.refused:
		hangUp(r)
	case fate.throttled:
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, tooManyRequests)
		return
	case !f.cross(r):
	case r.Method == http.MethodGet:
		answer, _ = f.transport.RoundTrip(out) //nolint:bodyclose // relay closes it.
	default:
		answer = f.write(out, fate)
	}
	if answer == nil || !f.relay(w, r, answer) {
		panic(http.ErrAbortHandler)
	}
}

func (f *Front) outbound(r *http.Request) *http.Request {
	query := r.URL.Query()
	query.Set(SentParameter, strconv.FormatInt(time.Now().UnixNano(), 10))
	out := r.Clone(r.Context())
	out.RequestURI, out.Host = "", f.target
	out.URL.Scheme, out.URL.Host, out.URL.RawQuery = "https", f.target, query.Encode()
	if r.ContentLength == 0 {
		out.Body = nil
	}
	return out
}

// write returns nil if the sender is to get no answer.
func (f *Front) write(out *http.Request, fate fate) *http.Response {
	var body []byte
	if out.Body != nil {
		var err error
		if body, err = io.ReadAll(out.Body); err != nil {
			return nil
		}
	}
	detached := out.WithContext(f.lifetime)
	detached.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	detached.Body, _ = detached.GetBody()

	landed := make(chan *http.Response, 1)
	f.unfinished.Add(1)
	go func() {
		defer f.unfinished.Add(-1)
		landed <- f.land(detached, fate.late) //nolint:bodyclose // It is in memory.
	}()
	if fate.answerLost && len(fate.late) > 0 {
		return nil
	}
	select {
	case answer := <-landed:
		if !fate.answerLost {
			return answer
		}
	case <-out.Context().Done():
	}
	return nil
}

// land passes a write on when its time has come, and returns the whole answer or nil.
func (f *Front) land(out *http.Request, late []*injected) *http.Response {
	for _, i := range late {
		select {
		case <-i.healed:
			notify.Sleep(f.lifetime.Done(), i.Late)
		case <-f.lifetime.Done():
		}
	}
	f.writing.RLock()
	defer f.writing.RUnlock()
	answer, err := f.transport.RoundTrip(out)
	if err != nil {
		return nil
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if err != nil {
		return nil
	}
	whole := *answer
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return &whole
}

// relay reports whether the whole answer got through.
func (f *Front) relay(w http.ResponseWriter, r *http.Request, answer *http.Response) bool {
	defer answer.Body.Close()
	maps.Copy(w.Header(), answer.Header)
	w.WriteHeader(answer.StatusCode)
	for buf := make([]byte, 16<<10); ; {
		if http.NewResponseController(w).Flush() != nil {
			return false
		}
		n, err := answer.Body.Read(buf)
		if n > 0 {
			if !f.cross(r) {
				return false
			}
			_, _ = w.Write(buf[:n]) // The next Flush reports a failure.
		}
		if err != nil {
			return err == io.EOF
		}
	}
}
