package join

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ensureNamespace waits out the deletion that a leave has just begun.
func ensureNamespace(ctx context.Context, worker *cluster, name string) error {
	named := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	var told bool
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		namespace := blank(named)
		_, err := worker.find(ctx, namespace)
		ready := namespace.DeletionTimestamp == nil || worker.dryRun
		if !ready && !told {
			told = true
			worker.tell(named, "is being deleted; waiting to make it again")
		}
		return ready, err
	})
	if err != nil {
		if told && ctx.Err() != nil {
			return fmt.Errorf("the worker's namespace %s is still being deleted: %w", name, context.Cause(ctx))
		}
		return err
	}
	_, err = ensure(ctx, worker, named, func(namespace *corev1.Namespace) error {
		if namespace.ResourceVersion == "" {
			namespace.Labels = map[string]string{createdLabel: "true"}
		}
		return nil
	})
	return err
}

// removeNamespace deletes a namespace only if join created it and it is known to be empty.
func removeNamespace(ctx context.Context, worker *cluster, kinds discovery.DiscoveryInterface, name string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	found, err := worker.find(ctx, namespace)
	if !found || namespace.Labels[createdLabel] == "" || namespace.DeletionTimestamp != nil {
		return err
	}
	switch occupant, err := occupantOf(ctx, worker, kinds, name); {
	case err != nil:
		worker.tell(namespace, fmt.Sprintf("kept, as it may not be empty: %v", err))
	case occupant != nil:
		worker.tell(namespace, "kept, as it holds "+describe(occupant))
	default:
		return worker.remove(ctx, namespace)
	}
	return nil
}

// occupantOf returns any object in a namespace that Kubernetes did not put there, or nil.
func occupantOf(ctx context.Context, worker *cluster, kinds discovery.DiscoveryInterface, namespace string) (client.Object, error) {
	groups, err := kinds.ServerPreferredNamespacedResources()
	if err != nil {
		return nil, err
	}
	builtIn := map[string]string{"ServiceAccount": "default", "ConfigMap": "kube-root-ca.crt"}
	for _, group := range groups {
		for _, resource := range group.APIResources {
			if resource.Kind == "Event" || !slices.Contains(resource.Verbs, "list") || !slices.Contains(resource.Verbs, "delete") {
				continue
			}
			objects, err := listMetadata(ctx, worker, schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind), client.InNamespace(namespace), client.Limit(2))
			if err != nil {
				return nil, err
			}
			for _, obj := range objects {
				if obj.Name != builtIn[resource.Kind] {
					return obj, nil
				}
			}
		}
	}
	return nil, nil
}

func listMetadata(ctx context.Context, c *cluster, kind schema.GroupVersionKind, opts ...client.ListOption) ([]*metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := c.List(ctx, &list, opts...); err != nil {
		return nil, fmt.Errorf("cannot list the kind %s on the %s: %w", kind.Kind, c.role, err)
	}
	objects := make([]*metav1.PartialObjectMetadata, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
		objects[i].SetGroupVersionKind(kind)
	}
	return objects, nil
}
