package webhook

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	registrationv1 "k8s.io/api/admissionregistration/v1"
)

func TestFaultyOptionsAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*Options){
		`bind address "9443"`: func(o *Options) { o.BindAddress = "9443" },
		`bind address ":0"`:   func(o *Options) { o.BindAddress = ":0" },
		"Service name":        func(o *Options) { o.Service = "a.b" },
		"like https://":       func(o *Options) { o.URL = "http://localhost" },
		"no user":             func(o *Options) { o.URL = "https://me:hunter2@localhost" },
		"Secret name":         func(o *Options) { o.CertificateSecret = "a/b" },
		"the fleet writes":    func(o *Options) { o.CertificateSecret = "shardfleet-webhook-certificates" },
		"at least 30s":        func(o *Options) { o.CertificateLifetime = time.Second },
	} {
		opts := Options{BindAddress: DefaultBindAddress, Service: DefaultService, CertificateLifetime: DefaultCertificateLifetime}
		spoil(&opts)
		_, _, listenErr := opts.listenOn()
		_, endpointErr := opts.endpoint(fleetNamespace)
		err := errors.Join(listenErr, endpointErr, opts.validate())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got error %v, want one with %q and no password", err, want)
		}
	}
}

func TestEndpoint(t *testing.T) {
	for url, want := range map[string]struct {
		host   string
		config registrationv1.WebhookClientConfig
	}{
		"": {"shardfleet-webhook.fleet.svc", registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{
			Namespace: fleetNamespace, Name: DefaultService, Path: new("/clusterquotas/validate"), Port: new(int32(443)),
		}}},
		"https://[::1]:8443/": {"::1", registrationv1.WebhookClientConfig{URL: new("https://[::1]:8443/clusterquotas/validate")}},
	} {
		endpoint, err := Options{Service: DefaultService, URL: url}.endpoint(fleetNamespace)
		if err != nil || endpoint.Host() != want.host {
			t.Fatalf("URL %q: got host %q and error %v, want %q", url, endpoint.Host(), err, want.host)
		}
		if diff := cmp.Diff(want.config, plan(nil).Table.Entries(endpoint, nil).Validating[0].ClientConfig); diff != "" {
			t.Errorf("URL %q (-want +got):\n%s", url, diff)
		}
	}
}
