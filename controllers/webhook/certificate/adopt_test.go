package certificate

import (
	"bytes"
	"encoding/pem"
	"strings"
	"testing"
	"time"
)

// tlsSecret returns the data of a Secret as another issuer would write it.
func tlsSecret(t *testing.T, now time.Time, host string) map[string][]byte {
	t.Helper()
	p, err := issue(now, host, lifetime)
	if err != nil {
		t.Fatal(err)
	}
	leaf, key := pem.Decode(p.pem)
	return map[string][]byte{"tls.crt": bytes.TrimSpace(pem.EncodeToMemory(leaf)), "tls.key": key}
}

func adopted(t *testing.T, s Series, now time.Time, data map[string][]byte) Series {
	t.Helper()
	s, err := s.Adopt(now, host, data)
	if err != nil {
		t.Fatal(err)
	}
	return Parse(s.Data())
}

func TestAnAdoptedCertificateIsTrustedBeforeItIsServed(t *testing.T) {
	own := renewed(t, nil, epoch, host, lifetime)
	first, second := tlsSecret(t, epoch, host), tlsSecret(t, epoch, host)
	now := epoch.Add(10 * time.Hour)
	pending := adopted(t, own, now, first)
	if err := verify(pending, own, now.Add(59*time.Second), now, host); err != nil {
		t.Errorf("an API server that lags: %v", err)
	}

	now = now.Add(30 * time.Second)
	if again := adopted(t, pending, now, first); !again[0].adopted.Equal(pending[0].adopted) {
		t.Errorf("adopting it again moved its time from %s to %s", pending[0].adopted, again[0].adopted)
	}
	overtaken := adopted(t, pending, now, second)
	if err := verify(pending, overtaken, now, now, host); err != nil {
		t.Errorf("a replica that has not heard of a second successor: %v", err)
	}

	now = now.Add(time.Minute)
	alone := adopted(t, nil, now, second)
	if err := verify(overtaken, alone, now, now, host); err != nil {
		t.Errorf("the second successor is not served after a minute: %v", err)
	}
	if back := renewed(t, overtaken, now, host, lifetime); !back.Serving(now).Leaf.Equal(alone[0].Leaf) {
		t.Error("a fleet that goes back to making its own dropped the adopted certificate early")
	}
}

func TestUnusableCertificatesAreNotAdopted(t *testing.T) {
	mismatched := tlsSecret(t, epoch, host)
	mismatched["tls.key"] = tlsSecret(t, epoch, host)["tls.key"]
	for name, tc := range map[string]struct {
		data map[string][]byte
		want string
	}{
		"empty":         {nil, "must be a certificate and its key"},
		"another's key": {mismatched, "must be a certificate and its key"},
		"another host":  {tlsSecret(t, epoch, "example.com"), "valid for example.com, not " + host},
		"expired":       {tlsSecret(t, epoch.Add(-lifetime), host), "valid only from"},
		"not yet valid": {tlsSecret(t, epoch.Add(2*backdate), host), "valid only from"},
	} {
		if _, err := Series(nil).Adopt(epoch, host, tc.data); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got error %v, want one with %q", name, err, tc.want)
		}
	}
}
