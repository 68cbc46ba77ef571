// Package register is the work of a CustomConfig's owner: it watches the targets, keeps their
// ConfigPlan and writes their status.
//
// Watches only suggest that a plan or a finalizer should change. The change itself is decided again on
// uncached reads, and written conditionally, so a cache that lags cannot undo a rollout.
package register

import (
	"context"
	"errors"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/config/internal/loop"
	"github.com/shardfleet/shardfleet/controllers/config/internal/plan"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/shard"
)

// Controller runs the CustomConfigs of one replica.
type Controller struct {
	Replica *shard.Replica
	// Cache holds every CustomConfig, ConfigPlan and RemoteCluster.
	Cache client.Reader
	Kinds *Kinds
	// Groups are the API groups that the operator allows.
	Groups []string
	DryRun bool
	// Changes is to be woken when anything in Cache changes.
	Changes loop.Topic
}

// reconciler reconciles one CustomConfig.
type reconciler struct {
	*Controller
	name string
	wake notify.Signal

	// Both watches are nil unless the CustomConfig registers its type. targets is that of watched.
	crd     *loop.Watch[*apiextensionsv1.CustomResourceDefinition]
	targets *loop.Watch[*plan.Target]
	watched kind
	client  client.WithWatch
}

// Run is the [shard.Task] for a CustomConfig.
func (c *Controller) Run(ctx context.Context, key shard.Key, warm func()) {
	// The plan stays in force meanwhile, so a slow list need not hold up the partition's other keys.
	warm()
	r := &reconciler{Controller: c, name: key.Name, wake: notify.New()}
	defer c.Changes.Subscribe(key.Name, r.wake)()
	defer invalidTargets.DeleteLabelValues(key.Name)
	defer r.stopWatches()
	c.Replica.WhileOwner(ctx, key, func(owned context.Context) {
		loop.Repeat(owned, r.wake, func(call context.Context) (time.Duration, error) { return r.pass(call, ctx) })
	})
}

// pass starts the watches that it lacks under lifetime.
func (r *reconciler) pass(ctx, lifetime context.Context) (time.Duration, error) {
	v, err := r.read(ctx, r.Cache)
	if err != nil {
		return 0, client.IgnoreNotFound(err)
	}
	if err := r.readWatches(lifetime, v); errors.Is(err, shard.ErrNotSynced) {
		return 0, nil // The watch will wake the loop.
	} else if err != nil {
		return 0, err
	}
	d := decide(v)

	if changesFinalizer(v, &d) || changesPlan(v, &d) {
		if v, err = r.readAfresh(ctx, v); err != nil {
			return 0, err
		}
		d = decide(v)
		if err := r.commit(ctx, v, &d); err != nil {
			return 0, err
		}
	}
	var expiry time.Duration
	if d.outcome != nil {
		expiry = plan.UntilExpiry(d.outcome.Rules, v.now)
	}
	return expiry, errors.Join(v.readErr, r.report(ctx, v, &d))
}

// read returns a view without its targets. It reads the plan first, so that a write at the plan's
// resourceVersion rests on nothing older than what the last writer saw.
func (r *reconciler) read(ctx context.Context, from client.Reader) (v *view, err error) {
	v = &view{self: &v1alpha1.CustomConfig{}}
	if err := r.Cache.Get(ctx, client.ObjectKey{Name: r.name}, v.self); err != nil {
		return nil, err
	}
	target := v.self.Spec.TargetType
	if v.plan, err = control.Find(ctx, from, client.ObjectKey{Name: target.Name()}, &v1alpha1.ConfigPlan{}); err != nil {
		return nil, err
	}
	var configs v1alpha1.CustomConfigList
	var clusters v1alpha1.RemoteClusterList
	if err := errors.Join(from.List(ctx, &configs), from.List(ctx, &clusters, client.UnsafeDisableDeepCopy)); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(configs.Items, func(c v1alpha1.CustomConfig) bool { return c.UID == v.self.UID })
	if i < 0 {
		return nil, loop.ErrRetry
	}
	v.self, v.clusters, v.now = &configs.Items[i], clusters.Items, r.Replica.HubTime()
	v.holder = holder(configs.Items, target.Name(), v.plan)
	v.dryRun = r.DryRun || v.self.Spec.DryRun
	v.allowed = target.Name() == v1alpha1.ClusterTuningType || slices.Contains(r.Groups, target.Group)
	return v, nil
}

// readWatches completes a view, after starting or stopping watches to suit it.
func (r *reconciler) readWatches(lifetime context.Context, v *view) error {
	if !v.active() {
		r.stopWatches()
		return nil
	}
	if r.crd == nil {
		r.crd = loop.StartWatch(lifetime, r.crdOf(v), withoutSchemas, r.wake)
	}
	crds, err := r.crd.Values()
	if err != nil {
		return err
	}
	if v.kind = kindOf(crds, v.self.Spec.TargetType); v.kind != r.watched {
		r.stopTargets()
		if v.kind.served {
			if r.client, err = r.Kinds.client(v.kind); err != nil {
				return err
			}
			r.targets = loop.StartWatch(lifetime, listwatch.Of(r.client, v.kind.object()), plan.Parse, r.wake)
		}
		r.watched = v.kind
	}
	if r.targets != nil {
		if v.targets, v.readErr = r.targets.Values(); errors.Is(v.readErr, shard.ErrNotSynced) {
			return v.readErr
		}
	}
	return nil
}

// readAfresh repeats a view with no cache. It asks for a retry if the watches no longer suit it.
func (r *reconciler) readAfresh(ctx context.Context, cached *view) (*view, error) {
	v, err := r.read(ctx, r.Replica.Client())
	switch {
	case err != nil:
		return nil, err
	case v.self.UID != cached.self.UID || v.active() != cached.active():
		return nil, loop.ErrRetry
	case !v.active():
		return v, nil
	}
	crds, _, err := r.crdOf(v).List(ctx)
	if err != nil {
		return nil, err
	}
	if v.kind = kindOf(crds, v.self.Spec.TargetType); v.kind != r.watched {
		return nil, loop.ErrRetry
	}
	if v.kind.served {
		objects, _, err := listwatch.Of(r.client, v.kind.object()).List(ctx)
		v.readErr = err
		for _, obj := range objects {
			v.targets = append(v.targets, plan.Parse(obj))
		}
	}
	return v, nil
}

func (r *reconciler) crdOf(v *view) listwatch.Source[*apiextensionsv1.CustomResourceDefinition] {
	return listwatch.Named(r.Kinds.crds, &apiextensionsv1.CustomResourceDefinition{}, client.ObjectKey{Name: v.self.Spec.TargetType.Name()})
}

func (r *reconciler) stopTargets() {
	r.targets.Stop()
	r.targets, r.watched = nil, kind{}
}

func (r *reconciler) stopWatches() {
	r.stopTargets()
	r.crd.Stop()
	r.crd = nil
}
