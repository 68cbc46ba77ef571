package virtualnode

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationv1ac "k8s.io/client-go/applyconfigurations/coordination/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// heartbeat renews virtual nodes' Leases. Each has a goroutine of its own, so that no queue can make
// it late, and is renewed whether or not the worker answers, so that Ready can say why it does not.
type heartbeat struct {
	replica  *shard.Replica
	interval time.Duration
	// nodeChanged is given the name of a RemoteCluster whenever its Node or its placeholder changes.
	nodeChanged func(cluster string)
}

// run watches the hub's Node of one worker, and renews its Lease while it is the fleet's.
func (h *heartbeat) run(ctx context.Context, key shard.Key, warm func()) {
	warm()
	failures := renewalFailures.WithLabelValues(key.Name)
	defer renewalFailures.DeleteLabelValues(key.Name)

	var current atomic.Pointer[types.UID] // nil unless the Node is the fleet's
	appeared := notify.New()
	defer control.Go(ctx, func(ctx context.Context) {
		source := listwatch.Named(h.replica.Client(), &corev1.Node{}, client.ObjectKey{Name: nodeName(key.Name)})
		listwatch.RunOne(ctx, source, func(node *corev1.Node) {
			if node == nil || ownerOf(node) == nil {
				current.Store(nil)
			} else if before := current.Swap(new(node.UID)); before == nil || *before != node.UID {
				appeared.Raise()
			}
			h.nodeChanged(key.Name)
		})
	})()

	defer control.Go(ctx, func(ctx context.Context) {
		source := listwatch.Named(h.replica.Client(), &corev1.Pod{}, placeholderName(h.replica, key.Name))
		listwatch.RunOne(ctx, source, func(*corev1.Pod) { h.nodeChanged(key.Name) })
	})()

	h.replica.WhileOwner(ctx, key, func(ctx context.Context) {
		appeared.Raise() // A new owner renews at once.
		var due <-chan time.Time
		for appeared.WaitOr(ctx.Done(), due) {
			node := current.Load()
			if node == nil {
				continue
			}
			switch err := h.renew(ctx, nodeName(key.Name), *node); {
			case err == nil:
				due = time.After(h.interval)
			case ctx.Err() != nil, errors.Is(err, shard.ErrFenced):
				due = time.After(fencedRetry)
			default:
				failures.Inc()
				log.FromContext(ctx).Error(err, "Cannot renew the virtual node's Lease")
				due = time.After(min(renewRetry, h.interval))
			}
		}
	})
}

func (h *heartbeat) renew(ctx context.Context, name string, node types.UID) error {
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()

	lease := coordinationv1ac.Lease(name, corev1.NamespaceNodeLease).
		WithOwnerReferences(metav1ac.OwnerReference().WithAPIVersion("v1").WithKind("Node").WithName(name).WithUID(node)).
		WithSpec(coordinationv1ac.LeaseSpec().
			WithHolderIdentity(name).
			WithLeaseDurationSeconds(max(1, int32(4*h.interval.Seconds()))). // A kubelet's ratio.
			// The node lifecycle controller heeds only a time later than the last, whichever replica wrote that.
			WithRenewTime(metav1.NewMicroTime(h.replica.HubTime())))
	return h.replica.Client().Apply(ctx, lease, client.FieldOwner(workload.ClusterManager), client.ForceOwnership)
}
