// Package deliver is the work of a worker's owner: it keeps a ConfigMap on the worker for each
// ConfigPlan that gives it a config, and applies the ClusterTuning.
//
// Watches only nominate. Each write follows an uncached read of the ConfigMap and then of the hub, and
// holds only for the UID and resourceVersion that were read.
package deliver

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/config/internal/loop"
	"github.com/shardfleet/shardfleet/controllers/config/internal/plan"
	"github.com/shardfleet/shardfleet/controllers/internal/remotecluster"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/shard"
)

// maxReported is the bound on a RemoteCluster's status.configs.
const maxReported = 64

// Service delivers to the workers of one replica.
type Service struct {
	Replica *shard.Replica
	// Cache holds every ConfigPlan and RemoteCluster.
	Cache client.Reader
	// Namespace holds the ConfigMaps on each worker.
	Namespace string
	// Changes is to be woken for a RemoteCluster's name when it changes, and for all when a plan does.
	Changes loop.Topic
}

// syncer keeps a worker's ConfigMaps during one session.
type syncer struct {
	*Service
	session    worker.Session
	configMaps *loop.Watch[*corev1.ConfigMap]
}

// Deliver is the [worker.Service] that keeps a worker's ConfigMaps.
func (s *Service) Deliver(ctx context.Context, session worker.Session) {
	wake := notify.New()
	defer s.Changes.Subscribe(session.Name, wake)()
	ours := worker.Collection(session.Connection, "ConfigMaps", &corev1.ConfigMap{}, control.WithoutManagedFields,
		client.InNamespace(s.Namespace), client.MatchingLabels{v1alpha1.OriginLabel: session.Origin})
	c := &syncer{s, session, loop.StartWatch(ctx, ours, control.WithoutManagedFields, wake)}
	defer c.configMaps.Stop()
	s.Replica.WhileOwner(ctx, keyof.Cluster(session.Name), func(owned context.Context) { loop.Repeat(owned, wake, c.pass) })
}

// wanted is the config that a worker should have of each type.
type wanted struct {
	cluster *v1alpha1.RemoteCluster
	choices map[string]*plan.Choice
	// expiry is the time until that may change by itself, or zero.
	expiry time.Duration
}

func (s *Service) wanted(ctx context.Context, session worker.Session) (wanted, error) {
	cluster, err := clusterOf(ctx, s.Cache, session)
	if err != nil {
		return wanted{}, err
	}
	var plans v1alpha1.ConfigPlanList
	if err := s.Cache.List(ctx, &plans, client.UnsafeDisableDeepCopy); err != nil {
		return wanted{}, err
	}
	w, now := wanted{cluster: cluster, choices: map[string]*plan.Choice{}}, s.Replica.HubTime()
	for _, p := range plans.Items {
		if choice := plan.Resolve(p.Spec.Rules, cluster, now); choice != nil {
			w.choices[p.Name] = choice
		}
		w.expiry = control.Sooner(w.expiry, plan.UntilExpiry(p.Spec.Rules, now))
	}
	return w, nil
}

// clusterOf asks for a retry if the RemoteCluster has gone, since the session is about to end.
func clusterOf(ctx context.Context, from client.Reader, session worker.Session) (*v1alpha1.RemoteCluster, error) {
	cluster := &v1alpha1.RemoteCluster{}
	if err := from.Get(ctx, client.ObjectKey{Name: session.Name}, cluster); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if cluster.UID != session.UID {
		return nil, loop.ErrRetry
	}
	return cluster, nil
}

func (s *syncer) pass(ctx context.Context) (time.Duration, error) {
	want, err := s.wanted(ctx, s.session)
	if err != nil {
		return 0, err
	}
	configMaps, err := s.configMaps.Values()
	if errors.Is(err, shard.ErrNotSynced) {
		return 0, nil // The watch will wake the loop.
	} else if err != nil {
		return want.expiry, s.report(ctx, want.cluster, unverified(want, s.explain("list and watch", err)))
	}

	have := map[string]*corev1.ConfigMap{}
	for _, configMap := range configMaps {
		have[configMap.Name] = configMap
	}
	var applied []v1alpha1.AppliedConfig
	var errs []error
	for _, name := range sets.List(sets.KeySet(have).Union(sets.KeySet(want.choices))) {
		configMap := have[name]
		var err error
		if !s.agrees(configMap, want.choices[name]) {
			// Trying again would not help an inherited one. Its plan, or its deletion, wakes the loop.
			if configMap, err = s.repair(ctx, name, configMap); !errors.Is(err, errInherited) {
				errs = append(errs, err)
			}
		}
		if entry := appliedOf(name, configMap, err); entry != (v1alpha1.AppliedConfig{Type: name}) {
			applied = append(applied, entry)
		}
	}
	return want.expiry, errors.Join(append(errs, s.report(ctx, want.cluster, applied))...)
}

// appliedOf hashes what the ConfigMap holds, since its annotation would not follow an edit.
func appliedOf(name string, configMap *corev1.ConfigMap, err error) v1alpha1.AppliedConfig {
	entry := v1alpha1.AppliedConfig{Type: name}
	if configMap != nil {
		entry.Hash = plan.Hash(configMap.Data[v1alpha1.ConfigDataKey])
		if source := configMap.Annotations[v1alpha1.ConfigSourceAnnotation]; len(source) <= maxSourceLength {
			entry.Source = source
		}
	}
	if failure, ok := errors.AsType[*worker.Error](err); ok {
		entry.Error = failure.Message
	}
	return entry
}

// maxSourceLength is that of "namespace/name".
const maxSourceLength = 63 + 1 + 253

// unverified keeps what was last reported, for a worker whose ConfigMaps cannot be read.
func unverified(want wanted, cause *worker.Error) []v1alpha1.AppliedConfig {
	entries := map[string]v1alpha1.AppliedConfig{}
	for name := range want.choices {
		entries[name] = v1alpha1.AppliedConfig{Type: name}
	}
	for _, entry := range want.cluster.Status.Configs {
		if entry.Hash != "" {
			entries[entry.Type] = entry
		}
	}
	var applied []v1alpha1.AppliedConfig
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[name]
		entry.Error = cause.Message
		applied = append(applied, entry)
	}
	return applied
}

func (s *syncer) report(ctx context.Context, cluster *v1alpha1.RemoteCluster, applied []v1alpha1.AppliedConfig) error {
	updated := cluster.DeepCopy()
	updated.Status.Configs = applied[:min(len(applied), maxReported)]
	return client.IgnoreNotFound(remotecluster.PatchStatus(ctx, s.Replica.Client(), cluster, updated))
}
