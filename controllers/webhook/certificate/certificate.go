// Package certificate makes or adopts the webhooks' certificates, and says which to serve. Each is
// trusted directly, so there is no authority whose key could sign anything else.
package certificate

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// SecretName holds a [Series], in the fleet's namespace.
const SecretName = "shardfleet-webhook-certificates"

// backdate lets an API server whose clock is behind accept a new certificate.
const backdate = time.Hour

// dataKeys name the Secret's entries, newest first. Each is a certificate and its key.
var dataKeys = []string{"latest.pem", "previous.pem"}

// Series is the latest certificate and the one before it, if they exist.
type Series []pair

type pair struct {
	*tls.Certificate
	pem []byte
	// adopted is zero for a certificate that the fleet made.
	adopted time.Time
}

// issued is when the certificate joined the series.
func (p pair) issued() time.Time {
	if !p.adopted.IsZero() {
		return p.adopted
	}
	return p.Leaf.NotBefore.Add(backdate)
}

func (p pair) lifetime() time.Duration { return p.Leaf.NotAfter.Sub(p.issued()) }

// Parse reads a Secret's data, leaving out what is damaged.
func Parse(data map[string][]byte) Series {
	var s Series
	for _, key := range dataKeys {
		if p, err := parsePair(data[key]); err == nil {
			if key == dataKeys[0] {
				p.adopted, _ = time.Parse(time.RFC3339, string(data[adoptedKey]))
			}
			s = append(s, p)
		}
	}
	return s
}

func parsePair(text []byte) (pair, error) {
	parsed, err := tls.X509KeyPair(text, text)
	return pair{Certificate: &parsed, pem: text}, err
}

// Data is the reverse of [Parse].
func (s Series) Data() map[string][]byte {
	data := make(map[string][]byte, len(s))
	for i, p := range s {
		data[dataKeys[i]] = p.pem
	}
	if len(s) > 0 && !s[0].adopted.IsZero() {
		data[adoptedKey] = []byte(s[0].adopted.UTC().Format(time.RFC3339))
	}
	return data
}

// Bundle returns the certificates without their keys, for the API server to trust.
func (s Series) Bundle() []byte {
	var bundle []byte
	for _, p := range s {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: p.Leaf.Raw})...)
	}
	return bundle
}

// Serving returns the certificate to present at now, or nil if there is none. The previous one
// serves for half of the time that it had left when the latest was made, normally a sixth of its
// life. The API server has that long to learn of the latest, and as long again is left for slow clocks.
func (s Series) Serving(now time.Time) *tls.Certificate {
	if len(s) == 0 {
		return nil
	}
	return s.serving(now).Certificate
}

func (s Series) serving(now time.Time) pair {
	latest := s[0]
	if len(s) > 1 {
		overlap := min(s[1].Leaf.NotAfter.Sub(latest.issued()), latest.lifetime()/3)
		if !latest.adopted.IsZero() {
			overlap = min(overlap, maxAdoptedOverlap)
		}
		if now.Before(latest.issued().Add(overlap / 2)) {
			return s[1]
		}
	}
	return latest
}

// RenewAt is when a third of the latest certificate's life is left. The series must not be empty.
func (s Series) RenewAt() time.Time { return s[0].Leaf.NotAfter.Add(-s[0].lifetime() / 3) }

// Renewed returns the series as it should be at now, which is never empty.
func (s Series) Renewed(now time.Time, host string, lifetime time.Duration) (Series, error) {
	usable := slices.DeleteFunc(slices.Clone(s), func(p pair) bool {
		return p.Leaf.VerifyHostname(host) != nil || now.Before(p.Leaf.NotBefore)
	})
	if len(usable) > 0 && now.Before(usable.RenewAt()) {
		return usable, nil
	}
	latest, err := issue(now, host, lifetime)
	if err != nil {
		return nil, err
	}
	if len(usable) > 0 && now.Before(usable[0].Leaf.NotAfter) {
		return Series{latest, usable[0]}, nil
	}
	return Series{latest}, nil
}

// issue replaces client-go's generator, which reads the local clock and makes an authority.
func issue(now time.Time, host string, lifetime time.Duration) (pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return pair{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "shardfleet-webhook"},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(lifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return pair{}, err
	}
	keyText, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return pair{}, err
	}
	return parsePair(append(pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der}), keyText...))
}
