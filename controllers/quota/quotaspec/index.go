package quotaspec

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

const (
	labelIndex = "quotaspec.label"
	// anyLabel stands for the quotas that require no label of a namespace.
	anyLabel = "*"
	// nameLabel begins the label that is not indexed, as every replica would keep an entry for each namespace.
	nameLabel = corev1.LabelMetadataName + "="
)

// Index is a [Catalog] that pairs quotas with namespaces without a pass over all of either, as long as a
// quota requires some label. A cache can have only one.
type Index struct {
	*Catalog
	cache cache.Cache

	mu      sync.Mutex // guards indexed, and is held while the cache first syncs
	indexed bool
}

// NewIndex makes no request.
func NewIndex(cache cache.Cache, fleetNamespace string) *Index {
	return &Index{Catalog: NewCatalog(cache, fleetNamespace), cache: cache}
}

// Selecting is [Catalog.Selecting].
func (x *Index) Selecting(ctx context.Context, namespace metav1.Object) ([]Entry, error) {
	if err := x.prepare(ctx); err != nil {
		return nil, err
	}
	var entries []Entry
	for _, label := range append(labelsOf(namespace), anyLabel) {
		var list v1alpha1.ClusterQuotaList
		if err := x.cache.List(ctx, &list, client.MatchingFields{labelIndex: label}, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
		entries = append(entries, x.entriesOf(list.Items, func(q *Quota) bool { return q.Selects(namespace) })...)
	}
	// A quota that changed between two lists may be in both.
	return slices.CompactFunc(sortedByName(entries), func(a, b Entry) bool { return a.Name == b.Name }), nil
}

// Namespaces returns those that q selects, which must not be changed.
func (x *Index) Namespaces(ctx context.Context, q *Quota) ([]metav1.PartialObjectMetadata, error) {
	if err := x.prepare(ctx); err != nil {
		return nil, err
	}
	var selected []metav1.PartialObjectMetadata
	for _, label := range q.requiredLabels() {
		namespaces, err := x.labelled(ctx, label)
		if err != nil {
			return nil, err
		}
		for i := range namespaces {
			if q.Selects(&namespaces[i]) {
				selected = append(selected, namespaces[i])
			}
		}
	}
	return selected, nil
}

func (x *Index) labelled(ctx context.Context, label string) ([]metav1.PartialObjectMetadata, error) {
	if name, ok := strings.CutPrefix(label, nameLabel); ok {
		namespace := control.MetadataOf("Namespace")
		if err := x.cache.Get(ctx, client.ObjectKey{Name: name}, namespace, client.UnsafeDisableDeepCopy); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return []metav1.PartialObjectMetadata{*namespace}, nil
	}
	opts := []client.ListOption{client.UnsafeDisableDeepCopy}
	if label != anyLabel {
		opts = append(opts, client.MatchingFields{labelIndex: label})
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NamespaceList"))
	err := x.cache.List(ctx, &list, opts...)
	return list.Items, err
}

// prepare is put off until the first read, as it needs the hub.
func (x *Index) prepare(ctx context.Context) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.indexed {
		return nil
	}
	quota, namespace := &v1alpha1.ClusterQuota{}, control.MetadataOf("Namespace")
	_, errQuotas := x.cache.GetInformer(ctx, quota)
	_, errNamespaces := x.cache.GetInformer(ctx, namespace)
	if err := errors.Join(errQuotas, errNamespaces); err != nil {
		return err
	}
	// Neither can be added twice, so no caller may give up between them.
	ctx, x.indexed = context.WithoutCancel(ctx), true
	return errors.Join(
		x.cache.IndexField(ctx, quota, labelIndex, func(obj client.Object) []string {
			q := Quota{Spec: obj.(*v1alpha1.ClusterQuota).Spec}
			_ = q.compileSelector() // It then selects nothing, wherever it is listed.
			return q.requiredLabels()
		}),
		x.cache.IndexField(ctx, namespace, labelIndex, func(obj client.Object) []string {
			return slices.DeleteFunc(labelsOf(obj), func(label string) bool { return strings.HasPrefix(label, nameLabel) })
		}),
	)
}

func labelsOf(namespace metav1.Object) []string {
	pairs := make([]string, 0, len(namespace.GetLabels())+1)
	for key, value := range namespace.GetLabels() {
		pairs = append(pairs, key+"="+value)
	}
	return pairs
}

// requiredLabels returns some labels, as key=value, of which each selected namespace has exactly one. If
// the selector names none, it returns anyLabel.
func (q *Quota) requiredLabels() []string {
	requirements, _ := q.labels.Requirements()
	for _, r := range requirements {
		if op := r.Operator(); op == selection.Equals || op == selection.In {
			pairs := r.Values().List()
			for i, value := range pairs {
				pairs[i] = r.Key() + "=" + value
			}
			return pairs
		}
	}
	return []string{anyLabel}
}
