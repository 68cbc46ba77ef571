package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

type freshKey struct{}

// withFreshReads has shared kinds read from the server.
func withFreshReads(ctx context.Context) context.Context {
	return context.WithValue(ctx, freshKey{}, true)
}

func fieldIndex(field string) string { return "field:" + field }

// query is one read. It gives the same objects from a feed as from the server.
type query struct {
	namespace, name string
	labels          labels.Selector
	indexed         []indexedValue
}

type indexedValue struct {
	index, value string
	extract      toolscache.IndexFunc
}

// matches leaves out the first skip indexed values, which the caller has looked up.
func (q query) matches(obj client.Object, skip int) bool {
	return (q.name == "" || q.name == obj.GetName()) && q.labels.Matches(labels.Set(obj.GetLabels())) &&
		!slices.ContainsFunc(q.indexed[skip:], func(want indexedValue) bool {
			values, err := want.extract(obj)
			return err != nil || !slices.Contains(values, want.value)
		})
}

func (c *managerCache) Get(ctx context.Context, name client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	k, err := c.kindToRead(ctx, obj)
	if err != nil {
		return err
	}
	if k == nil {
		return c.stock.Get(ctx, name, obj, opts...)
	}
	if !k.namespaced {
		name.Namespace = ""
	}
	var found []client.Object
	if name.Name != "" && k.namespaced == (name.Namespace != "") {
		if found, err = k.read(ctx, query{namespace: name.Namespace, name: name.Name, labels: labels.Everything()}); err != nil {
			return err
		}
	}
	if len(found) == 0 {
		return apierrors.NewNotFound(schema.GroupResource{Group: k.gvk.Group, Resource: k.gvk.Kind}, name.Name)
	}
	reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(k.copyOf(found[0])).Elem())
	return nil
}

func (c *managerCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	item, err := c.itemOf(list)
	if err != nil {
		return err
	}
	k, err := c.kindToRead(ctx, item)
	if err != nil {
		return err
	}
	if k == nil {
		return c.stock.List(ctx, list, opts...)
	}
	options := (&client.ListOptions{}).ApplyOptions(opts)
	q, err := k.newQuery(options)
	if err != nil {
		return err
	}
	found, err := k.read(ctx, q)
	if err != nil {
		return err
	}
	if options.Limit > 0 {
		found = found[:min(int64(len(found)), options.Limit)]
	}
	items := make([]runtime.Object, len(found))
	for i, obj := range found {
		items[i] = k.copyOf(obj)
	}
	list.SetContinue("continue-not-supported") // As from a stock cache.
	return meta.SetList(list, items)
}

// kindToRead returns nil if the read is the stock cache's.
func (c *managerCache) kindToRead(ctx context.Context, obj client.Object) (*cachedKind, error) {
	k, err := c.kindOf(obj, !c.opts.ReaderFailOnMissingInformer)
	if _, missing := errors.AsType[*cache.ErrResourceNotCached](err); missing || err == nil && k.shared && ctx.Value(freshKey{}) == nil {
		return nil, nil
	}
	return k, err
}

func (c *managerCache) itemOf(list client.ObjectList) (client.Object, error) {
	gvk, err := apiutil.GVKForObject(list, c.opts.Scheme)
	if err != nil {
		return nil, err
	}
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	var item client.Object
	switch list.(type) {
	case runtime.Unstructured:
		item = &unstructured.Unstructured{}
	case *metav1.PartialObjectMetadataList:
		item = &metav1.PartialObjectMetadata{}
	default:
		return c.newTyped(gvk)
	}
	item.GetObjectKind().SetGroupVersionKind(gvk)
	return item, nil
}

func (k *cachedKind) copyOf(obj client.Object) runtime.Object {
	copied := obj.DeepCopyObject()
	copied.GetObjectKind().SetGroupVersionKind(k.gvk)
	return copied
}

