package webhook

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/controllers/webhook/certificate"
	"github.com/shardfleet/shardfleet/controllers/webhook/route"
	"github.com/shardfleet/shardfleet/internal/jobkind"
)

// Defaults for Options.
const (
	DefaultBindAddress         = ":9443"
	DefaultService             = "shardfleet-webhook"
	DefaultCertificateLifetime = 365 * 24 * time.Hour
)

// minCertificateLifetime leaves the API server a few seconds to learn of each certificate.
const minCertificateLifetime = 30 * time.Second

// Options say where the webhooks are served. All but BindAddress must be the same on every replica.
type Options struct {
	// BindAddress is the host and port on which to listen.
	BindAddress string
	// Service, in the fleet's namespace, leads from its port 443 to the ready replicas.
	Service string
	// URL, if set, takes the place of Service.
	URL string
	// CertificateLifetime is how long a new certificate is valid.
	CertificateLifetime time.Duration
	// CertificateSecret, if set, names a TLS Secret in the fleet's namespace that another issuer keeps.
	CertificateSecret string
	// Stopping is closed when the replica has been told to stop.
	Stopping <-chan struct{}
	// Kinds is the kinds that are queued.
	Kinds jobkind.Registry
	// Logs serves the aggregated API, which shares the webhooks' port, Service and certificate.
	Logs http.Handler
}

func (o Options) validate() error {
	if o.CertificateLifetime < minCertificateLifetime {
		return fmt.Errorf("the certificate lifetime is %s, and must be at least %s", o.CertificateLifetime, minCertificateLifetime)
	}
	if o.CertificateSecret == certificate.SecretName {
		return fmt.Errorf("the certificate's Secret cannot be %q, which the fleet writes", o.CertificateSecret)
	}
	if problems := validation.IsDNS1123Subdomain(o.CertificateSecret); o.CertificateSecret != "" && len(problems) > 0 {
		return fmt.Errorf("the Secret name %q: %s", o.CertificateSecret, problems[0])
	}
	return nil
}

func (o Options) listenOn() (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(o.BindAddress)
	if err == nil {
		port, err = strconv.Atoi(portText)
	}
	if err != nil || len(validation.IsValidPortNum(port)) > 0 {
		return "", 0, fmt.Errorf("the bind address %q must be like %q, with a port from 1 to 65535", o.BindAddress, DefaultBindAddress)
	}
	return host, port, nil
}

func (o Options) endpoint(fleetNamespace string) (route.Endpoint, error) {
	endpoint := route.Endpoint{Namespace: fleetNamespace, Service: o.Service}
	if o.URL == "" {
		if problems := validation.IsDNS1123Label(o.Service); len(problems) > 0 {
			return endpoint, fmt.Errorf("the Service name %q: %s", o.Service, problems[0])
		}
		return endpoint, nil
	}
	// The error does not quote the URL, which might hold a password.
	u, err := url.Parse(o.URL)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.ForceQuery || u.Fragment != "" {
		return endpoint, errors.New("the URL must be like https://host:port, with no user, query or fragment")
	}
	endpoint.URL = u
	return endpoint, nil
}
