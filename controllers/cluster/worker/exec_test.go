//go:build unix

package worker

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	authenticationv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
)

func openWith(t *testing.T, config *rest.Config, cache *PluginCache) *Connection {
	t.Helper()
	conn, err := Open(t.Context(), config, Options{QPS: DefaultQPS, Burst: DefaultBurst, Plugin: cache, Fence: func(c *rest.Config) *rest.Config { return c }})
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestAHungPluginIsKilledWithItsChildrenAndRunAgain(t *testing.T) {
	// The child holds the pipe open for as long as it lives.
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	config := withPlugin(serve(t, identify(authorization)), fmt.Sprintf("if [ -p %[1]q ]; then sleep 3600 > %[1]q & wait; fi; %s", pipe, printToken))
	cache := &PluginCache{timeout: 2 * time.Second}
	failed := make(chan error)
	conn := openWith(t, config, cache)
	go func() {
		_, err := conn.Probe(t.Context())
		failed <- err
	}()
	if _, err := os.ReadFile(pipe); err != nil {
		t.Fatal(err)
	}
	if err := <-failed; !errors.Is(err, errPlugin) {
		t.Errorf("got %v, want the plugin's failure", err)
	}
	if err := os.Remove(pipe); err != nil {
		t.Fatal(err)
	}
	cache.timeout = 0
	if id, err := conn.Probe(t.Context()); id != "Bearer "+secret {
		t.Errorf("got %q and the error %v", id, err)
	}
}

// counting is a plugin whose token is the number of its runs.
func counting(t *testing.T, status string) string {
	return fmt.Sprintf(`echo >> %[1]q; echo '{"apiVersion": "client.authentication.k8s.io/v1", "status": {%[2]s "token": "'$(($(wc -l < %[1]q)))'"}}'`,
		filepath.Join(t.TempDir(), "runs"), status)
}

func TestAPluginRunsAgainOnlyForSpentCredentials(t *testing.T) {
	for name, tc := range map[string]struct{ status, refused, want string }{
		"lasting":   {"", "", "1 1 1"},
		"unexpired": {`"expirationTimestamp": "2999-01-01T00:00:00Z",`, "", "1 1 1"},
		"expired":   {`"expirationTimestamp": "2001-01-01T00:00:00Z",`, "", "1 2 3"},
		"refused":   {"", "Bearer 1", " 2 2"},
	} {
		config := withPlugin(serve(t, func(w http.ResponseWriter, r *http.Request) {
			if authorization(r) == tc.refused {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			identify(authorization)(w, r)
		}), counting(t, tc.status))
		var tokens []string
		cache := &PluginCache{}
		for range 3 {
			id, _ := openWith(t, config, cache).Probe(t.Context())
			tokens = append(tokens, strings.TrimPrefix(string(id), "Bearer "))
		}
		if got := strings.Join(tokens, " "); got != tc.want {
			t.Errorf("%s: got the tokens %q, want %q", name, got, tc.want)
		}
	}
}

func TestAPluginIsToldOfTheClusterAndCanRotateACertificate(t *testing.T) {
	dir := t.TempDir()
	config := withPlugin(
		serve(t, identify(func(r *http.Request) string { return r.TLS.PeerCertificates[0].DNSNames[0] }), func(c *tls.Config) { c.ClientAuth = tls.RequireAnyClientCert }),
		fmt.Sprintf(`cd %q; printf %%s "$KUBERNETES_EXEC_INFO" > info; cat answer`, dir))
	config.ExecProvider.ProvideClusterInfo = true
	conn := openWith(t, config, nil)
	for _, user := range []string{"first", "second"} {
		chain, key, errKey := certutil.GenerateSelfSignedCertKey(user, nil, nil)
		answer := fmt.Appendf(nil, `{"apiVersion": %q, "status": {"expirationTimestamp": "2001-01-01T00:00:00Z", "clientCertificateData": %q, "clientKeyData": %q}}`,
			config.ExecProvider.APIVersion, chain, key)
		if err := errors.Join(errKey, os.WriteFile(filepath.Join(dir, "answer"), answer, 0o600)); err != nil {
			t.Fatal(err)
		}
		// A request can lose the race with the closing of its socket. The client, unlike a probe, tries again.
		if id, err := ClusterID(t.Context(), conn.Client); string(id) != user {
			t.Errorf("got %q and the error %v, want %q", id, err, user)
		}
	}
	var info authenticationv1.ExecCredential
	text, err := os.ReadFile(filepath.Join(dir, "info"))
	if err := errors.Join(err, json.Unmarshal(text, &info)); err != nil || info.Kind != "ExecCredential" || info.Spec.Cluster.Server != config.Host {
		t.Errorf("the plugin was given %s, with the error %v", text, err)
	}
}
