package virtualnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/remotecluster"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/shard"
)

// publisher keeps the hub's Node and its placeholder, status.virtualNode and the NodePublished condition.
type publisher struct {
	replica   *shard.Replica
	shared    client.Reader
	workloads *workloadcache.Cache
	trigger   remotecluster.Trigger
}

// outcome is the reason and message of a NodePublished condition, and the Node's state if it was seen.
type outcome struct {
	reason, message string
	node            *v1alpha1.VirtualNodeStatus
}

// Reconcile reads the Node from the hub itself: it runs only when something has changed, and must
// also find a Node that nothing watches any more.
func (p *publisher) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	// A RemoteCluster that is gone stays empty, and so wants no Node.
	cluster := &v1alpha1.RemoteCluster{}
	if err := p.shared.Get(ctx, req.NamespacedName, cluster); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	// A drain cordons and then evicts, so reading the pod first never shows its eviction without its cordon.
	var pod *corev1.Pod
	var podErr error
	if wantsNode(cluster) {
		pod, podErr = p.placeholder(ctx, req.Name)
	}
	result, err := p.sync(ctx, req.Name, cluster)
	// A drain goes on even if the Node could not be written.
	if result.node != nil && podErr == nil {
		podErr = p.syncPlaceholder(ctx, cluster, pod, result.node)
	}
	refused := "the Node"
	if result.node != nil && err == nil {
		refused, err = "the Node's placeholder pod, without which kubectl drain moves no Job", podErr
	}
	var retry reconcile.Result
	if result.node != nil && result.node.Draining {
		retry.RequeueAfter = drainPoll
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err):
		return reconcile.Result{RequeueAfter: raceRetry}, nil
	case wantsNode(cluster) && (apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)):
		result.reason, result.message = v1alpha1.ReasonNodeRejected, fmt.Sprintf("the hub refuses %s: %.1000s", refused, err)
		retry.RequeueAfter, err = cmp.Or(retry.RequeueAfter, rejectedRetry), nil
	}
	// A cordon is passed on even if the Node could not be written.
	updated := cluster.DeepCopy()
	if result.node != nil {
		updated.Status.VirtualNode = result.node
	}
	if err == nil {
		report(updated, result, p.replica.HubTime())
	}
	statusErr := remotecluster.PatchStatus(ctx, p.replica.Client(), cluster, updated)
	if err := errors.Join(err, remotecluster.IgnoreStale(statusErr)); err != nil {
		return reconcile.Result{}, err
	}
	return retry, nil
}

func (p *publisher) sync(ctx context.Context, name string, cluster *v1alpha1.RemoteCluster) (outcome, error) {
	node := &corev1.Node{}
	err := p.replica.Client().Get(ctx, client.ObjectKey{Name: nodeName(name)}, node)
	if client.IgnoreNotFound(err) != nil {
		return outcome{}, err
	}
	exists := err == nil
	if owner := ownerOf(node); owner != nil && (!wantsNode(cluster) || owner.UID != cluster.UID) {
		if err := p.remove(ctx, node); err != nil {
			return outcome{}, err
		}
		exists = false
	}

	switch {
	case !wantsNode(cluster):
		return outcome{}, nil
	case exists && ownerOf(node) == nil:
		return outcome{
			reason:  v1alpha1.ReasonNameTaken,
			message: fmt.Sprintf("the hub has a Node %q that is not the fleet's; delete it, or join the worker under another name", node.Name),
		}, nil
	case exists:
		return p.publish(ctx, cluster, node, p.update)
	case cluster.Status.VirtualNode != nil && readiness(cluster).Status != corev1.ConditionTrue:
		// A cloud controller deletes a Node that is not Ready and has no machine, as often as it is made.
		return outcome{reason: v1alpha1.ReasonNodeDeleted, message: "the Node was deleted, and will be made again when the worker is Active"}, nil
	default:
		return p.publish(ctx, cluster, blankNode(cluster), p.create)
	}
}

func (p *publisher) publish(ctx context.Context, cluster *v1alpha1.RemoteCluster, node *corev1.Node, write func(ctx context.Context, before, after *corev1.Node) error) (outcome, error) {
	result := outcome{reason: v1alpha1.ReasonPublished, message: fmt.Sprintf("the Node %q shows the worker", node.Name)}
	excluded, err := exclusion(cluster.Spec.VirtualNode)
	if err != nil {
		result.reason = v1alpha1.ReasonInvalidRegexp
		result.message = fmt.Sprintf("the Node has none of the worker's labels until spec.virtualNode.excludedLabelsRegexp is corrected: %v", err)
	}
	err = write(ctx, node, render(node, cluster, excluded, p.replica.HubTime()))
	if err == nil || node.UID != "" {
		result.node = &v1alpha1.VirtualNodeStatus{Name: node.Name, Cordoned: node.Spec.Unschedulable}
	}
	return result, err
}

func (p *publisher) create(ctx context.Context, _, node *corev1.Node) error {
	if err := p.replica.Client().Create(ctx, node); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Made the virtual node", "node", node.Name)
	return nil
}

// update patches only the version that was read, so it never lands on a real Node of the same name.
// Status goes first: Ready must follow the connection even if the hub refuses a label.
func (p *publisher) update(ctx context.Context, before, after *corev1.Node) error {
	hub, current := p.replica.Client(), before.DeepCopy()
	if !equality.Semantic.DeepEqual(before.Status, after.Status) {
		current.Status = after.Status
		if err := hub.Status().Patch(ctx, current, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
	}
	patched := current.DeepCopy()
	patched.Labels, patched.Annotations, patched.Spec.Taints = after.Labels, after.Annotations, after.Spec.Taints
	if equality.Semantic.DeepEqual(current, patched) {
		return nil
	}
	return hub.Patch(ctx, patched, client.MergeFromWithOptions(current, client.MergeFromWithOptimisticLock{}))
}

// remove leaves the Node's Lease to the garbage collector, as a kubelet's is.
func (p *publisher) remove(ctx context.Context, node *corev1.Node) error {
	if node.DeletionTimestamp != nil {
		return nil
	}
	pod, err := p.placeholder(ctx, ownerOf(node).Name)
	if pod != nil {
		err = p.deletePlaceholder(ctx, pod)
	}
	if err != nil {
		return err
	}
	if err := p.replica.Client().Delete(ctx, node, client.Preconditions{UID: &node.UID, ResourceVersion: &node.ResourceVersion}); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Deleted the virtual node", "node", node.Name)
	return nil
}

// report puts an outcome in cluster's status.
func report(cluster *v1alpha1.RemoteCluster, result outcome, now time.Time) {
	status := &cluster.Status
	if !wantsNode(cluster) || result.reason == v1alpha1.ReasonNameTaken {
		status.VirtualNode = nil
	}
	if !wantsNode(cluster) {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.RemoteClusterNodePublished)
		return
	}
	published := metav1.Condition{
		Type: v1alpha1.RemoteClusterNodePublished, Status: metav1.ConditionFalse, Reason: result.reason, Message: result.message,
		ObservedGeneration: cluster.Generation, LastTransitionTime: metav1.NewTime(now),
	}
	if result.reason == v1alpha1.ReasonPublished {
		published.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&status.Conditions, published)
}
