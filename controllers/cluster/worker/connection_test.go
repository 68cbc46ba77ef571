package worker

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"go.uber.org/goleak"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/batchjob"
)

const secret = "hunter2"

// Every test's connections end with its context, and must leave nothing running.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serve starts a server, and returns a configuration that trusts it.
func serve(t *testing.T, handler http.HandlerFunc, configure ...func(*tls.Config)) *rest.Config {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	for _, c := range configure {
		c(server.TLS)
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return &rest.Config{Host: server.URL, BearerToken: secret, TLSClientConfig: rest.TLSClientConfig{CAData: ca}}
}

// identify answers a probe with whatever the test wants to know about the request, as the cluster's ID.
func identify(id func(*http.Request) string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"uid": %q}}`, id(r))
	}
}

func authorization(r *http.Request) string { return r.Header.Get("Authorization") }

// echo fails as a careless gateway does, by repeating the request's credentials.
func echo(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.Error(w, authorization(r), code) }
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

var errFenced = errors.New("fenced")

// open connects as a replica that does not own the worker.
func open(ctx context.Context, t *testing.T, config *rest.Config) *Connection {
	t.Helper()
	conn, err := Open(ctx, config, Options{Kinds: jobkind.Registry{batchjob.Kind}, UserAgent: "replica-0", QPS: DefaultQPS, Burst: DefaultBurst, Fence: func(c *rest.Config) *rest.Config {
		c.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return transportFunc(func(r *http.Request) (*http.Response, error) {
				if r.Method != http.MethodGet {
					return nil, errFenced
				}
				return next.RoundTrip(r)
			})
		})
		return c
	}})
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func wantID(t *testing.T, config *rest.Config, want string) {
	t.Helper()
	if id, err := open(t.Context(), t, config).Probe(t.Context()); err != nil || string(id) != want {
		t.Errorf("got %q and error %v, want %q", id, err, want)
	}
}

func withPlugin(config *rest.Config, script string) *rest.Config {
	config.BearerToken = ""
	config.ExecProvider = &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		Command: "sh", Args: []string{"-c", script},
	}
	return config
}

const printToken = `echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "` + secret + `"}}'`

func TestRequestsKeepTheServersHostAndPathPrefix(t *testing.T) {
	config := serve(t, identify(func(r *http.Request) string { return r.UserAgent() + " https://" + r.Host + r.RequestURI }))
	config.Host += "/k8s/clusters/a%2Fb"
	want := "replica-0 " + config.Host + "/api/v1/namespaces/kube-system"
	config.Host += "/"
	wantID(t, config, want)
}

func TestRequestsGoThroughTheProxy(t *testing.T) {
	config := serve(t, identify(authorization))
	target := strings.TrimPrefix(config.Host, "https://")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("fleet:"+secret)) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		server, err := new(net.Dialer).DialContext(r.Context(), "tcp", target)
		if err != nil {
			t.Error(err)
			return
		}
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}))
	t.Cleanup(proxy.Close)
	through := func(user string) func(*http.Request) (*url.URL, error) {
		return http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.Listener.Addr().String(), User: url.UserPassword(user, secret)})
	}

	config.Proxy = through("fleet")
	wantID(t, config, "Bearer "+secret)
	config.Proxy = through("stranger")
	wantFailure(t.Context(), t, config, v1alpha1.ReasonUnreachable, "the proxy does not accept")
}

func TestWritesAreFencedWithOrWithoutAPlugin(t *testing.T) {
	for _, config := range []*rest.Config{serve(t, identify(authorization)), withPlugin(serve(t, identify(authorization)), printToken)} {
		wantID(t, config, "Bearer "+secret)
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "b"}}
		if err := open(t.Context(), t, config).Client.Delete(t.Context(), job); !errors.Is(err, errFenced) {
			t.Errorf("got %v, want the fence's error", err)
		}
	}
}

func TestClosingEndsCallsToAHungWorker(t *testing.T) {
	lifetime, end := context.WithCancel(t.Context())
	defer end()
	conn := open(lifetime, t, serve(t, func(_ http.ResponseWriter, r *http.Request) {
		end()
		<-r.Context().Done()
	}))
	for _, call := range []string{"a call in flight", "a later call"} {
		if _, err := conn.Probe(t.Context()); err == nil {
			t.Errorf("%s succeeded", call)
		}
	}
}

func TestAHungPluginDoesNotHoldItsCaller(t *testing.T) {
	config := serve(t, identify(authorization))
	config.Wrap(func(http.RoundTripper) http.RoundTripper {
		return transportFunc(func(*http.Request) (*http.Response, error) {
			<-t.Context().Done()
			return nil, io.EOF
		})
	})
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	wantFailure(ctx, t, config, v1alpha1.ReasonBadKubeConfig, "no credentials in time")
}

