package dependency

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimemanager "sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/internal/syncmap"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/shard"
)

// The right to get Secrets is the chart's to grant, by exportSecrets.
//
// +kubebuilder:rbac:groups="",resources=configmaps;serviceaccounts,verbs=get
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch

// Options are those of package dispatch that concern this one.
type Options struct {
	CreateNamespaces, CheckSecrets bool
	// Reserved is the fleet's own namespaces, into which nothing follows a Job.
	Reserved []string
	// Interval is how often a worker is searched for unused dependencies. Zero leaves it to each new connection.
	Interval time.Duration
}

// Controller makes a [Provider] for each worker, and collects there.
type Controller struct {
	opts Options
	// hub is not cached. shared holds the metadata of every Namespace.
	hub, shared  client.Reader
	workloads    *workloadcache.Cache
	services     *selectors
	defaultPulls *cache.Expiring              // by namespace
	ledgers      syncmap.Map[string, *ledger] // by RemoteCluster
}

// Setup subscribes a Controller to the workers. It makes no request.
func Setup(mgr runtimemanager.Manager, replica *shard.Replica, workers worker.Connections, workloads *workloadcache.Cache, opts Options) (*Controller, error) {
	c := &Controller{opts: opts, hub: replica.Client(), shared: mgr.GetCache(), workloads: workloads, services: newSelectors(), defaultPulls: cache.NewExpiring()}
	workers.Subscribe(func(ctx context.Context, session worker.Session) {
		c.services.wanted.Raise()
		c.ledgers.Store(session.Name, newLedger())
		defer c.ledgers.Delete(session.Name)

		collection := &collector{Provider: c.On(&session)}
		replica.WhileOwner(ctx, keyof.Cluster(session.Name), collection.run)
	})
	return c, mgr.Add(runtimemanager.RunnableFunc(func(ctx context.Context) error {
		c.services.run(ctx, replica.Client())
		return nil
	}))
}

// On returns the Provider for a session's worker.
func (c *Controller) On(session *worker.Session) Provider {
	l := c.ledgers.Get(session.Name)
	if l == nil {
		l = newLedger() // Collection has yet to begin, and its first sweep will find what is made meanwhile.
	}
	return Provider{Controller: c, session: session, ledger: l}
}

// Swept asks for the last sweep of a worker that has no Job and will get none, and reports whether that is done.
// It does not wait.
func (c *Controller) Swept(worker string) bool {
	l := c.ledgers.Get(worker)
	if l == nil {
		return false
	}
	l.leaving.Raise()
	return l.swept.Load()
}
