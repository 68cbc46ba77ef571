package library

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/coordinator"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/lease"
	"github.com/shardfleet/shardfleet/shard"
)

// stamper labels each ConfigMap with the replica that last reconciled it. It runs in the test's
// process, so that the test can keep its client and its contexts.
type stamper struct {
	*shard.Replica
	cache *shard.NamespaceCache[*corev1.ConfigMap]
	stop  func()
}

func startStamper(t *testing.T, env *fleettest.Env, identity string) *stamper {
	mgr, err := manager.New(env.Hub.Config, manager.Options{
		Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	fleettest.Must(t, err)
	member, err := lease.New(env.Hub.Config, lease.Options{Fleet: "stamper", Namespace: "default", Identity: identity})
	fleettest.Must(t, err)
	s := &stamper{}
	s.Replica, err = shard.New(mgr, member, shard.Options{})
	fleettest.Must(t, err)
	s.cache, err = shard.NewNamespaceCache(s.Replica, &corev1.ConfigMap{}, shard.NamespaceCacheOptions[*corev1.ConfigMap]{
		Select: func(_ context.Context, namespace client.Object) (bool, error) {
			return namespace.GetLabels()["stamp"] != "", nil
		},
	})
	fleettest.Must(t, errors.Join(err, coordinator.Setup(mgr, member)))
	fleettest.Must(t, builder.ControllerManagedBy(mgr).Named("stamper").
		WatchesRawSource(s.cache.Source(&handler.TypedEnqueueRequestForObject[*corev1.ConfigMap]{})).
		Complete(s.Reconciler(shard.ByNamespace, s)))

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- s.Run(ctx) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("%s ended with %v", identity, err)
		}
	})
	t.Cleanup(s.stop)
	fleettest.Eventually(t, identity+" to be ready", func(context.Context) error { return s.Ready(nil) })
	return s
}

func (s *stamper) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	obj := &corev1.ConfigMap{}
	if err := s.cache.Get(ctx, req.NamespacedName, obj); err != nil || obj.Labels["by"] == s.Name() {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	metav1.SetMetaDataLabel(&obj.ObjectMeta, "by", s.Name())
	return reconcile.Result{}, s.Client().Update(ctx, obj)
}

func TestAThirdPartysController(t *testing.T) {
	t.Parallel()
	env := fleettest.Start(t, fleet.Options{})
	hub := env.Hub.Client
	kept := map[string]context.Context{}
	first := startStamper(t, env, "first")
	for i := range 20 {
		name := fmt.Sprint("tenant-", i)
		fleettest.Must(t, hub.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"stamp": "yes"}}}))
		fleettest.Must(t, hub.Create(t.Context(), configMap(name, "letter")))
		ctx, release, err := first.Acquire(t.Context(), shard.NamespaceKey(name))
		fleettest.Must(t, err)
		defer release()
		kept[name] = ctx
	}
	awaitStamps := func(replicas ...*stamper) {
		t.Helper()
		fleettest.Eventually(t, "each ConfigMap to bear its owner's name", func(ctx context.Context) error {
			owned := 0
			for _, s := range replicas {
				var letters corev1.ConfigMapList
				if err := s.cache.List(ctx, &letters, client.MatchingLabels{"by": s.Name()}); err != nil || len(letters.Items) == 0 {
					return fmt.Errorf("%s has stamped %d (%w)", s.Name(), len(letters.Items), err)
				}
				owned += len(letters.Items)
			}
			if owned != len(kept) {
				return fmt.Errorf("%d are stamped", owned)
			}
			return nil
		})
	}
	awaitStamps(first)

	t.Log("a gain replays a key's objects, although none has changed")
	second := startStamper(t, env, "second")
	awaitStamps(first, second)

	t.Log("a client and a context kept from before the move")
	for name, ctx := range kept {
		moved := second.Owns(shard.NamespaceKey(name))
		if errors.Is(context.Cause(ctx), shard.ErrNotOwned) != moved {
			t.Errorf("%s (moved: %t): its context ended with %v", name, moved, context.Cause(ctx))
		}
		probe := configMap(name, "probe")
		errWrite := first.Client().Create(context.WithoutCancel(ctx), probe)
		errStored := hub.Delete(t.Context(), probe)
		if errors.Is(errWrite, shard.ErrFenced) != moved || apierrors.IsNotFound(errStored) != moved {
			t.Errorf("%s (moved: %t): the write gave %v, and deleting its result %v", name, moved, errWrite, errStored)
		}
		errRead := first.cache.Get(t.Context(), client.ObjectKey{Namespace: name, Name: "missing"}, &corev1.ConfigMap{})
		if errors.Is(errRead, shard.ErrNotOwned) != moved || apierrors.IsNotFound(errRead) == moved {
			t.Errorf("%s (moved: %t): a read from the cache gave %v", name, moved, errRead)
		}
	}

	t.Log("a deleted ShardMap or Lease heals")
	shardMap := &v1alpha1.ShardMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "stamper"}}
	fleettest.Must(t, hub.Delete(t.Context(), shardMap))
	fleettest.Must(t, env.Hub.Clientset.CoordinationV1().Leases("default").Delete(t.Context(), "second", metav1.DeleteOptions{}))
	fleettest.Eventually(t, "a new map with both replicas", func(ctx context.Context) error {
		err := hub.Get(ctx, client.ObjectKeyFromObject(shardMap), shardMap)
		if s := shardMap.Spec.Shards; err == nil && (len(s) != 2 || s[0].Owned == "" || s[1].Owned == "") {
			return fmt.Errorf("it has %+v", s)
		}
		return err
	})
	awaitStamps(first, second)

	first.stop()
	awaitStamps(second)
}

func configMap(namespace, name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}
