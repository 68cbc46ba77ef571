package controlplane

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const frontProxyName = "front-proxy"

// configureAggregation gives the API server a certificate, which is its own authority, to show to aggregated APIs.
func (c *Cluster) configureAggregation(files map[string][]byte) error {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: frontProxyName},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return err
	}
	files["front-proxy.crt"] = pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: certificate})
	files["front-proxy.key"] = pem.EncodeToMemory(&pem.Block{Type: keyutil.PrivateKeyBlockType, Bytes: key})
	c.apiServerArgs = append(c.apiServerArgs,
		"--proxy-client-cert-file="+c.path("front-proxy.crt"),
		"--proxy-client-key-file="+c.path("front-proxy.key"),
		"--requestheader-client-ca-file="+c.path("front-proxy.crt"),
		"--requestheader-allowed-names="+frontProxyName,
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
	)
	return nil
}
