package certificate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// adoptedKey, in the Secret, says when the latest certificate was adopted, if it was.
	adoptedKey = "latest.adopted"
	// maxAdoptedOverlap is short, since whoever replaces a certificate may want the old one out of use.
	maxAdoptedOverlap = 2 * time.Minute
	// skew is how far an issuer's clock may be ahead of the hub's.
	skew = time.Minute
)

// Adopt returns the series with another issuer's certificate as its latest, given the data of a TLS
// Secret. That certificate is trusted directly too, and before it is served. So no call fails even if
// its authority has changed, and nothing else that the authority signs is trusted.
func (s Series) Adopt(now time.Time, host string, data map[string][]byte) (Series, error) {
	latest, err := parsePair(slices.Concat(data[corev1.TLSCertKey], []byte("\n"), data[corev1.TLSPrivateKeyKey]))
	if err != nil {
		// The parser's error can quote its input.
		return nil, errors.New("tls.crt and tls.key must be a certificate and its key, in PEM")
	}
	if err := latest.Leaf.VerifyHostname(host); err != nil {
		return nil, err
	}
	if leaf := latest.Leaf; now.Add(skew).Before(leaf.NotBefore) || !now.Before(leaf.NotAfter) {
		return nil, fmt.Errorf("the certificate is valid only from %s to %s", leaf.NotBefore.Format(time.RFC3339), leaf.NotAfter.Format(time.RFC3339))
	}
	if len(s) > 0 && s[0].Leaf.Equal(latest.Leaf) {
		return s, nil
	}
	latest.adopted = now.Truncate(time.Second)
	if !s.Serves(now, host) {
		return Series{latest}, nil
	}
	return Series{latest, s.serving(now)}, nil
}

// Serves reports whether the series has a certificate to present for host at now.
func (s Series) Serves(now time.Time, host string) bool {
	served := s.Serving(now)
	return served != nil && served.Leaf.VerifyHostname(host) == nil && now.Before(served.Leaf.NotAfter)
}
