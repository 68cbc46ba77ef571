package certificate

import (
	"bytes"
	"crypto/x509"
	"testing"
	"time"
)

const (
	host     = "shardfleet-webhook.shardfleet-system.svc"
	lifetime = 60 * time.Hour
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// renewed passes the series through the Secret's form, as the registrar does.
func renewed(t *testing.T, s Series, now time.Time, host string, lifetime time.Duration) Series {
	t.Helper()
	s, err := s.Renewed(now, host, lifetime)
	if err != nil {
		t.Fatal(err)
	}
	return Parse(s.Data())
}

func verify(served, trusted Series, replicaTime, hubTime time.Time, host string) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(trusted.Bundle())
	_, err := served.Serving(replicaTime).Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: hubTime})
	return err
}

func TestEveryServedCertificateIsTrustedDespiteLag(t *testing.T) {
	const lag = 4 // hours
	history, renewals := []Series{renewed(t, nil, epoch, host, lifetime)}, 0
	for hour := 1; hour <= 210; hour++ {
		now := epoch.Add(time.Duration(hour) * time.Hour)
		current := renewed(t, history[hour-1], now, host, lifetime)
		if !bytes.Equal(current.Bundle(), history[hour-1].Bundle()) {
			renewals++
		}
		history = append(history, current)
		stale := history[max(0, hour-lag)]
		for name, err := range map[string]error{
			"the API server lags":         verify(current, stale, now, now, host),
			"the replica lags":            verify(stale, current, now, now, host),
			"the replica's clock is slow": verify(current, current, now.Add(-lag*time.Hour), now, host),
			"the replica's clock is fast": verify(current, stale, now.Add(lag*time.Hour), now, host),
		} {
			if err != nil {
				t.Fatalf("at hour %d, when %s: %v", hour, name, err)
			}
		}
	}
	if renewals != 5 {
		t.Errorf("got %d renewals, want one every 40 hours", renewals)
	}
}

func TestRenewed(t *testing.T) {
	first := renewed(t, nil, epoch, host, lifetime)
	for name, tc := range map[string]struct {
		after           time.Duration
		host            string
		lifetime        time.Duration
		wantLen         int
		wantFirstServed bool
	}{
		"a young certificate stays alone":            {39 * time.Hour, host, lifetime, 1, true},
		"a late renewal still overlaps":              {59 * time.Hour, host, lifetime, 2, true},
		"a shorter lifetime overlaps within its own": {41 * time.Hour, host, time.Minute, 2, true},
		"an expired certificate is dropped":          {61 * time.Hour, host, lifetime, 1, false},
		"one from the future is dropped":             {-2 * time.Hour, host, lifetime, 1, false},
		"one for another host is dropped":            {time.Hour, "127.0.0.1", lifetime, 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			now := epoch.Add(tc.after)
			s := renewed(t, first, now, tc.host, tc.lifetime)
			if got := s.Serving(now).Leaf.Equal(first[0].Leaf); len(s) != tc.wantLen || got != tc.wantFirstServed {
				t.Errorf("got %d certificates and first served: %t, want %d and %t", len(s), got, tc.wantLen, tc.wantFirstServed)
			}
			for _, at := range []time.Time{now, s.RenewAt()} {
				if err := verify(s, s, at, at, tc.host); err != nil {
					t.Error(err)
				}
			}
			if !s.Serving(s.RenewAt()).Leaf.Equal(s[0].Leaf) {
				t.Error("the latest is not served by the time that the next is due")
			}
		})
	}
}

func TestDamageIsLeftOut(t *testing.T) {
	good := renewed(t, nil, epoch, host, lifetime)
	s := Parse(map[string][]byte{"latest.pem": good.Bundle(), "previous.pem": good[0].pem})
	if len(s) != 1 || !s[0].Leaf.Equal(good[0].Leaf) {
		t.Errorf("got %d certificates, want only the one that has its key", len(s))
	}
	if bytes.Contains(s.Bundle(), []byte("PRIVATE")) {
		t.Error("the bundle holds a key")
	}
}
