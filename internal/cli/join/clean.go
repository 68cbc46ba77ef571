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
	kinds, err := jobKinds(worker, a.rights.JobResources)
	if err != nil {
		return err
	}
	if err := tellOtherCopies(ctx, worker, ours, kinds); err != nil {
		return err
	}
	if err := removeDependencies(ctx, worker, ours, kinds); err != nil {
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

// jobKinds returns the kinds of job that the worker serves, among those built in and the given resources.
func jobKinds(worker *cluster, resources []string) ([]schema.GroupVersionKind, error) {
	resources = slices.Clone(resources)
	for _, kind := range catalog.BuiltIn {
		resources = append(resources, kind.GroupVersionResource().GroupResource().String())
	}
	var kinds []schema.GroupVersionKind
	for _, name := range slices.Compact(slices.Sorted(slices.Values(resources))) {
		switch kind, err := worker.RESTMapper().KindFor(schema.ParseGroupResource(name).WithVersion("")); {
		case err == nil:
			kinds = append(kinds, kind)
		case !meta.IsNoMatchError(err):
			return nil, fmt.Errorf("cannot look for %s on the worker: %w", name, err)
		}
	}
	return kinds, nil
}

// tellOtherCopies only names copies of other kinds, whose state is known to the replicas alone.
func tellOtherCopies(ctx context.Context, worker *cluster, ours client.ListOption, kinds []schema.GroupVersionKind) error {
	for _, kind := range kinds {
		if kind == batchjob.Kind.GroupVersionKind {
			continue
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

// removeDependencies removes what followed this hub's Jobs, unless a copy that is still there uses it.
func removeDependencies(ctx context.Context, worker *cluster, ours client.ListOption, kinds []schema.GroupVersionKind) error {
	for _, name := range []string{"ConfigMap", "Secret", "Service", "ServiceAccount"} {
		made, err := listMetadata(ctx, worker, corev1.SchemeGroupVersion.WithKind(name), ours, client.HasLabels{v1alpha1.DependencyLabel})
		if err != nil {
			return err
		}
		for _, obj := range made {
			if len(obj.OwnerReferences) > 0 || obj.Labels[v1alpha1.DependencyLabel] != v1alpha1.DependencyID(name, obj.Name) {
				continue
			}
			if user, err := userOf(ctx, worker, obj, kinds); err != nil {
				return err
			} else if user != nil {
				worker.tell(obj, "kept, as "+describe(user)+" uses it")
			} else if err := worker.remove(ctx, obj); err != nil {
				return err
			}
		}
	}
	return nil
}

// userOf returns a copy that uses a dependency and may yet run, or nil.
func userOf(ctx context.Context, worker *cluster, dependency client.Object, kinds []schema.GroupVersionKind) (client.Object, error) {
	namespace := client.InNamespace(dependency.GetNamespace())
	uses := client.HasLabels{v1alpha1.UsesLabelPrefix + dependency.GetLabels()[v1alpha1.DependencyLabel]}
	var jobs batchv1.JobList
	if err := worker.List(ctx, &jobs, namespace, uses); err != nil {
		return nil, fmt.Errorf("cannot list Jobs on the worker: %w", err)
	}
	for i := range jobs.Items {
		if job := &jobs.Items[i]; mayUse(job) {
			return job, nil
		}
	}
	for _, kind := range kinds {
		if kind == batchjob.Kind.GroupVersionKind {
			continue
		}
		copies, err := listMetadata(ctx, worker, kind, namespace, uses)
		if err != nil {
			return nil, err
		}
		for _, obj := range copies {
			if mayUse(obj) {
				return obj, nil
			}
		}
	}
	return nil, nil
}

// mayUse is false for a finished Job, and for a child: that inherits labels, and its parent speaks for it.
func mayUse(labelled client.Object) bool {
	if job, ok := labelled.(*batchv1.Job); ok {
		if _, finished := batchjob.Kind.Wrap(job).Outcome(); finished {
			return false
		}
	}
	return len(labelled.GetOwnerReferences()) == 0
}
