package queue

import (
	"context"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/workload"
)

const fieldOwner = client.FieldOwner(workload.QueueManager)

// hub is an [assign.Hub].
type hub struct {
	client client.WithWatch
	events events.Writer
}

// NewestWorkload may answer with another queue's, of the same partition: a cache's version is the partition's.
func (h hub) NewestWorkload(ctx context.Context, queue string) (string, error) {
	return listwatch.Newest(ctx, h.client, v1alpha1.GroupVersion.WithKind("QueuedWorkload"),
		client.MatchingLabels{v1alpha1.QueuePartitionLabel: strconv.Itoa(keyof.Queue(queue).Partition())})
}

func (h hub) SaveStatus(ctx context.Context, queue *v1alpha1.ClusterQueue) error {
	// The answer is decoded into queue, whose maps may be shared with a cache until they are copied.
	*queue = *queue.DeepCopy()
	return h.client.Status().Update(ctx, queue, fieldOwner)
}

func (h hub) SaveWorkloads(ctx context.Context, workloads []*v1alpha1.QueuedWorkload) []error {
	return control.InParallel(workloads, func(w *v1alpha1.QueuedWorkload) error {
		control.Untrack(w)
		return h.client.Update(ctx, w, fieldOwner)
	})
}

func (h hub) WriteEvent(ctx context.Context, e events.Event) error { return h.events.Write(ctx, e) }

// SetFinalizers patches, since an update would reformat the administrator's durations and quantities.
func (h hub) SetFinalizers(ctx context.Context, queue *v1alpha1.ClusterQueue, finalizers []string) error {
	next := queue.DeepCopy()
	next.Finalizers = finalizers
	return client.IgnoreNotFound(h.client.Patch(ctx, next, client.MergeFromWithOptions(queue, client.MergeFromWithOptimisticLock{}), fieldOwner))
}
