package queue

import (
	"context"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

const fieldOwner = client.FieldOwner(workload.QueueManager)

// hub is an [assign.Hub].
type hub struct {
	client client.WithWatch
	events events.Writer
}

// NewestWorkload may answer with another pool's, of the same partition: a cache's version is the partition's.
func (h hub) NewestWorkload(ctx context.Context, pool shard.Key) (string, error) {
	return listwatch.Newest(ctx, h.client, v1alpha1.GroupVersion.WithKind("QueuedWorkload"),
		client.MatchingLabels{v1alpha1.QueuePartitionLabel: strconv.Itoa(pool.Partition())})
}

func (h hub) Queue(ctx context.Context, name string) (*v1alpha1.ClusterQueue, error) {
	q := &v1alpha1.ClusterQueue{}
	switch err := h.client.Get(ctx, client.ObjectKey{Name: name}, q); {
	case workload.Absent(err, name):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return q, nil
}

func (h hub) SaveStatus(ctx context.Context, obj client.Object) error {
	// The answer is decoded into obj, whose maps may be shared with a cache until they are copied.
	switch obj := obj.(type) {
	case *v1alpha1.ClusterQueue:
		*obj = *obj.DeepCopy()
	case *v1alpha1.Cohort:
		*obj = *obj.DeepCopy()
	}
	return h.client.Status().Update(ctx, obj, fieldOwner)
}

func (h hub) SaveWorkloads(ctx context.Context, workloads []*v1alpha1.QueuedWorkload) []error {
	return control.InParallel(workloads, func(w *v1alpha1.QueuedWorkload) error {
		control.Untrack(w)
		return h.client.Update(ctx, w, fieldOwner)
	})
}

func (h hub) WriteEvent(ctx context.Context, e events.Event) error { return h.events.Write(ctx, e) }

// SetFinalizers patches, since an update would reformat the administrator's durations and quantities.
func (h hub) SetFinalizers(ctx context.Context, obj client.Object, finalizers []string) error {
	next := obj.DeepCopyObject().(client.Object)
	next.SetFinalizers(finalizers)
	return client.IgnoreNotFound(h.client.Patch(ctx, next, client.MergeFromWithOptions(obj, client.MergeFromWithOptimisticLock{}), fieldOwner))
}

func (h hub) CreateCohort(ctx context.Context, cohort *v1alpha1.Cohort) error {
	return client.IgnoreAlreadyExists(h.client.Create(ctx, cohort, fieldOwner))
}

func (h hub) DeleteCohort(ctx context.Context, cohort *v1alpha1.Cohort) error {
	return client.IgnoreNotFound(h.client.Delete(ctx, cohort.DeepCopy(), client.Preconditions{UID: &cohort.UID, ResourceVersion: &cohort.ResourceVersion}))
}
