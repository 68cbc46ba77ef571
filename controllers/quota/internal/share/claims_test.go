package share

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheSchedulersClaimIsFreeOnlyWhileItsPodPays(t *testing.T) {
	for what, tc := range map[string]struct {
		owned, named bool
		pod, want    phase
		refused      bool
	}{
		"its pod runs":               {owned: true, pod: running, want: idle},
		"its pod has ended":          {owned: true, pod: idle, want: running},
		"it has lost its owner":      {pod: running, want: running},
		"an admitted pod names it":   {named: true, pod: running, want: running},
		"a pod at the gate names it": {named: true, pod: gated, want: running, refused: true},
	} {
		pod, claim := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "pod"}}, &resourcev1.ResourceClaim{}
		claim.Name, claim.Annotations = "x", map[string]string{resourcev1.ExtendedResourceClaimAnnotation: "true"}
		if tc.owned {
			claim.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))}
		}
		if tc.named {
			pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{ResourceClaimName: &claim.Name}}
		}
		got := withClaims([]consumer{{Object: pod, pod: pod, phase: tc.pod}}, []*resourcev1.ResourceClaim{claim}, true)
		if got[1].phase != tc.want || (got[0].missingClaim != nil) != tc.refused {
			t.Errorf("%s: the claim's phase is %d, want %d, and the pod is held by: %v", what, got[1].phase, tc.want, got[0].missingClaim)
		}
	}
}
