package worker

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	for _, kind := range []string{"ConfigMap", "Event", "PersistentVolumeClaim", "Pod", "Secret", "ServiceAccount"} {
		mapper.Add(corev1.SchemeGroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	for _, kind := range jobs {
		mapper.AddSpecific(kind.GroupVersionKind, kind.GroupVersionResource(), kind.GroupVersionResource(), meta.RESTScopeNamespace)
	}
	return mapper
}

// ClientFor is [Connection.Client] for other kinds of job than those that are enabled.
func (c *Connection) ClientFor(jobs ...*jobkind.Kind) (client.WithWatch, error) {
	return client.NewWithWatch(c.config, client.Options{HTTPClient: c.http, Scheme: decodable(), Mapper: kinds(jobs...)})
}

// Discover returns a resource under which the worker serves a kind. It is empty only if the API server
// itself says that there is none, in any version.
func (c *Connection) Discover(ctx context.Context, kind schema.GroupKind) (schema.GroupVersionResource, error) {
	var none schema.GroupVersionResource
	api, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, c.http)
	if err != nil {
		return none, err
	}
	var groups metav1.APIGroupList
	if err := api.RESTClient().Get().AbsPath("/apis").Do(ctx).Into(&groups); err != nil {
		return none, err
	} else if len(groups.Groups) == 0 {
		return none, errNotKubernetes
	}
	i := slices.IndexFunc(groups.Groups, func(g metav1.APIGroup) bool { return g.Name == kind.Group })
	if i < 0 {
		return none, nil
	}
	for _, version := range groups.Groups[i].Versions {
		var served metav1.APIResourceList
		if err := api.RESTClient().Get().AbsPath("/apis", kind.Group, version.Version).Do(ctx).Into(&served); err != nil {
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
