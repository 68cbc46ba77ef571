package demand

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// price returns what ResourceQuota charges for an object under q's scopes. Its own evaluators are in
// k8s.io/kubernetes, which cannot be imported. Objects that are only counted, such as Secrets, are
// never decoded.
func price(q *quotaspec.Quota, of schema.GroupResource, object []byte) (resources.List, error) {
	cost := resources.List{corev1.ResourceName(countPrefix + of.String()): count(1)}
	if of.Group == corev1.GroupName {
		cost[corev1.ResourceName(of.Resource)] = count(1)
	}
	scopes := quotaspec.Scopes(q.Spec)
	inScope := len(scopes) == 0
	var err error
	switch of {
	case services:
		var service corev1.Service
		err = json.Unmarshal(object, &service)
		priceService(cost, &service.Spec)
	case volumeClaims:
		var claim corev1.PersistentVolumeClaim
		err = json.Unmarshal(object, &claim)
		priceVolumeClaim(cost, &claim)
		inScope = volumeClaimInScope(scopes, &claim)
	case deviceClaims:
		var claim resourcev1.ResourceClaim
		err = json.Unmarshal(object, &claim)
		priceDeviceClaim(cost, &claim)
	case corev1.Resource("pods"):
		var pod corev1.Pod
		err = json.Unmarshal(object, &pod)
		inScope = q.InScope(&pod)
	}
	if err != nil || !inScope {
		return nil, err
	}
	return resources.Only(cost, q.NativeHard), nil
}

func count(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }

func priceService(cost resources.List, spec *corev1.ServiceSpec) {
	balanced := spec.Type == corev1.ServiceTypeLoadBalancer
	if balanced {
		cost[corev1.ResourceServicesLoadBalancers] = count(1)
	}
	var nodePorts int64
	for _, port := range spec.Ports {
		if spec.Type == corev1.ServiceTypeNodePort || balanced && (port.NodePort != 0 || ptr.Deref(spec.AllocateLoadBalancerNodePorts, true)) {
			nodePorts++
		}
	}
	cost[corev1.ResourceServicesNodePorts] = count(nodePorts)
}

func priceVolumeClaim(cost resources.List, claim *corev1.PersistentVolumeClaim) {
	size := resources.Clamp(claim.Spec.Resources.Requests)[corev1.ResourceStorage]
	if allocated := resources.Clamp(claim.Status.AllocatedResources)[corev1.ResourceStorage]; resources.Less(size, allocated) {
		size = allocated
	}
	size.RoundUp(0)
	cost[corev1.ResourceRequestsStorage] = size
	if class := storagehelpers.GetPersistentVolumeClaimClass(claim); class != "" {
		prefix := corev1.ResourceName(class + perStorageClass)
		cost[prefix+corev1.ResourceRequestsStorage], cost[prefix+corev1.ResourcePersistentVolumeClaims] = size, count(1)
	}
}

func priceDeviceClaim(cost resources.List, claim *resourcev1.ResourceClaim) {
	for class, devices := range quotaspec.ClaimedDevices(claim) {
		cost[class+corev1.ResourceName(corev1.ResourceClaimsPerClass)] = devices
	}
}

// volumeClaimInScope counts a claim under the class that it has, and under any that it is moving to.
func volumeClaimInScope(scopes []corev1.ScopedResourceSelectorRequirement, claim *corev1.PersistentVolumeClaim) bool {
	classes := []string{
		ptr.Deref(claim.Spec.VolumeAttributesClassName, ""),
		ptr.Deref(claim.Status.CurrentVolumeAttributesClassName, ""),
		ptr.Deref(claim.Status.ModifyVolumeStatus, corev1.ModifyVolumeStatus{}).TargetVolumeAttributesClassName,
	}
	return !slices.ContainsFunc(scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool {
		return scope.ScopeName != corev1.ResourceQuotaScopeVolumeAttributesClass || !quotaspec.MatchesClasses(scope, classes...)
	})
}
