package shard

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strconv"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// The annotations of a forwarded request.
const (
	controllerAnnotation = "shardfleet.dev/controller"
	namespaceAnnotation  = "shardfleet.dev/request-namespace"
	nameAnnotation       = "shardfleet.dev/request-name"
	// nonceAnnotation makes each sending a new version.
	nonceAnnotation = "shardfleet.dev/nonce"
)

type forwardedRequest = *metav1.PartialObjectMetadata

// forwarder carries a request from the replica that saw an event to the owner of the request's key, as
// when a namespaced object has a cluster-scoped owner. The request is an empty Lease in the fleet's
// namespace, which stays until it has been reconciled, and so outlasts both replicas.
type forwarder struct {
	replica *Replica
	label   string
	// client has no fence: the sender does not own the key, and a request too many does no harm.
	client   client.Client
	received *Cache[forwardedRequest]
}

func newForwarder(r *Replica, config *rest.Config) (*forwarder, error) {
	f := &forwarder{replica: r, label: r.member.Options().Fleet + ".shardfleet.dev/request-partition"}
	var err error
	if f.client, err = client.New(config, client.Options{Scheme: r.mgr.GetScheme(), Mapper: r.mgr.GetRESTMapper()}); err != nil {
		return nil, err
	}
	kind := listwatch.Metadata(coordinationv1.SchemeGroupVersion.WithKind("Lease"))
	f.received, err = newPartitionCache(r, kind, r.Namespace(), PartitionCacheOptions[forwardedRequest]{
		Label: f.label,
		Key:   func(obj forwardedRequest) Key { return requestKey(requestIn(obj)) },
		Trim:  control.WithoutManagedFields[forwardedRequest],
	})
	return f, err
}

// leaseObject is unstructured, since the operator's scheme may lack Leases.
func leaseObject(name client.ObjectKey) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(coordinationv1.SchemeGroupVersion.WithKind("Lease"))
	obj.SetNamespace(name.Namespace)
	obj.SetName(name.Name)
	return obj
}

func requestIn(obj forwardedRequest) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: obj.Annotations[namespaceAnnotation], Name: obj.Annotations[nameAnnotation]}}
}

func (f *forwarder) nameOf(controller string, req reconcile.Request) client.ObjectKey {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", controller, req.Namespace, req.Name))
	return client.ObjectKey{Namespace: f.replica.Namespace(), Name: fmt.Sprintf("%s-request-%x", f.replica.member.Options().Fleet, sum[:16])}
}

func (f *forwarder) send(ctx context.Context, controller string, req reconcile.Request) error {
	obj := leaseObject(f.nameOf(controller, req))
	obj.SetLabels(map[string]string{f.label: strconv.Itoa(requestKey(req).Partition())})
	obj.SetAnnotations(map[string]string{
		controllerAnnotation: controller, namespaceAnnotation: req.Namespace, nameAnnotation: req.Name, nonceAnnotation: rand.Text(),
	})
	err := f.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("shardfleet"), client.ForceOwnership)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("forwarding the request to its owner: %w", err)
	}
	return nil
}

// source enqueues what other replicas send to a controller.
func (f *forwarder) source(controller string) source.Source {
	enqueue := func(obj forwardedRequest, q queue) {
		if obj.Annotations[controllerAnnotation] == controller {
			q.Add(requestIn(obj))
		}
	}
	return f.received.Source(handler.TypedFuncs[forwardedRequest, reconcile.Request]{
		CreateFunc: func(_ context.Context, e event.TypedCreateEvent[forwardedRequest], q queue) { enqueue(e.Object, q) },
		UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[forwardedRequest], q queue) { enqueue(e.ObjectNew, q) },
	})
}

// pending returns nil unless req has been forwarded to this replica.
func (f *forwarder) pending(controller string, req reconcile.Request) forwardedRequest {
	store := f.received.store
	store.mu.RLock()
	defer store.mu.RUnlock()
	if len(store.byKey[requestKey(req)]) == 0 {
		return nil
	}
	return store.objects[f.nameOf(controller, req)]
}

// finish deletes a request, unless it has been sent again since.
func (f *forwarder) finish(ctx context.Context, served forwardedRequest) error {
	err := f.replica.client.Delete(ctx, leaseObject(client.ObjectKeyFromObject(served)), client.Preconditions{ResourceVersion: &served.ResourceVersion})
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
