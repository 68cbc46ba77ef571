package deliver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/config/internal/loop"
	"github.com/shardfleet/shardfleet/controllers/config/internal/plan"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/shard"
)

var errInherited = &worker.Error{Message: "the hub has no such config for this worker, but the ConfigMap is older than this RemoteCluster, " +
	"as after a restore, and is kept; restore the config, or delete the ConfigMap on the worker"}

// agrees reports whether a ConfigMap needs no write. Either may be nil.
func (s *syncer) agrees(configMap *corev1.ConfigMap, want *plan.Choice) bool {
	if want == nil {
		return configMap == nil || configMap.DeletionTimestamp != nil
	}
	return configMap != nil && len(configMap.Data) == 1 && len(configMap.BinaryData) == 0 &&
		configMap.Data[v1alpha1.ConfigDataKey] == want.Config &&
		configMap.Annotations[v1alpha1.ConfigSourceAnnotation] == want.Source &&
		configMap.Annotations[v1alpha1.ConfigHashAnnotation] == want.Hash && !s.inherited(configMap)
}

// inherited reports whether a ConfigMap was last written through another RemoteCluster, as all are
// after a restore of the hub. Its type or its target may be still to come.
func (s *syncer) inherited(configMap *corev1.ConfigMap) bool {
	uid := configMap.Annotations[v1alpha1.WorkerUIDAnnotation]
	return uid != "" && uid != string(s.session.UID)
}

// repair brings one ConfigMap up to date. Whether or not it fails, it returns this hub's ConfigMap as
// last seen, which is nil if there is none.
func (s *syncer) repair(ctx context.Context, name string, cached *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	have, err := control.Find(ctx, s.session.Client, client.ObjectKey{Namespace: s.Namespace, Name: name}, &corev1.ConfigMap{})
	if err != nil {
		return cached, s.explain("get", err)
	}
	foreign := have != nil && have.Labels[v1alpha1.OriginLabel] != s.session.Origin
	if foreign {
		have = nil
	}

	want, err := s.confirm(ctx, name)
	switch {
	case err != nil || s.agrees(have, want):
		return have, err
	case foreign:
		return nil, &worker.Error{Message: fmt.Sprintf(
			"the ConfigMap %s/%s on the worker is not this hub's; delete it, or give this hub a --config-namespace of its own", s.Namespace, name)}
	case have == nil:
		next := s.filled(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name}}, want)
		return s.wrote(ctx, "create", nil, next, s.session.Client.Create(ctx, next))
	case want == nil && s.inherited(have):
		return have, errInherited
	case want == nil, ptr.Deref(have.Immutable, false): // The deletion wakes the loop, which makes an immutable one again.
		return s.wrote(ctx, "delete", have, nil, s.session.Client.Delete(ctx, have, client.Preconditions{UID: &have.UID, ResourceVersion: &have.ResourceVersion}))
	}
	next := s.filled(have.DeepCopy(), want)
	return s.wrote(ctx, "update", have, next, s.session.Client.Update(ctx, next))
}

// filled leaves other labels and annotations as they are.
func (s *syncer) filled(configMap *corev1.ConfigMap, want *plan.Choice) *corev1.ConfigMap {
	metav1.SetMetaDataLabel(&configMap.ObjectMeta, v1alpha1.OriginLabel, s.session.Origin)
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, v1alpha1.WorkerUIDAnnotation, string(s.session.UID))
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, v1alpha1.ConfigSourceAnnotation, want.Source)
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, v1alpha1.ConfigHashAnnotation, want.Hash)
	configMap.Data, configMap.BinaryData = map[string]string{v1alpha1.ConfigDataKey: want.Config}, nil
	return configMap
}

// confirm asks the hub itself which config the worker should have. A missing plan means none only if
// no CustomConfig still holds the finalizer for it: otherwise the plan is about to be written.
func (s *syncer) confirm(ctx context.Context, name string) (*plan.Choice, error) {
	hub := s.Replica.Client()
	// A list, since a proxy's 404 would look like the answer to a get.
	var plans v1alpha1.ConfigPlanList
	if err := hub.List(ctx, &plans, client.MatchingFields{"metadata.name": name}); err != nil {
		return nil, err
	}
	if len(plans.Items) == 0 {
		var configs v1alpha1.CustomConfigList
		if err := hub.List(ctx, &configs); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(configs.Items, func(config v1alpha1.CustomConfig) bool {
			return config.Spec.TargetType.Name() == name && controllerutil.ContainsFinalizer(&config, v1alpha1.ConfigFinalizer)
		}) {
			return nil, loop.ErrRetry
		}
		return nil, nil
	}
	cluster, err := clusterOf(ctx, hub, s.session)
	if err != nil {
		return nil, err
	}
	return plan.Resolve(plans.Items[0].Spec.Rules, cluster, s.Replica.HubTime()), nil
}

// wrote returns after if a write succeeded, and before if not.
func (s *syncer) wrote(ctx context.Context, verb string, before, after *corev1.ConfigMap, err error) (*corev1.ConfigMap, error) {
	switch {
	case err == nil:
		writes.WithLabelValues(verb).Inc()
		log.FromContext(ctx).Info("Wrote a ConfigMap on the worker", "verb", verb, "name", cmp.Or(after, before).Name)
		return after, nil
	case verb == "create" && apierrors.IsNotFound(err):
		return before, &worker.Error{Message: fmt.Sprintf("the worker has no namespace %q for ConfigMaps; create it", s.Namespace)}
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err), errors.Is(err, shard.ErrFenced):
		return before, loop.ErrRetry
	}
	return before, s.explain(verb, err)
}

func (s *syncer) explain(verb string, err error) *worker.Error {
	action := fmt.Sprintf("%s ConfigMaps in %q", verb, s.Namespace)
	if apierrors.IsForbidden(err) {
		return &worker.Error{Message: fmt.Sprintf("cannot %s on the worker: forbidden; the kubeconfig's user needs the Role shardfleet-config there", action)}
	}
	return worker.Explain(action, err)
}
