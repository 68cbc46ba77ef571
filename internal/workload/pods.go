package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind/catalog"
)

// stopAfter is the least activeDeadlineSeconds that a pod may have.
const stopAfter = 1

// Unfinished selects the pods that take room.
var Unfinished = client.MatchingFieldsSelector{Selector: fields.AndSelectors(
	fields.OneTermNotEqualSelector("status.phase", string(corev1.PodSucceeded)),
	fields.OneTermNotEqualSelector("status.phase", string(corev1.PodFailed)),
)}

// Descendants selects the pods and child Jobs of an assigned Workload, on the cluster where it runs.
func Descendants(w *v1alpha1.QueuedWorkload) ([]client.ListOption, error) {
	job := w.Spec.Job
	uids := []string{string(job.UID)}
	if uid := w.Status.Assignment.CopyUID; uid != "" {
		uids = append(uids, string(uid))
	}
	requirement, err := labels.NewRequirement(catalog.PodLabel(job), selection.In, uids)
	if err != nil {
		return nil, err
	}
	return []client.ListOption{client.InNamespace(w.Namespace), client.MatchingLabelsSelector{Selector: labels.NewSelector().Add(*requirement)}}, nil
}

// UnfinishedPods selects the pods among the [Descendants] that take room.
func UnfinishedPods(w *v1alpha1.QueuedWorkload) ([]client.ListOption, error) {
	opts, err := Descendants(w)
	return append(opts, Unfinished), err
}

// TrimPod returns what is needed to tell whether a pod runs or waits, and to stop it.
func TrimPod(pod *corev1.Pod) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, DeletionTimestamp: pod.DeletionTimestamp},
		Spec:       corev1.PodSpec{NodeName: pod.Spec.NodeName, ActiveDeadlineSeconds: pod.Spec.ActiveDeadlineSeconds, SchedulingGates: pod.Spec.SchedulingGates},
	}
}

// Staying returns the pods that nobody has told to stop.
func Staying(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || pod.Spec.NodeName != "" && ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0) == stopAfter
	})
}

// StuckMessage is for the user of a Job whose pods are [Stuck].
const StuckMessage = "some of its pods are stuck terminating, and it holds its room until they have gone: check their nodes"

// StuckAfter is how long past its grace period a pod may last before it counts as stuck.
const StuckAfter = time.Minute

// Stuck reports whether a pod is still there well after its grace period, as when its node has died.
func Stuck(pods []*corev1.Pod, now time.Time) bool {
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil && now.Sub(pod.DeletionTimestamp.Time) > StuckAfter
	})
}

// StopPods ends the pods that a Job has left behind. Where it can, it has the kubelet do so by a
// deadline, which keeps the pod's logs.
func StopPods(ctx context.Context, c client.Writer, pods []*corev1.Pod, manager string) error {
	var errs []error
	for _, pod := range Staying(pods) {
		if err := stopPod(ctx, c, pod.DeepCopy(), manager); !apierrors.IsConflict(err) {
			errs = append(errs, client.IgnoreNotFound(err))
		}
	}
	return errors.Join(errs...)
}

func stopPod(ctx context.Context, c client.Writer, pod *corev1.Pod, manager string) error {
	if pod.Spec.NodeName != "" {
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"activeDeadlineSeconds":%d}}`, pod.UID, stopAfter)
		// A quota that is scoped to pods with deadlines may refuse one.
		if err := c.Patch(ctx, pod, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(manager)); !apierrors.IsForbidden(err) {
			return err
		}
	}
	return c.Delete(ctx, pod, client.Preconditions{UID: &pod.UID})
}
