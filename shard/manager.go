package shard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/shardfleet/shardfleet/coordinator"
	"github.com/shardfleet/shardfleet/lease"
)

// NewManager takes the place of controller-runtime's, and makes the process one replica of a fleet.
// Controllers that are built on it run on every replica, each for its own namespaces.
//
// The fleet is named by options.LeaderElectionID, and lives in LeaderElectionNamespace or else in the
// pod's. The replica is named by $POD_NAME or else by the host. [Manifests] returns what the cluster needs.
func NewManager(config *rest.Config, options manager.Options, more ...ManagerOption) (manager.Manager, error) {
	if config == nil {
		return nil, errors.New("shard.NewManager needs a config")
	}
	settings, err := newManagerSettings(options, more)
	if err != nil {
		return nil, err
	}
	member, err := lease.New(config, settings.lease)
	if err != nil {
		return nil, err
	}

	m := &shardedManager{elected: make(chan struct{})}
	fenced := rest.CopyConfig(config)
	fenced.Wrap(func(next http.RoundTripper) http.RoundTripper { return managerFence{m, next} })
	inner, base := options, options.BaseContext
	if base == nil {
		base = context.Background
	}
	inner.LeaderElection = false
	inner.BaseContext = func() context.Context { return withRole(base(), roleUnelected) }
	inner.NewCache = func(config *rest.Config, opts cache.Options) (_ cache.Cache, err error) {
		m.cache, err = newManagerCache(config, opts, settings.shared)
		return m.cache, err
	}
	if m.Manager, err = manager.New(fenced, inner); err != nil {
		return nil, err
	}

	// The operator's selectors must not hide a namespace from the replica.
	namespaces, err := cache.New(config, cache.Options{
		Scheme: m.GetScheme(), Mapper: m.GetRESTMapper(), DefaultTransform: cache.TransformStripManagedFields(),
	})
	if err != nil {
		return nil, err
	}
	if m.replica, err = New(replicaHost{m.Manager, config, namespaces}, member, settings.shard); err != nil {
		return nil, err
	}
	m.leader = &leader{replica: m.replica, key: Key{Kind: "leader", Name: settings.lease.Fleet}}
	m.replica.followers = append(m.replica.followers, m.leader)
	if options.LeaderElectionID != "" {
		m.replica.awaitTurn = func(ctx context.Context) bool { return m.awaitFormerLeader(ctx, settings.election) }
	}
	if m.forwarder, err = newForwarder(m.replica, config); err != nil {
		return nil, err
	}
	closeElected := sync.OnceFunc(func() { close(m.elected) })
	err = errors.Join(
		m.cache.attach(m.replica),
		m.Manager.Add(namespaces),
		m.Add(manager.RunnableFunc(func(context.Context) error { closeElected(); return nil })),
		coordinator.Setup(m.Manager, member),
		m.AddReadyzCheck("shard", m.ready),
	)
	if err != nil {
		return nil, fmt.Errorf("setting up the replica: %w", err)
	}
	return m, nil
}

type shardedManager struct {
	manager.Manager
	replica   *Replica
	cache     *managerCache
	leader    *leader
	forwarder *forwarder
	elected   chan struct{}
	started   atomic.Bool
	// standingBy is true while an unsharded version of the operator leads.
	standingBy atomic.Bool
}

// Start runs the replica until ctx ends and its partitions have been handed over.
func (m *shardedManager) Start(ctx context.Context) error {
	if m.started.Swap(true) {
		return errors.New("manager already started")
	}
	return m.replica.Run(ctx)
}

// Elected is closed the first time that this replica runs what asks for leader election.
func (m *shardedManager) Elected() <-chan struct{} { return m.elected }

// Add shards a controller, and gives any other runnable that asks for leader election to one replica.
func (m *shardedManager) Add(runnable manager.Runnable) error {
	switch runnable.(type) {
	case webhook.Server, interface{ GetCache() cache.Cache }:
		return m.Manager.Add(runnable) // A manager elects neither.
	}
	electable, ok := runnable.(manager.LeaderElectionRunnable)
	elected := !ok || electable.NeedLeaderElection()
	fields, isController := controllerFields(runnable)
	switch {
	case isController && elected:
		if err := m.shardController(runnable, fields); err != nil {
			return err
		}
		return m.Manager.Add(inRole(roleSharded, runnable))
	case isController:
		return m.Manager.Add(inRole(roleUnsharded, runnable))
	case elected:
		return m.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
			return m.leader.lead(ctx, inRole(roleUnsharded, runnable))
		}))
	}
	return m.Manager.Add(runnable)
}

// ready passes for a replica that stands by, or the rollout that ends the former leader would never go on.
func (m *shardedManager) ready(req *http.Request) error {
	if m.standingBy.Load() {
		return nil
	}
	return m.replica.Ready(req)
}

// replicaHost is the manager as the Replica needs it: with no fence, and a cache that filters nothing.
type replicaHost struct {
	manager.Manager
	config *rest.Config
	cache  cache.Cache
}

func (h replicaHost) GetConfig() *rest.Config { return h.config }
func (h replicaHost) GetCache() cache.Cache   { return h.cache }

// ownerKey gives a cluster-scoped name the key of the namespace of that name, so that a Namespace is
// reconciled where its contents are cached. A request does not say its kind.
func ownerKey(name client.ObjectKey) Key {
	if name.Namespace == "" {
		return NamespaceKey(name.Name)
	}
	return NamespaceKey(name.Namespace)
}

// role says what kind of runnable a context comes from. It is zero if that is not known.
type role int

const (
	// roleUnelected runs on every replica.
	roleUnelected role = iota + 1
	// roleSharded is a controller that handles the events and requests of its replica's keys.
	roleSharded
	// roleUnsharded expects the events of the whole cluster.
	roleUnsharded
)

type roleKey struct{}

func withRole(ctx context.Context, r role) context.Context {
	return context.WithValue(ctx, roleKey{}, r)
}

func roleFrom(ctx context.Context) role {
	r, _ := ctx.Value(roleKey{}).(role)
	return r
}

func inRole(r role, runnable manager.Runnable) manager.Runnable {
	return manager.RunnableFunc(func(ctx context.Context) error { return runnable.Start(withRole(ctx, r)) })
}
