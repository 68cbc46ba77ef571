package quota

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/controllers/quota/internal/share"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

const (
	// The field managers show in audit logs which role wrote a share.
	namespaceManager = "shardfleet-namespace"
	quotaManager     = "shardfleet-quota"
)

// namespaceHub is a [share.Hub].
type namespaceHub struct {
	client    client.WithWatch
	catalog   *quotaspec.Index
	board     *notices.Board
	namespace string
}

func (c *controller) hubOf(namespace string) namespaceHub {
	return namespaceHub{c.replica.Client(), c.catalog, c.board, namespace}
}

func (h namespaceHub) Namespace(ctx context.Context) (metav1.Object, error) {
	namespace := control.MetadataOf("Namespace")
	if err := h.client.Get(ctx, client.ObjectKey{Name: h.namespace}, namespace); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return namespace, nil
}

func (h namespaceHub) Quota(ctx context.Context, name string) (*quotaspec.Quota, error) {
	quota := &v1alpha1.ClusterQuota{}
	if err := h.client.Get(ctx, client.ObjectKey{Name: name}, quota); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return h.catalog.Compile(quota), nil
}

// Quotas reads one small object, unless the cache is behind. No quota is Enforced before the coverage names it.
func (h namespaceHub) Quotas(ctx context.Context) ([]*quotaspec.Quota, error) {
	covered, errCoverage := h.board.ReadCoverage(ctx)
	cached, errCache := h.catalog.All(ctx)
	if err := errors.Join(errCoverage, errCache); err != nil {
		return nil, err
	}
	quotas := make([]*quotaspec.Quota, len(cached))
	for i, entry := range cached {
		quotas[i] = entry.Quota
		covered.Delete(notices.Fingerprint(entry.UID, entry.Generation))
	}
	if len(covered) > 0 {
		return h.listQuotas(ctx)
	}
	return quotas, nil
}

func (h namespaceHub) listQuotas(ctx context.Context) ([]*quotaspec.Quota, error) {
	objects, _, err := listwatch.Of(h.client, &v1alpha1.ClusterQuota{}).List(ctx)
	quotas := make([]*quotaspec.Quota, len(objects))
	for i, object := range objects {
		quotas[i] = h.catalog.Compile(object)
	}
	return quotas, err
}

func (h namespaceHub) Shares(ctx context.Context) ([]*v1alpha1.QuotaShare, error) {
	shares, _, err := listwatch.Of(h.client, &v1alpha1.QuotaShare{}, client.InNamespace(h.namespace)).List(ctx)
	return shares, err
}

func (h namespaceHub) Pods(ctx context.Context) ([]*corev1.Pod, error) {
	pods, _, err := listwatch.Trimmed(h.client, &corev1.Pod{}, quotaspec.Trim, client.InNamespace(h.namespace)).List(ctx)
	return pods, err
}

func (h namespaceHub) Workloads(ctx context.Context) ([]*v1alpha1.QueuedWorkload, error) {
	workloads, _, err := listwatch.Of(h.client, &v1alpha1.QueuedWorkload{}, client.InNamespace(h.namespace)).List(ctx)
	return workloads, err
}

func (h namespaceHub) Claims(ctx context.Context) ([]*resourcev1.ResourceClaim, error) {
	claims, _, err := listwatch.Trimmed(h.client, &resourcev1.ResourceClaim{}, quotaspec.TrimClaim, client.InNamespace(h.namespace)).List(ctx)
	return claims, err
}

func (h namespaceHub) SaveWorkloads(ctx context.Context, workloads []*v1alpha1.QueuedWorkload) []error {
	return control.InParallel(workloads, func(w *v1alpha1.QueuedWorkload) error { return h.save(ctx, w.DeepCopy()) })
}

func (h namespaceHub) SaveShare(ctx context.Context, s *v1alpha1.QuotaShare) error {
	// The answer is decoded into s, whose maps may be shared with a cache until they are copied.
	*s = *s.DeepCopy()
	control.Untrack(s)
	return h.save(ctx, s)
}

func (h namespaceHub) SaveNative(ctx context.Context, native *corev1.ResourceQuota) error {
	*native = *native.DeepCopy()
	return h.save(ctx, native)
}

func (h namespaceHub) save(ctx context.Context, obj client.Object) error {
	if obj.GetResourceVersion() == "" {
		return h.client.Create(ctx, obj, client.FieldOwner(namespaceManager))
	}
	return h.client.Update(ctx, obj, client.FieldOwner(namespaceManager))
}

func (h namespaceHub) DeleteShare(ctx context.Context, s *v1alpha1.QuotaShare) error {
	return h.client.Delete(ctx, s, client.Preconditions{UID: &s.UID, ResourceVersion: &s.ResourceVersion})
}

