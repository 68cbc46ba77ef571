package cluster

import (
	"context"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/internal/kubeconfig"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
)

func (c *controller) connectionOptions() worker.Options {
	return worker.Options{UserAgent: c.userAgent, QPS: c.opts.QPS, Burst: c.opts.Burst, Fence: c.replica.Fence, Kinds: c.opts.Kinds}
}

// open returns a connection that follows the tokens that the session adopts.
func (s *session) open(ctx context.Context) (*worker.Connection, error) {
	config, opts := s.kubeConfig(), s.connectionOptions()
	if opts.Plugin = &s.plugin; config.Token != "" {
		opts.Token = func() string { return s.kubeConfig().Token }
	}
	return worker.Open(ctx, config.REST, opts)
}

func (s *session) kubeConfig() *kubeconfig.Config {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.config
}

// adopt takes a later version of the kubeconfig, and reports false if that needs a new session. A
// renewed token does not, so a renewal ends no watch and lists nothing again.
func (s *session) adopt(ctx context.Context, secretVersion string, next *kubeconfig.Config) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	renewed := targetOf(s.cluster).source.RenewToken && s.reported.reason == v1alpha1.ReasonConnected && sameButForToken(s.config, next)
	if !renewed && next.Digest != s.config.Digest {
		return false
	}
	s.config, s.secretVersion = next, secretVersion
	if s.reported != (outcome{}) {
		s.publish(ctx, observation{targetOf(s.cluster), s.secretVersion, s.reported})
	}
	return true
}

// sameButForToken reports whether two kubeconfigs reach one server as one service account.
func sameButForToken(a, b *kubeconfig.Config) bool {
	before, errBefore := worker.ReadClaims(a.Token)
	after, errAfter := worker.ReadClaims(b.Token)
	return errBefore == nil && errAfter == nil && before.AccountUID == after.AccountUID && a.DigestWithoutToken == b.DigestWithoutToken
}

// report publishes the outcome of an attempt to connect.
func (s *session) report(ctx context.Context, result outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reported = result
	s.publish(ctx, observation{targetOf(s.cluster), s.secretVersion, result})
}