func wantFailure(ctx context.Context, t *testing.T, config *rest.Config, reason, text string) {
	t.Helper()
	_, err := open(t.Context(), t, config).Probe(ctx)
	if err == nil {
		t.Fatal("the probe succeeded")
	}
	got := Explain("probe", err)
	if got.Reason != reason || !strings.Contains(got.Message, text) || strings.Contains(got.Message, secret) {
		t.Errorf("%v\nis explained as %s: %s\nwant %s, with %q and no credentials", err, got.Reason, got.Message, reason, text)
	}
}

func TestExplainTellsFailuresApart(t *testing.T) {
	good := func(change func(*rest.Config)) *rest.Config {
		config := serve(t, identify(authorization))
		change(config)
		return config
	}
	plain := httptest.NewServer(identify(authorization))
	t.Cleanup(plain.Close)
	// In TLS 1.3 the alert comes after the handshake, where HTTP/2 may lose it.
	requireCertificate := func(c *tls.Config) { c.ClientAuth, c.MaxVersion = tls.RequireAndVerifyClientCert, tls.VersionTLS12 }
	stranger := serve(t, identify(authorization), requireCertificate)
	var err error
	if stranger.CertData, stranger.KeyData, err = certutil.GenerateSelfSignedCertKey("stranger", nil, nil); err != nil {
		t.Fatal(err)
	}

	for name, c := range map[string]struct {
		config       *rest.Config
		reason, text string
	}{
		"a refused token":       {serve(t, echo(http.StatusUnauthorized)), v1alpha1.ReasonCredentialsRefused, "renew them"},
		"a missing permission":  {serve(t, echo(http.StatusForbidden)), v1alpha1.ReasonPermissionDenied, "ClusterRole"},
		"a failing gateway":     {serve(t, echo(http.StatusBadGateway)), v1alpha1.ReasonUnreachable, "HTTP 502"},
		"a web page":            {serve(t, echo(http.StatusOK)), v1alpha1.ReasonUnreachable, "Kubernetes API server"},
		"an object with no UID": {serve(t, identify(func(*http.Request) string { return "" })), v1alpha1.ReasonUnreachable, "Kubernetes API server"},
		"a redirect":            {serve(t, http.RedirectHandler(plain.URL, http.StatusFound).ServeHTTP), v1alpha1.ReasonUnreachable, "HTTP 302"},
		"a refused certificate": {stranger, v1alpha1.ReasonCredentialsRefused, "client certificate"},
		"a refused handshake":   {serve(t, identify(authorization), requireCertificate), v1alpha1.ReasonUnreachable, "TLS handshake"},
		"an unknown authority":  {good(func(c *rest.Config) { c.CAData = nil }), v1alpha1.ReasonUnreachable, "not signed by"},
		"another name":          {good(func(c *rest.Config) { c.ServerName = secret }), v1alpha1.ReasonUnreachable, "another name"},
		"no TLS":                {good(func(c *rest.Config) { c.Host = "https://" + plain.Listener.Addr().String() }), v1alpha1.ReasonUnreachable, "does not speak TLS"},
		"a plugin's bad output": {withPlugin(serve(t, identify(authorization)), "echo token: "+secret), v1alpha1.ReasonBadKubeConfig, "exec plugin"},
	} {
		t.Run(name, func(t *testing.T) { wantFailure(t.Context(), t, c.config, c.reason, c.text) })
	}

	t.Run("a closed connection is not tried again", func(t *testing.T) {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			requests.Add(1)
			panic(http.ErrAbortHandler)
		}))
		defer server.Close()
		wantFailure(t.Context(), t, &rest.Config{Host: server.URL}, v1alpha1.ReasonUnreachable, "was closed")
		if got := requests.Load(); got != 1 {
			t.Errorf("got %d requests, want 1", got)
		}
	})
	t.Run("silence", func(t *testing.T) {
		config := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		wantFailure(ctx, t, config, v1alpha1.ReasonUnreachable, "no answer in time")
	})
}

func TestWarningsAreNotLogged(t *testing.T) {
	conn := open(t.Context(), t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Warning", `299 - "`+secret+` is too short"`)
		identify(authorization)(w, r)
	}))
	ctx := logr.NewContext(t.Context(), funcr.New(func(_, line string) { t.Errorf("it logs %s", line) }, funcr.Options{}))
	_, errProbe := conn.Probe(ctx)
	_, errGet := ClusterID(ctx, conn.Client)
	if err := errors.Join(errProbe, errGet); err != nil {
		t.Fatal(err)
	}
}
