package admission_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const issuedSecret = "issued"

// TestServing runs replicas as the chart does with cert-manager.
func TestServing(t *testing.T) {
	t.Parallel()
	h := start(t, fleet.Options{ReplicaFlags: []string{"--webhook-cert-secret=" + issuedSecret, "--metrics-secure", "--shutdown-delay=500ms"}})
	replica := h.Launch(fleet.ReplicaSpec{Name: fleet.ReplicaName(0)})
	t.Run("another issuer's certificates rotate with no failed call", func(t *testing.T) { testIssuedCertificates(t, h, replica) })
	t.Run("metrics are for their readers", func(t *testing.T) { testSecureMetrics(t, h, replica) })
	lingering := h.Launch(fleet.ReplicaSpec{Name: fleet.ReplicaName(1), Flags: []string{"--shutdown-delay=1h"}})
	fleettest.Eventually(t, "the second replica to be ready", lingering.Ready)
	h.Stop(replica)
	t.Run("a stopping replica answers and hangs up", func(t *testing.T) { testDraining(t, h, lingering) })
}

// issue writes a certificate from a new authority, as an issuer would.
func (h *hub) issue(t *testing.T, host string, lifetime time.Duration) *x509.Certificate {
	t.Helper()
	// The generator starts a certificate's life an hour ago.
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: host, MaxAge: time.Hour + lifetime})
	fleettest.Must(t, err)
	secret := corev1ac.Secret(issuedSecret, fleet.Namespace).WithType(corev1.SecretTypeTLS).
		WithData(map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key})
	fleettest.Must(t, h.admin.Apply(t.Context(), secret, client.FieldOwner("issuer")))
	parsed, err := cert.ParseCertsPEM(chain)
	fleettest.Must(t, err)
	return parsed[0]
}

// trust is what the API server has been told to trust just now.
func (h *hub) trust(t *testing.T) *tls.Config {
	t.Helper()
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(h.mutatingConfiguration(t).Webhooks[0].ClientConfig.CABundle)
	return &tls.Config{RootCAs: trusted}
}

// handshake shows what a new connection would meet, since the API server keeps its own.
func (h *hub) handshake(t *testing.T, r *fleet.Replica) *x509.Certificate {
	t.Helper()
	conn, err := (&tls.Dialer{Config: h.trust(t)}).DialContext(t.Context(), "tcp", r.WebhookAddr)
	fleettest.Must(t, err)
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
}

func testIssuedCertificates(t *testing.T, h *hub, replica *fleet.Replica) {
	fleettest.Eventually(t, "the missing Secret to be reported", func(ctx context.Context) error {
		coverage, err := readNotice[notices.Coverage](ctx, h, notices.CoverageName)
		return errors.Join(err, refused(errors.New(coverage.Problem), `Secret "issued": it does not exist`))
	})
	host, _, err := net.SplitHostPort(replica.WebhookAddr)
	fleettest.Must(t, err)
	first := h.issue(t, host, time.Hour)
	h.create(t, teamNamespace("a", "a"))
	h.enforce(t, teamQuota("a", "pods", "0"))

	h.issue(t, "example.com", time.Hour)
	fleettest.Eventually(t, "the wrong host to be reported", func(context.Context) error {
		return refused(errors.New(replica.Log()), "Keeping the present certificate")
	})
	h.enforce(t, teamQuota("b", "pods", "0"))
	if served := h.handshake(t, replica); !served.Equal(first) {
		t.Fatalf("the replica serves %s, want the first certificate", served.Subject)
	}

	// A short life shortens the overlap.
	second := h.issue(t, host, time.Minute)
	fleettest.Eventually(t, "the second certificate to be served", func(context.Context) error {
		served := h.handshake(t, replica)
		if h.createPod(t, newPod("a"), true); !served.Equal(second) {
			return fmt.Errorf("the replica serves %s", served.Subject)
		}
		return nil
	})
	h.issue(t, host, time.Hour)
}

func testSecureMetrics(t *testing.T, h *hub, replica *fleet.Replica) {
	h.create(t,
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "reader"}},
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "stranger"}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "reader"},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "shardfleet-metrics-reader"},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceDefault, Name: "reader"}},
		})
	scrape := func(ctx context.Context, url, account string) (body []byte, err error) {
		config := transport.Config{TLS: transport.TLSConfig{Insecure: true}}
		if account != "" {
			config.BearerToken, err = h.Hub.Token(ctx, metav1.NamespaceDefault, account)
			fleettest.Must(t, err)
		}
		scraper, err := transport.New(&config)
		fleettest.Must(t, err)
		return controlplane.Get(ctx, &http.Client{Transport: scraper}, url)
	}
	secure := strings.Replace(replica.MetricsURL, "http:", "https:", 1)
	for _, tc := range []struct{ url, account, want string }{
		{replica.MetricsURL, "", "400 Bad Request"}, {secure, "", "401 Unauthorized"}, {secure, "stranger", "403 Forbidden"},
	} {
		_, err := scrape(t.Context(), tc.url, tc.account)
		wantRefused(t, err, tc.want)
	}
	fleettest.Eventually(t, "the reader to get metrics", func(ctx context.Context) error {
		body, err := scrape(ctx, secure, "reader")
		if err == nil && !strings.Contains(string(body), "shardfleet_owned_partitions") {
			return fmt.Errorf("it got %.200q", body)
		}
		return err
	})
}

func testDraining(t *testing.T, h *hub, replica *fleet.Replica) {
	fleettest.Eventually(t, "the replica to be ready", replica.Ready)
	hangsUp := func(ctx context.Context) (bool, error) {
		review := strings.NewReader(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1"}}`)
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+replica.WebhookAddr+"/probe/1", review)
		fleettest.Must(t, err)
		req.Header.Set("Content-Type", "application/json")
		caller := &http.Transport{TLSClientConfig: h.trust(t)}
		defer caller.CloseIdleConnections()
		resp, err := caller.RoundTrip(req)
		if err != nil {
			return false, err
		}
		return resp.Close, resp.Body.Close()
	}
	const calls = 100
	hangUps := 0
	for range calls {
		closed, err := hangsUp(t.Context())
		if fleettest.Must(t, err); closed {
			hangUps++
		}
	}
	if hangUps == 0 || hangUps > calls/10 {
		t.Fatalf("before SIGTERM it hung up after %d of %d calls, want a few", hangUps, calls)
	}

	replica.Signal(syscall.SIGTERM)
	fleettest.Eventually(t, "the replica to be unready", func(ctx context.Context) error { return refused(replica.Ready(ctx), "webhooks failed") })
	fleettest.Consistently(t, time.Second, "it to answer and hang up", func(ctx context.Context) error {
		closed, err := hangsUp(ctx)
		if err == nil && !closed {
			return errors.New("it kept the connection")
		}
		return err
	})
}
