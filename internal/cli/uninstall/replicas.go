package uninstall

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/sharding/leasemeta"
)

// podLabel holds the fleet's name on its pods.
const podLabel = "app.kubernetes.io/name"

// observation is when a Lease was first seen at a resourceVersion.
type observation struct {
	resourceVersion string
	time            time.Time
}

// stopReplicas fails while a replica may still write. It deletes the StatefulSet, since an autoscaler
// could undo scaling it down.
func (u *uninstaller) stopReplicas(ctx context.Context) (bool, error) {
	if removed, err := u.remove(ctx, "StatefulSet", &appsv1.StatefulSet{}, u.fleet); removed || err != nil {
		return removed, err
	}
	holders, err := u.leaseHolders(ctx)
	if err != nil {
		return false, err
	}
	// A replica that is starting has a pod and no Lease.
	pods, err := u.livePods(ctx)
	if err != nil {
		return false, err
	}
	if live := slices.Compact(slices.Sorted(slices.Values(append(holders, pods...)))); len(live) > 0 {
		return false, fmt.Errorf("replicas have yet to stop: %s; stop by hand any that the StatefulSet did not start", strings.Join(live, ", "))
	}
	return false, nil
}

func (u *uninstaller) ownLeases() []client.ListOption {
	return []client.ListOption{client.InNamespace(u.fleet.Namespace), client.MatchingLabels{leasemeta.FleetLabel: u.fleet.Name}}
}

// leaseHolders counts a holder as live until it has seen the Lease go unchanged for its duration, as replicas do.
func (u *uninstaller) leaseHolders(ctx context.Context) ([]string, error) {
	before := u.sightings
	u.sightings = map[string]observation{}
	var leases coordinationv1.LeaseList
	if err := u.hub.List(ctx, &leases, u.ownLeases()...); err != nil {
		return nil, fmt.Errorf("listing the replicas' Leases: %w", err)
	}
	var holders []string
	for _, lease := range leases.Items {
		seen := before[lease.Name]
		if seen.resourceVersion != lease.ResourceVersion {
			seen = observation{lease.ResourceVersion, time.Now()}
		}
		u.sightings[lease.Name] = seen
		duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
		if leasemeta.Holder(&lease) != "" && time.Since(seen.time) < duration {
			holders = append(holders, lease.Name)
		}
	}
	return holders, nil
}

// livePods leaves out a pod that is past its grace period, as one on a lost node never goes.
func (u *uninstaller) livePods(ctx context.Context) ([]string, error) {
	var pods corev1.PodList
	if err := u.hub.List(ctx, &pods, client.InNamespace(u.fleet.Namespace), client.MatchingLabels{podLabel: u.fleet.Name}); err != nil {
		return nil, fmt.Errorf("listing the replicas' pods: %w", err)
	}
	var live []string
	for _, pod := range pods.Items {
		ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if overdue := pod.DeletionTimestamp != nil && time.Now().After(pod.DeletionTimestamp.Time); !ended && !overdue {
			live = append(live, pod.Name)
		}
	}
	return live, nil
}

// removeMembership comes last, as the ShardMap is how a resumed uninstall finds the fleet's namespace.
func (u *uninstaller) removeMembership(ctx context.Context) (bool, error) {
	if changed, err := sweep(ctx, u, "Deleted Leases", &coordinationv1.Lease{}, u.ownLeases(), deleteUnchanged); err != nil {
		return changed, err
	}
	// Nothing acts on either kind, so settleDelay is not needed.
	_, err := u.remove(ctx, "ShardMap", &v1alpha1.ShardMap{}, u.fleet)
	return false, err
}