func (h namespaceHub) DeleteNative(ctx context.Context, native *corev1.ResourceQuota) error {
	return h.client.Delete(ctx, native, client.Preconditions{UID: &native.UID, ResourceVersion: &native.ResourceVersion})
}

// gatePatch is a strategic merge patch that holds only for one version of one pod or claim.
type gatePatch struct {
	Metadata struct {
		UID             types.UID          `json:"uid"`
		ResourceVersion string             `json:"resourceVersion"`
		Labels          map[string]*string `json:"labels,omitempty"`
		Annotations     map[string]string  `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		SchedulingGates []map[string]string `json:"schedulingGates"`
	} `json:"spec,omitzero"`
}

func (h namespaceHub) Release(ctx context.Context, pods []*corev1.Pod) []error {
	return control.InParallel(pods, func(pod *corev1.Pod) error {
		var patch gatePatch
		patch.Metadata.Labels = map[string]*string{v1alpha1.WaitingLabel: nil}
		patch.Spec.SchedulingGates = []map[string]string{{"$patch": "delete", "name": v1alpha1.QuotaGate}}
		return h.patch(ctx, pod, patch)
	})
}

func (h namespaceHub) Charge(ctx context.Context, claims []*resourcev1.ResourceClaim) []error {
	return control.InParallel(claims, func(claim *resourcev1.ResourceClaim) error {
		var patch gatePatch
		patch.Metadata.Annotations = map[string]string{v1alpha1.ChargedAnnotation: string(claim.UID)}
		return h.patch(ctx, claim, patch)
	})
}

func (h namespaceHub) Touch(ctx context.Context, objects []metav1.Object) []error {
	return control.InParallel(objects, func(obj metav1.Object) error {
		var patch gatePatch
		patch.Metadata.Annotations = map[string]string{share.WithdrawnAnnotation: obj.GetResourceVersion()}
		return h.patch(ctx, obj, patch)
	})
}

func (h namespaceHub) patch(ctx context.Context, obj metav1.Object, patch gatePatch) error {
	patch.Metadata.UID, patch.Metadata.ResourceVersion = obj.GetUID(), obj.GetResourceVersion()
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	target := listwatch.Metadata(kindOf(obj))
	target.Namespace, target.Name = obj.GetNamespace(), obj.GetName()
	return h.client.Patch(ctx, target, client.RawPatch(types.StrategicMergePatchType, body), client.FieldOwner(namespaceManager))
}

// kindOf takes a pod or a claim.
func kindOf(obj metav1.Object) schema.GroupVersionKind {
	if _, isClaim := obj.(*resourcev1.ResourceClaim); isClaim {
		return resourcev1.SchemeGroupVersion.WithKind("ResourceClaim")
	}
	return corev1.SchemeGroupVersion.WithKind("Pod")
}

// quotaHub is a [grant.Hub].
type quotaHub struct{ client client.WithWatch }

func (h quotaHub) ListShares(ctx context.Context, quota string) (shares []*metav1.PartialObjectMetadata, version string, err error) {
	version, err = listwatch.EachOfFew(ctx, h.client, listwatch.Metadata(v1alpha1.GroupVersion.WithKind("QuotaShare")), []client.ListOption{
		client.MatchingLabels{v1alpha1.QuotaPartitionLabel: strconv.Itoa(keyof.Quota(quota).Partition())},
		client.MatchingFields{"metadata.name": quota},
	}, func(s *metav1.PartialObjectMetadata) { shares = append(shares, trimMetadata(s)) })
	return shares, version, err
}

func (h quotaHub) SaveStatus(ctx context.Context, quota *v1alpha1.ClusterQuota) error {
	*quota = *quota.DeepCopy()
	return h.client.Status().Update(ctx, quota, client.FieldOwner(quotaManager))
}

func (h quotaHub) SaveShares(ctx context.Context, shares []*v1alpha1.QuotaShare) []error {
	return control.InParallel(shares, func(s *v1alpha1.QuotaShare) error {
		control.Untrack(s)
		return h.client.Update(ctx, s, client.FieldOwner(quotaManager))
	})
}

// setFlags makes each label "true" or removes it, if obj is still at its version. It leaves obj alone.
func setFlags(ctx context.Context, hub client.Client, obj client.Object, flags map[string]bool, manager string) error {
	next, _ := obj.DeepCopyObject().(client.Object)
	set := labels.Merge(obj.GetLabels(), nil)
	for label, on := range flags {
		if set[label] = "true"; !on {
			delete(set, label)
		}
	}
	next.SetLabels(set)
	return hub.Patch(ctx, next, client.MergeFromWithOptions(obj, client.MergeFromWithOptimisticLock{}), client.FieldOwner(manager))
}
