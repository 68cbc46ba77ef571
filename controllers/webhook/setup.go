// Package webhook is the fleet's webhooks. Every replica serves them all, and one registers them.
//
// Each task has a package that gives its handlers to [Setup] and its hooks to plan: pods, claims, namespaces,
// quotas, demand and jobs. Package route merges hooks into entries, and registrar writes those.
package webhook

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/certificate"
	"github.com/shardfleet/shardfleet/controllers/webhook/claims"
	"github.com/shardfleet/shardfleet/controllers/webhook/demand"
	"github.com/shardfleet/shardfleet/controllers/webhook/jobs"
	"github.com/shardfleet/shardfleet/controllers/webhook/namespaces"
	"github.com/shardfleet/shardfleet/controllers/webhook/pods"
	"github.com/shardfleet/shardfleet/controllers/webhook/quotas"
	"github.com/shardfleet/shardfleet/controllers/webhook/registrar"
	"github.com/shardfleet/shardfleet/controllers/webhook/selection"
	"github.com/shardfleet/shardfleet/shard"
)

// Setup adds the webhooks and their readiness check to mgr. It makes no request.
func Setup(mgr manager.Manager, replica *shard.Replica, opts Options) error {
	namespace := replica.Namespace()
	host, port, listenErr := opts.listenOn()
	endpoint, endpointErr := opts.endpoint(namespace)
	if err := errors.Join(listenErr, endpointErr, opts.validate()); err != nil {
		return fmt.Errorf("invalid options for webhooks: %w", err)
	}
	withJobs := func(all []*quotaspec.Quota) *registrar.Plan {
		p := plan(all)
		jobs.Route(&p.Table, opts.Kinds)
		return p
	}
	registration, err := registrar.New(mgr, replica, registrar.Options{
		Endpoint: endpoint, CertificateLifetime: opts.CertificateLifetime, CertificateSecret: opts.CertificateSecret, Plan: withJobs,
	})
	if err != nil {
		return err
	}
	certificates := certificate.NewHolder(replica.Client(), namespace, replica.HubTime, registration.Wake)
	server := drainingServer{stopping: opts.Stopping, Server: webhook.NewServer(webhook.Options{
		Host: host, Port: port,
		TLSOpts: []func(*tls.Config){func(config *tls.Config) {
			// A certificate is asked for only so that opts.Logs can verify it.
			config.GetCertificate, config.ClientAuth = certificates.Get, tls.RequestClientCert
		}},
	})}

	live := mgr.GetAPIReader()
	cached := selection.NewFinder(mgr.GetCache(), live, namespace)
	demands := demand.NewRecorder(live, mgr.GetClient(), namespace, replica.HubTime)
	uncached := selection.NewLiveFinder(live, namespace)
	pods.Register(server, cached, uncached)
	claims.Register(server, cached, uncached)
	namespaces.Register(server, cached)
	quotas.Register(server, namespace)
	demand.Register(authenticatingServer{server, certificates.Accepts}, cached, live, demands)
	demand.RegisterGuard(server, cached, live)
	jobs.Register(server, opts.Kinds, mgr.GetCache(), live)
	jobs.RegisterWriter(authenticatingServer{server, certificates.Accepts}, mgr.GetCache(), mgr.GetClient())
	registrar.RegisterProbe(server)
	// Not by Register, which would count an hour's stream as an hour's webhook call.
	server.WebhookMux().Handle("/apis/"+v1alpha1.LogsGroup+"/", opts.Logs)

	specs := &specWatch{cache: mgr.GetCache(), changed: registration.Wake}
	listening := once(server.StartedChecker())
	ready := func(req *http.Request) error {
		if _, err := certificates.Get(nil); err != nil {
			return err
		}
		return errors.Join(specs.ready(), listening(req), server.accepting())
	}
	return errors.Join(mgr.Add(server), mgr.Add(certificates), mgr.Add(demands), mgr.Add(specs), mgr.AddReadyzCheck("webhooks", ready))
}

// once stops checking after the first success, which spares each probe a TLS handshake. A server
// that stops listening stops the manager.
func once(check healthz.Checker) healthz.Checker {
	var passed atomic.Bool
	return func(req *http.Request) error {
		if passed.Load() {
			return nil
		}
		if err := check(req); err != nil {
			return err
		}
		passed.Store(true)
		return nil
	}
}