func (k *cachedKind) newQuery(options *client.ListOptions) (query, error) {
	q := query{namespace: options.Namespace, labels: cmp.Or(options.LabelSelector, labels.Everything())}
	if options.Continue != "" {
		return q, errors.New("continue list option is not supported by the cache")
	}
	k.mu.RLock()
	defer k.mu.RUnlock()
	for _, r := range cmp.Or(options.FieldSelector, fields.Everything()).Requirements() {
		index := fieldIndex(r.Field)
		switch {
		case r.Operator != selection.Equals && r.Operator != selection.DoubleEquals:
			return q, errors.New("non-exact field matches are not supported by the cache")
		case k.indexers[index] == nil:
			return q, fmt.Errorf("index with name %s does not exist", index)
		}
		q.indexed = append(q.indexed, indexedValue{index, r.Value, k.indexers[index]})
	}
	return q, nil
}

// read returns objects that must not be changed. Only a namespace that this replica owns is read from memory.
func (k *cachedKind) read(ctx context.Context, q query) ([]client.Object, error) {
	if roleFrom(ctx) == roleUnsharded {
		return k.readServer(ctx, q) // Its events come from another watch, which may be ahead of the feed.
	}
	k.mu.RLock()
	if f := k.feeds[q.namespace]; f != nil && f.owned() && !f.synced {
		listed, patience := f.listed, time.After(time.Until(f.began.Add(listPatience)))
		k.mu.RUnlock()
		select {
		case <-listed:
		case <-patience:
		case <-ctx.Done():
		}
		k.mu.RLock()
	}
	if f := k.feeds[q.namespace]; f != nil && f.current() {
		defer k.mu.RUnlock()
		return f.read(q)
	}
	k.mu.RUnlock()
	return k.readServer(ctx, q)
}

func (f *namespaceFeed) read(q query) (found []client.Object, err error) {
	var candidates []any
	switch {
	case q.name != "":
		if obj := f.get(q.name); obj != nil {
			candidates = []any{obj}
		}
	case len(q.indexed) > 0:
		candidates, err = f.objects.ByIndex(q.indexed[0].index, q.indexed[0].value)
	default:
		candidates = f.objects.List()
	}
	for _, item := range candidates {
		if obj := item.(client.Object); q.matches(obj, min(1, len(q.indexed))) {
			found = append(found, obj)
		}
	}
	return found, err
}

// readServer lists even for one object, so that the cache's selectors apply, and its rights suffice. The
// server knows nothing of field indexes, so they filter each page as it arrives.
func (k *cachedKind) readServer(ctx context.Context, q query) (found []client.Object, err error) {
	namespaces := []string{q.namespace}
	if q.namespace == cache.AllNamespaces {
		namespaces = slices.Sorted(maps.Keys(k.configs))
	}
	for _, namespace := range namespaces {
		config, ok := k.configFor(namespace)
		if !ok {
			return nil, fmt.Errorf("the cache's options leave out namespace %q for %s", namespace, k.gvk.Kind)
		}
		options := &client.ListOptions{Namespace: namespace, LabelSelector: cmp.Or(config.LabelSelector, labels.Everything()), FieldSelector: config.FieldSelector}
		requirements, _ := q.labels.Requirements()
		options.LabelSelector = options.LabelSelector.Add(requirements...)
		if q.name != "" {
			options.FieldSelector = fields.OneTermEqualSelector("metadata.name", q.name)
			if !config.FieldSelector.Empty() {
				options.FieldSelector = fields.AndSelectors(config.FieldSelector, options.FieldSelector)
			}
		}
		transform := k.transformer(ctx, config)
		_, err := listwatch.Each(ctx, k.cache.replica.client, k.empty, []client.ListOption{options}, func(obj client.Object) {
			if _, named := k.configs[obj.GetNamespace()]; named && obj.GetNamespace() != namespace {
				return // Its namespace has a list of its own.
			}
			if obj = transform(obj); q.matches(obj, 0) {
				found = append(found, obj)
			}
		})
		if err != nil {
			// The cause is not wrapped: a 404 for a kind that is no longer served must not pass for a deletion.
			if apierrors.IsNotFound(err) {
				err = errors.New(err.Error())
			}
			return nil, fmt.Errorf("reading %s from the server: %w", k.gvk.Kind, err)
		}
	}
	return found, nil
}
