package quotaspec

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Charged reports whether a claim has its devices, or may be allocated them.
func Charged(claim *resourcev1.ResourceClaim) bool {
	mark, marked := claim.Annotations[v1alpha1.ChargedAnnotation]
	return claim.Status.Allocation != nil || marked && mark == string(claim.UID)
}

// MadeFor returns the pod for which a claim was made, from a template or by the scheduler, if any.
func MadeFor(claim *resourcev1.ResourceClaim) types.UID {
	if owner := metav1.GetControllerOfNoCopy(claim); owner != nil && owner.APIVersion == "v1" && owner.Kind == "Pod" {
		return owner.UID
	}
	return ""
}

// ServesRequests reports whether the scheduler made a claim for the extended resources that a pod requests.
func ServesRequests(claim *resourcev1.ResourceClaim) bool {
	return claim.Annotations[resourcev1.ExtendedResourceClaimAnnotation] == "true"
}

// ClaimNames returns the names of a pod's ResourceClaims. It fails, with those that it knows, while one
// has yet to be made from its template.
func ClaimNames(pod *corev1.Pod) (names []string, err error) {
	for _, claim := range pod.Spec.ResourceClaims {
		name := claim.ResourceClaimName
		if template := claim.ResourceClaimTemplateName; template != nil {
			statuses := pod.Status.ResourceClaimStatuses
			if i := slices.IndexFunc(statuses, func(s corev1.PodResourceClaimStatus) bool { return s.Name == claim.Name }); i >= 0 {
				name = statuses[i].ResourceClaimName
			} else {
				err = fmt.Errorf("no ResourceClaim has been made from the ResourceClaimTemplate %q yet", *template)
			}
		}
		if name != nil && !slices.Contains(names, *name) {
			names = append(names, *name)
		}
	}
	return names, err
}

// TrimClaim returns the parts of claim that this package reads.
func TrimClaim(claim *resourcev1.ResourceClaim) *resourcev1.ResourceClaim {
	trimmed := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{
		Name: claim.Name, Namespace: claim.Namespace, UID: claim.UID, ResourceVersion: claim.ResourceVersion,
		OwnerReferences: claim.OwnerReferences, CreationTimestamp: claim.CreationTimestamp, DeletionTimestamp: claim.DeletionTimestamp,
	}}
	for _, key := range []string{v1alpha1.ChargedAnnotation, resourcev1.ExtendedResourceClaimAnnotation} {
		if value, ok := claim.Annotations[key]; ok {
			metav1.SetMetaDataAnnotation(&trimmed.ObjectMeta, key, value)
		}
	}
	for _, request := range claim.Spec.Devices.Requests {
		var kept resourcev1.DeviceRequest
		if r := request.Exactly; r != nil {
			kept.Exactly = &resourcev1.ExactDeviceRequest{DeviceClassName: r.DeviceClassName, AllocationMode: r.AllocationMode, Count: r.Count}
		}
		for _, r := range request.FirstAvailable {
			kept.FirstAvailable = append(kept.FirstAvailable,
				resourcev1.DeviceSubRequest{DeviceClassName: r.DeviceClassName, AllocationMode: r.AllocationMode, Count: r.Count})
		}
		trimmed.Spec.Devices.Requests = append(trimmed.Spec.Devices.Requests, kept)
	}
	if claim.Status.Allocation != nil {
		trimmed.Status.Allocation = &resourcev1.AllocationResult{}
	}
	return trimmed
}
