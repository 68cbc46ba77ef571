package uninstall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// kindsWithFinalizers is every kind on which the fleet puts one.
var kindsWithFinalizers = []string{"QuotaShare", "QueuedWorkload", "ClusterQueue", "Cohort", "RemoteCluster", "CustomConfig"}

// removeLeftovers goes on after a failure, so that one object that cannot be cleaned blocks no other.
func (u *uninstaller) removeLeftovers(ctx context.Context) (changed bool, err error) {
	note := func(swept bool, failure error) { changed, err = changed || swept, errors.Join(err, failure) }
	labelled := func(key string) []client.ListOption { return []client.ListOption{client.HasLabels{key}} }

	// A gated pod may lack the label, but never has a node.
	note(sweep(ctx, u, "Released pods", &corev1.Pod{}, []client.ListOption{client.MatchingFields{"spec.nodeName": ""}}, release))
	note(sweep(ctx, u, "Deleted ResourceQuotas", &corev1.ResourceQuota{}, labelled(v1alpha1.NamespacePartitionLabel), deleteIfManaged))
	for _, label := range []string{v1alpha1.GatedLabel, v1alpha1.LimitedLabel, v1alpha1.QueuedJobsLabel, v1alpha1.DefaultQueueLabel} {
		note(sweep(ctx, u, "Unlabelled namespaces", &corev1.Namespace{}, labelled(label), unlabel))
	}
	note(sweep(ctx, u, "Deleted virtual nodes", &corev1.Node{}, labelled(v1alpha1.VirtualNodeLabel), deleteIfVirtual))
	for _, kind := range kindsWithFinalizers {
		note(sweep(ctx, u, "Removed finalizers from "+kind+"s", listwatch.Metadata(v1alpha1.GroupVersion.WithKind(kind)), nil, removeFinalizers))
	}
	// A later fleet must count from nothing, or it would honour grants that no longer fit.
	note(sweep(ctx, u, "Deleted QuotaShares", listwatch.Metadata(v1alpha1.GroupVersion.WithKind("QuotaShare")), nil, deleteUnchanged))
	return changed, err
}

func release(ctx context.Context, hub client.Client, pod *corev1.Pod) (bool, error) {
	_, labelled := pod.Labels[v1alpha1.WaitingLabel]
	if !labelled && !slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: v1alpha1.QuotaGate}) {
		return false, nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:null}},"spec":{"schedulingGates":[{"$patch":"delete","name":%q}]}}`,
		v1alpha1.WaitingLabel, v1alpha1.QuotaGate)
	return true, hub.Patch(ctx, pod, client.RawPatch(types.StrategicMergePatchType, patch))
}

func unlabel(ctx context.Context, hub client.Client, namespace *corev1.Namespace) (bool, error) {
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:null,%q:null,%q:null,%q:null}}}`,
		v1alpha1.GatedLabel, v1alpha1.LimitedLabel, v1alpha1.QueuedJobsLabel, v1alpha1.DefaultQueueLabel)
	return true, hub.Patch(ctx, namespace, client.RawPatch(types.MergePatchType, patch))
}

func deleteIfManaged(ctx context.Context, hub client.Client, quota *corev1.ResourceQuota) (bool, error) {
	if !strings.HasPrefix(quota.Name, v1alpha1.ResourceQuotaPrefix) {
		return false, nil
	}
	return deleteUnchanged(ctx, hub, quota)
}

// deleteIfVirtual does not trust the label, which a kubelet can choose. Only a kubelet sets a boot ID.
func deleteIfVirtual(ctx context.Context, hub client.Client, node *corev1.Node) (bool, error) {
	owner := metav1.GetControllerOf(node)
	if owner == nil || owner.Kind != "RemoteCluster" || node.Name != v1alpha1.VirtualNodePrefix+owner.Name || node.Status.NodeInfo.BootID != "" {
		return false, nil
	}
	return deleteUnchanged(ctx, hub, node)
}

func removeFinalizers(ctx context.Context, hub client.Client, obj *metav1.PartialObjectMetadata) (bool, error) {
	before := obj.DeepCopy()
	obj.Finalizers = slices.DeleteFunc(obj.Finalizers, func(name string) bool { return strings.HasPrefix(name, v1alpha1.GroupVersion.Group+"/") })
	if len(obj.Finalizers) == len(before.Finalizers) {
		return false, nil
	}
	return true, hub.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// deleteUnchanged deletes only the version that was read. It does not wait for others' finalizers.
func deleteUnchanged[T client.Object](ctx context.Context, hub client.Client, obj T) (bool, error) {
	if obj.GetDeletionTimestamp() != nil {
		return false, nil
	}
	return true, hub.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())})
}
