// Package uninstall stops a fleet for good, and removes whatever would block its hub without it.
//
// It never calls a worker, and keeps every QueuedWorkload. Those record which Jobs have copies, so a
// fleet that is installed later carries on with them instead of running them again.
package uninstall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// settleDelay follows each change, so that API servers have acted on it and requests under way have landed
// before the next. An API server reloads its admission policies once a second.
const settleDelay = 2 * time.Second

type uninstaller struct {
	hub client.Client
	// fleet names the ShardMap and the StatefulSet.
	fleet     client.ObjectKey
	out       io.Writer
	sightings map[string]observation
}

// Run uninstalls the fleet, and tells out what it does. It tries until it succeeds or ctx ends, and
// can be run again after either.
func Run(ctx context.Context, hub client.Client, fleet client.ObjectKey, out io.Writer) error {
	u := &uninstaller{hub: hub, fleet: fleet, out: out}
	if err := u.checkNamespace(ctx); err != nil {
		return err
	}
	var obstacle error
	for {
		changed, err := u.advance(ctx)
		if err == nil && !changed {
			return nil
		}
		if ctx.Err() == nil {
			if err != nil && (obstacle == nil || err.Error() != obstacle.Error()) {
				fmt.Fprintf(out, "Waiting: %v\n", err)
			}
			obstacle = err
		}
		if !notify.Sleep(ctx.Done(), settleDelay) {
			return fmt.Errorf("the uninstall is not complete, and can be run again: %w", errors.Join(context.Cause(ctx), obstacle))
		}
	}
}

// advance takes the first step that has anything to do. So all is done only once every step has been
// seen to have nothing left, and what comes back meanwhile is removed again.
//
// Webhooks, policies and the APIService are removed while the replicas still run, so that no request fails; the fleet
// has no right to create them again. The replicas are stopped before anything that they would restore is removed.
func (u *uninstaller) advance(ctx context.Context) (changed bool, err error) {
	for _, step := range []func(context.Context) (bool, error){
		u.removeChecks, u.removeGating, u.removeLogs, u.stopReplicas, u.removeLeftovers, u.removeMembership,
	} {
		if changed, err := step(ctx); changed || err != nil {
			return changed, err
		}
	}
	return false, nil
}

// checkNamespace keeps a mistyped namespace from dismantling a fleet whose replicas then run on.
func (u *uninstaller) checkNamespace(ctx context.Context) error {
	var found v1alpha1.ShardMapList
	if err := u.hub.List(ctx, &found, client.MatchingFields{"metadata.name": u.fleet.Name}); err != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("looking for the fleet: %w", err)
	}
	here := func(m v1alpha1.ShardMap) bool { return m.Namespace == u.fleet.Namespace }
	if len(found.Items) > 0 && !slices.ContainsFunc(found.Items, here) {
		return fmt.Errorf("the fleet is in namespace %q, not %q", found.Items[0].Namespace, u.fleet.Namespace)
	}
	return nil
}

// remove deletes one object if it exists.
func (u *uninstaller) remove(ctx context.Context, kind string, obj client.Object, name client.ObjectKey) (bool, error) {
	obj.SetNamespace(name.Namespace)
	obj.SetName(name.Name)
	switch err := u.hub.Delete(ctx, obj); {
	case absent(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("deleting %s %q: %w", kind, name.Name, err)
	}
	fmt.Fprintf(u.out, "Deleted %s %q\n", kind, name.Name)
	return true, nil
}
