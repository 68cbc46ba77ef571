package usage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/usage/internal/tally"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

const asOwner = client.FieldOwner(workload.NamespaceManager)

// count brings a namespace's ledger up to date, and returns it with the Workloads that it counted. It reads
// the ledger and the time first, so that the Workloads are no older than either.
func (r *reconciler) count(ctx context.Context, namespace string) (*v1alpha1.UsageLedger, []*v1alpha1.QueuedWorkload, error) {
	ledger := &v1alpha1.UsageLedger{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
	if err := r.replica.Client().Get(ctx, client.ObjectKey{Name: namespace}, ledger); client.IgnoreNotFound(err) != nil {
		return nil, nil, fmt.Errorf("reading the ledger: %w", err)
	}
	until := r.replica.HubTime().Add(-countLag)
	workloads, err := r.current(ctx, namespace)
	if err != nil || !until.After(ledger.Usage.CountedUntil.Time) {
		return ledger, workloads, err
	}
	next, added := tally.Count(ledger, workloads, &r.borrowing, until)
	metav1.SetMetaDataLabel(&next.ObjectMeta, v1alpha1.NamespacePartitionLabel, strconv.Itoa(shard.NamespaceKey(namespace).Partition()))
	if err := r.save(ctx, next); err != nil {
		return nil, nil, fmt.Errorf("writing the ledger: %w", err)
	}
	for slot, use := range added {
		record(slot, use)
	}
	return next, workloads, nil
}

// current returns a namespace's Workloads from the cache, once that has reached a consistent list of their metadata.
func (r *reconciler) current(ctx context.Context, namespace string) (workloads []*v1alpha1.QueuedWorkload, err error) {
	kind, listed, newest := listwatch.Metadata(v1alpha1.GroupVersion.WithKind("QueuedWorkload")), sets.New[types.UID](), ""
	_, err = listwatch.Each(ctx, r.replica.Client(), kind, []client.ListOption{client.InNamespace(namespace)}, func(w *metav1.PartialObjectMetadata) {
		if listed.Insert(w.UID); listwatch.Older(newest, w.ResourceVersion) {
			newest = w.ResourceVersion
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing Workloads: %w", err)
	}
	err = wait.PollUntilContextTimeout(ctx, cachePoll, catchUp, true, func(context.Context) (_ bool, err error) {
		var version string
		workloads, version, err = r.workloads.Snapshot(ctx, shard.NamespaceKey(namespace))
		return !listwatch.Older(version, newest), err
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for the cache of Workloads: %w", err)
	}
	// No version tells whether the cache has seen a deletion.
	return slices.DeleteFunc(workloads, func(w *v1alpha1.QueuedWorkload) bool { return !listed.Has(w.UID) }), nil
}

// relieve takes off the Workloads what a stored ledger has counted. One that has changed brings another turn.
func (r *reconciler) relieve(ctx context.Context, ledger *v1alpha1.UsageLedger, workloads []*v1alpha1.QueuedWorkload) error {
	var changed []*v1alpha1.QueuedWorkload
	for _, w := range workloads {
		if next := tally.Relieve(ledger, w); next != nil {
			changed = append(changed, next)
		}
	}
	return errors.Join(control.InParallel(changed, func(w *v1alpha1.QueuedWorkload) error {
		if err := r.save(ctx, w); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return fmt.Errorf("writing Workload %s: %w", w.Name, err)
		}
		return nil
	})...)
}

// report copies the ledger into its namespace, if that is still there. Reports are not cached, since a tenant
// may be able to write one.
func (r *reconciler) report(ctx context.Context, namespace string, s *schedule) error {
	hub, ledger := r.replica.Client(), &v1alpha1.UsageLedger{}
	if err := hub.Get(ctx, client.ObjectKey{Name: namespace}, ledger); err != nil {
		return client.IgnoreNotFound(err)
	}
	ns := control.MetadataOf("Namespace")
	if err := r.shared.Get(ctx, client.ObjectKey{Name: namespace}, ns); client.IgnoreNotFound(err) != nil {
		return err
	}
	if ns.UID != "" && ns.DeletionTimestamp == nil {
		report := &v1alpha1.UsageReport{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: v1alpha1.UsageReportName}}
		if err := hub.Get(ctx, client.ObjectKeyFromObject(report), report); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading the report: %w", err)
		}
		if report.Usage.CountedUntil.Before(&ledger.Usage.CountedUntil) {
			report.Usage = ledger.Usage
			report.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "UsageLedger", Name: ledger.Name, UID: ledger.UID}}
			if err := r.save(ctx, report); err != nil && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
				return fmt.Errorf("writing the report: %w", err)
			}
		}
	}
	s.reported = ledger.Usage.CountedUntil.Time
	return nil
}

// expire deletes a ledger that has nothing left to keep. The garbage collector deletes its report.
func (r *reconciler) expire(ctx context.Context, ledger *v1alpha1.UsageLedger) error {
	return client.IgnoreNotFound(r.replica.Client().Delete(ctx, ledger, client.Preconditions{UID: &ledger.UID, ResourceVersion: &ledger.ResourceVersion}))
}

// save creates an object, or replaces the version that was read.
func (r *reconciler) save(ctx context.Context, obj client.Object) error {
	if obj.GetResourceVersion() == "" {
		return r.replica.Client().Create(ctx, obj, asOwner)
	}
	control.Untrack(obj)
	return r.replica.Client().Update(ctx, obj, asOwner)
}
