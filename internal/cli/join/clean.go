package join

import (
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind/batchjob"
	"github.com/shardfleet/shardfleet/internal/jobkind/catalog"
)

// cleanWorker removes what this hub has on a worker, and names what it keeps.
func (l *leaver) cleanWorker(ctx context.Context, worker *cluster) error {
	a, err := findAccount(ctx, worker, l.hub.id)
	if err != nil {
		return err
	}
	// Access ends first, whatever else fails.
	if err := a.uninstall(ctx, worker, func(client.Object) bool { return true }); err != nil {
		return err
	}
	ours := client.MatchingLabels{v1alpha1.OriginLabel: l.Origin}
	if err := removeConfigMaps(ctx, worker, ours); err != nil {
		return err
	}
	if err := l.removeCopies(ctx, worker, ours); err != nil {
		return err
	}
	if err := tellOtherCopies(ctx, worker, ours, a.rights.JobResources); err != nil {
		return err
	}
	for _, name := range a.namespaces() {
		if err := removeNamespace(ctx, worker, l.WorkerKinds, name); err != nil {
			return err
		}
	}
	tenants, err := listMetadata(ctx, worker, corev1.SchemeGroupVersion.WithKind("Namespace"), ours)
	for _, namespace := range tenants {
		worker.tell(namespace, "kept, as it is a tenant's")
	}
	return err
}

// removeConfigMaps spares those that only inherited the origin label from a copy.
func removeConfigMaps(ctx context.Context, worker *cluster, ours client.ListOption) error {
	configMaps, err := listMetadata(ctx, worker, corev1.SchemeGroupVersion.WithKind("ConfigMap"), ours)
	if err != nil {
		return err
	}
	for _, configMap := range configMaps {
		if configMap.Annotations[v1alpha1.ConfigHashAnnotation] != "" && len(configMap.OwnerReferences) == 0 {
			if err := worker.remove(ctx, configMap); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeCopies removes the Jobs that the fleet had no time or no connection to collect.
func (l *leaver) removeCopies(ctx context.Context, worker *cluster, ours client.ListOption) error {
	var jobs batchv1.JobList
	if err := worker.List(ctx, &jobs, ours); err != nil {
		return fmt.Errorf("cannot list Jobs on the worker: %w", err)
	}
	for i := range jobs.Items {
		job := &jobs.Items[i]
		if job.DeletionTimestamp != nil || len(job.OwnerReferences) > 0 {
			continue
		}
		if reason := reasonToKeep(job, l.last); reason != "" {
			worker.tell(job, "kept, as "+reason)
		} else if err := worker.remove(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

// reasonToKeep never gives up a Job that may be running, since the policy can have become Orphan
// after the RemoteCluster was last seen. That is nil if an earlier run deleted it.
func reasonToKeep(job *batchv1.Job, cluster *v1alpha1.RemoteCluster) string {
	wrapped := batchjob.Kind.Wrap(job)
	_, finished := wrapped.Outcome()
	switch {
	case cluster == nil || job.Labels[v1alpha1.RemoteClusterUIDLabel] != string(cluster.UID):
		return "it may have been orphaned on purpose"
	case cluster.Spec.DeletionPolicy == v1alpha1.DeletionOrphan:
		return "the deletion policy is Orphan"
	case !finished && (!wrapped.Suspended() || job.Generation > 1):
		return "it has started and not finished"
	}
	return ""
}

// tellOtherCopies only names copies of other kinds, whose state is known to the replicas alone.
func tellOtherCopies(ctx context.Context, worker *cluster, ours client.ListOption, resources []string) error {
	resources = slices.Clone(resources)
	for _, kind := range catalog.BuiltIn {
		resources = append(resources, kind.GroupVersionResource().GroupResource().String())
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(resources))) {
		kind, err := worker.RESTMapper().KindFor(schema.ParseGroupResource(name).WithVersion(""))
		if meta.IsNoMatchError(err) || kind == batchjob.Kind.GroupVersionKind {
			continue
		} else if err != nil {
			return fmt.Errorf("cannot look for %s on the worker: %w", name, err)
		}
		copies, err := listMetadata(ctx, worker, kind, ours)
		if err != nil {
			return err
		}
		for _, obj := range copies {
			if obj.DeletionTimestamp == nil && len(obj.OwnerReferences) == 0 {
				worker.tell(obj, "kept, as it may be running")
			}
		}
	}
	return nil
}
