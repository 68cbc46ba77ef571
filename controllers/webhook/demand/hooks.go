// Package demand holds a request that a managed ResourceQuota would refuse, and posts a demand for the
// quota controller, which moves room to where it is wanted.
package demand

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/route"
)

const (
	path      = "/demand"
	guardPath = "/unlimited"
	// timeout, in seconds, leaves a handler time to answer after maxWait.
	timeout = int32(maxWait/time.Second) + 4

	countPrefix     = "count/"
	perStorageClass = ".storageclass.storage.k8s.io/"
)

// The resources of which ResourceQuota counts more than the number.
var (
	services     = corev1.Resource("services")
	volumeClaims = corev1.Resource("persistentvolumeclaims")
	deviceClaims = resourcev1.Resource("resourceclaims")
)

// The resources of the fleet's own records in a tenant's namespace.
var (
	shares         = v1alpha1.GroupVersion.WithResource("quotashares").GroupResource()
	resourceQuotas = corev1.Resource("resourcequotas")
)

// Hooks returns what q needs in its namespaces: one hook for each resource that it limits, and a guard.
func Hooks(q *quotaspec.Quota) []route.Hook {
	var hooks []route.Hook
	guarded := sets.New[string]()
	for key := range q.NativeHard {
		limited := limitedBy(key)
		hook := route.Hook{
			Name: "demand", Path: path, Optional: true, Writes: true, Timeout: timeout,
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Group:      limited.Group, Resources: []string{limited.Resource},
		}
		switch limited {
		case services:
			hook.Operations = append(hook.Operations, registrationv1.Update)
			hook.When = "oldObject == null || object.spec != oldObject.spec"
		case volumeClaims:
			hook.Operations = append(hook.Operations, registrationv1.Update)
			hook.When = "oldObject == null || object.spec.resources != oldObject.spec.resources || " +
				"object.spec.?storageClassName != oldObject.spec.?storageClassName || " +
				"object.spec.?volumeAttributesClassName != oldObject.spec.?volumeAttributesClassName"
		case deviceClaims:
		default:
			hook.Version = "*"
		}
		if limited.Resource != "" {
			hooks = append(hooks, hook)
			guarded.Insert(strconv.QuoteToASCII(limited.Resource + "." + limited.Group)) // CEL reads Go's escapes.
		}
	}
	if len(hooks) == 0 {
		return nil
	}
	return append(hooks, route.Hook{
		Name: "new-namespace", Path: guardPath, Timeout: timeout, NamespaceLacks: v1alpha1.LimitedLabel, AfterUpgrade: true,
		Operations: []registrationv1.OperationType{registrationv1.Create},
		Group:      "*", Version: "*", Resources: []string{"*"},
		When: fmt.Sprintf("request.resource.resource + '.' + request.resource.group in [%s]", strings.Join(sets.List(guarded), ", ")),
	})
}

// limitedBy returns the resource whose requests a key of [quotaspec.Quota.NativeHard] can refuse.
func limitedBy(key corev1.ResourceName) schema.GroupResource {
	name := string(key)
	switch {
	case strings.HasPrefix(name, countPrefix):
		return schema.ParseGroupResource(strings.TrimPrefix(name, countPrefix))
	case key == corev1.ResourceRequestsStorage || strings.Contains(name, perStorageClass):
		return volumeClaims
	case strings.HasSuffix(name, corev1.ResourceClaimsPerClass):
		return deviceClaims
	case key == corev1.ResourceServicesNodePorts || key == corev1.ResourceServicesLoadBalancers:
		return services
	}
	return corev1.Resource(name)
}
