package worker

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/jobkind"
)

// kinds lists what the fleet uses on a worker. Discovery would cost requests that no context bounds.
func kinds(jobs ...*jobkind.Kind) meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Node"), meta.RESTScopeRoot)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
	for _, kind := range []string{"ConfigMap", "Event", "PersistentVolumeClaim", "Pod", "Secret", "Service", "ServiceAccount"} {
		mapper.Add(corev1.SchemeGroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	for _, kind := range []string{"ResourceClaim", "ResourceClaimTemplate"} {
		mapper.Add(schema.GroupVersionKind{Group: "resource.k8s.io", Version: "v1", Kind: kind}, meta.RESTScopeNamespace)
	}
	for group, kind := range map[string]string{"node.k8s.io": "RuntimeClass", "scheduling.k8s.io": "PriorityClass", "storage.k8s.io": "StorageClass"} {
		mapper.Add(schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind}, meta.RESTScopeRoot)
	}
	for _, kind := range jobs {
		mapper.AddSpecific(kind.GroupVersionKind, kind.GroupVersionResource(), kind.GroupVersionResource(), meta.RESTScopeNamespace)
		for _, source := range kind.Sources {
			resource, scope := kind.GroupVersion().WithResource(source.Resource), meta.RESTScopeRoot
			if source.Namespaced {
				scope = meta.RESTScopeNamespace
			}
			mapper.AddSpecific(kind.GroupVersion().WithKind(source.Kind), resource, resource, scope)
		}
	}
	return mapper
}

// ClientFor is [Connection.Client] for other kinds of job than those that are enabled.
func (c *Connection) ClientFor(jobs ...*jobkind.Kind) (client.WithWatch, error) {
	return client.NewWithWatch(c.config, client.Options{HTTPClient: c.http, Scheme: decodable(), Mapper: kinds(jobs...)})
}

// Groups returns the worker's API groups, other than the core one.
func (c *Connection) Groups(ctx context.Context) ([]metav1.APIGroup, error) {
	var list metav1.APIGroupList
	if err := c.discover(ctx, &list); err != nil {
		return nil, err
	} else if len(list.Groups) == 0 {
		return nil, errNotKubernetes
	}
	return list.Groups, nil
}

// Discover returns a resource under which the worker serves a kind. It is empty only if the API server
// itself says that there is none, in any version.
func (c *Connection) Discover(ctx context.Context, kind schema.GroupKind) (schema.GroupVersionResource, error) {
	var none schema.GroupVersionResource
	groups, err := c.Groups(ctx)
	i := slices.IndexFunc(groups, func(g metav1.APIGroup) bool { return g.Name == kind.Group })
	if i < 0 {
		return none, err
	}
	for _, version := range groups[i].Versions {
		var served metav1.APIResourceList
		if err := c.discover(ctx, &served, kind.Group, version.Version); err != nil {
			return none, err
		}
		for _, r := range served.APIResources {
			if r.Kind == kind.Kind && !strings.Contains(r.Name, "/") {
				return schema.GroupVersionResource{Group: kind.Group, Version: version.Version, Resource: r.Name}, nil
			}
		}
	}
	return none, nil
}

func (c *Connection) discover(ctx context.Context, into runtime.Object, path ...string) error {
	api, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, c.http)
	if err != nil {
		return err
	}
	return api.RESTClient().Get().AbsPath("/apis").Suffix(path...).Do(ctx).Into(into)
}
