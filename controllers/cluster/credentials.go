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

// open returns a connection that follows the tokens that the connector adopts.
func (c *connector) open(ctx context.Context) (*worker.Connection, error) {
	config, opts := c.kubeConfig(), c.connectionOptions()
	if opts.Plugin = &c.plugin; config.Token != "" {
		opts.Token = func() string { return c.kubeConfig().Token }
	}
	return worker.Open(ctx, config.REST, opts)
}

func (c *connector) kubeConfig() *kubeconfig.Config {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.config
}

// adopt takes a later version of the kubeconfig, and reports false if that needs a new connector. A
// renewed token does not, so a renewal ends no watch and lists nothing again.
func (c *connector) adopt(ctx context.Context, secretVersion string, next *kubeconfig.Config) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	renewed := targetOf(c.cluster).source.RenewToken && c.reported.reason == v1alpha1.ReasonConnected && sameButForToken(c.config, next)
	if !renewed && next.Digest != c.config.Digest {
		return false
	}
	c.config, c.secretVersion = next, secretVersion
	if c.reported != (outcome{}) {
		c.publish(ctx, observation{targetOf(c.cluster), c.secretVersion, c.reported})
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
func (c *connector) report(ctx context.Context, result outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reported = result
	c.publish(ctx, observation{targetOf(c.cluster), c.secretVersion, result})
}
