package intake

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/shard"
)

// localQueueReconciler writes the status of LocalQueues.
type localQueueReconciler struct {
	*caches
	// resting holds the LocalQueues that were written within countsRest. Each write is itself a
	// change, which would bring on the next at once.
	resting *cache.Expiring
}

func (r localQueueReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	local, err := control.Find(ctx, r.shared, req.NamespacedName, &v1alpha1.LocalQueue{})
	if local == nil {
		return reconcile.Result{}, err
	}
	cluster, err := control.Find(ctx, r.shared, client.ObjectKey{Name: local.Spec.ClusterQueue}, &v1alpha1.ClusterQueue{})
	if err != nil {
		return reconcile.Result{}, err
	}
	workloads, _, err := r.workloads.Snapshot(ctx, shard.NamespaceKey(req.Namespace))
	if err != nil {
		return reconcile.Result{}, err
	}
	status := localStatus(local, cluster, workloads, r.replica.HubTime())
	if equality.Semantic.DeepEqual(status, local.Status) {
		return reconcile.Result{}, nil
	}
	if _, ok := r.resting.Get(local.UID); ok && equality.Semantic.DeepEqual(status.Conditions, local.Status.Conditions) {
		return reconcile.Result{RequeueAfter: statusDelay / 2}, nil
	}
	r.resting.Set(local.UID, nil, countsRest)
	local.Status = status
	return result(0, r.replica.Client().Status().Update(ctx, local, asOwner))
}

// localStatus sums up local's share of a namespace's Workloads. cluster is nil if there is none.
func localStatus(local *v1alpha1.LocalQueue, cluster *v1alpha1.ClusterQueue, workloads []*v1alpha1.QueuedWorkload, now time.Time) v1alpha1.LocalQueueStatus {
	status := v1alpha1.LocalQueueStatus{Conditions: slices.Clone(local.Status.Conditions)}
	active := activeCondition(local, cluster)
	active.Type, active.ObservedGeneration, active.LastTransitionTime = v1alpha1.QueueActive, local.Generation, metav1.NewTime(now)
	meta.SetStatusCondition(&status.Conditions, active)

	reserved, used := usage{}, usage{}
	for _, w := range workloads {
		if w.Spec.LocalQueue != local.Name {
			continue
		}
		if w.Pending() {
			status.PendingWorkloads++
		}
		// What runs in the ClusterQueue of an earlier LocalQueue of this name is not this one's.
		if w.Reserving() && w.Spec.ClusterQueue == local.Spec.ClusterQueue {
			status.ReservingWorkloads++
			reserved.add(w.Status.Assignment)
			if w.Admitted() {
				status.AdmittedWorkloads++
				used.add(w.Status.Assignment)
			}
		}
	}
	flavors := cmp.Or(cluster, &v1alpha1.ClusterQueue{}).Spec.Flavors
	status.FlavorsReservation, status.FlavorsUsage = reserved.list(flavors), used.list(flavors)
	return status
}

func activeCondition(local *v1alpha1.LocalQueue, cluster *v1alpha1.ClusterQueue) metav1.Condition {
	inactive := func(reason, format string, args ...any) metav1.Condition {
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: reason, Message: fmt.Sprintf(format, args...)}
	}
	if local.Spec.StopPolicy.Holds() {
		return inactive(v1alpha1.ReasonStopped, "the stop policy is %s", local.Spec.StopPolicy)
	}
	if cluster == nil {
		return inactive(v1alpha1.ReasonClusterQueueDoesNotExist, "ClusterQueue %q does not exist", local.Spec.ClusterQueue)
	}
	switch c := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.QueueActive); {
	case c == nil:
		return inactive(v1alpha1.ReasonClusterQueueIsInactive, "ClusterQueue %q is not active yet", cluster.Name)
	case c.Status != metav1.ConditionTrue:
		return inactive(v1alpha1.ReasonClusterQueueIsInactive, "ClusterQueue %q is not active: %s", cluster.Name, c.Reason)
	}
	return metav1.Condition{Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonReady, Message: fmt.Sprintf("Jobs wait in ClusterQueue %q", cluster.Name)}
}

// usage is amounts by flavor.
type usage map[string]resources.List

func (u usage) add(a *v1alpha1.Assignment) {
	for _, set := range a.PodSets {
		if set.Flavor == "" {
			continue
		}
		if u[set.Flavor] == nil {
			u[set.Flavor] = resources.List{}
		}
		resources.Add(u[set.Flavor], set.Usage)
	}
}

// list gives the queue's flavors in order, zeros included, and then any that it has since dropped.
func (u usage) list(flavors []v1alpha1.Flavor) []v1alpha1.FlavorUsage {
	var list []v1alpha1.FlavorUsage
	dropped := maps.Clone(u)
	for _, flavor := range flavors {
		amounts := filled(resources.Only(u[flavor.Name], flavor.Quota), u[flavor.Name])
		list = append(list, v1alpha1.FlavorUsage{Name: flavor.Name, Resources: amounts})
		delete(dropped, flavor.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(dropped)) {
		list = append(list, v1alpha1.FlavorUsage{Name: name, Resources: dropped[name]})
	}
	return list
}
