package convert

import (
	"strings"
	"testing"
)

func TestALimitThatNothingCountsAgainstIsLost(t *testing.T) {
	const (
		forPods   = "scopes: [NotTerminating], "
		forClaims = "scopeSelector: {matchExpressions: [{scopeName: VolumeAttributesClass, operator: Exists}]}, "
		gold      = "gold.storageclass.storage.k8s.io/"
		devices   = "gpu.example.com.deviceclass.resource.k8s.io/devices"
	)
	for _, tc := range []struct{ scope, kept, lost string }{
		{
			"",
			"requests.nvidia.com/gpu requests.deviceclass.resource.kubernetes.io/gpu hugepages-2Mi requests.hugepages-1Gi count/pods count/endpoints " +
				"count/deployments.apps count/ingresses.networking.k8s.io count/networkpolicies.networking.k8s.io count/widgets.example.com " +
				gold + "requests.storage " + gold + "persistentvolumeclaims " + devices,
			"openshift.io/images openshift.io/image-tags nvidia.com/gpu limits.nvidia.com/gpu requests.kubernetes.io/x limits.hugepages-2Mi " +
				"count/deployments count/deployment.apps count/deployments.extensions count/nodes count/events " + gold + "limits.storage",
		},
		{forPods, "pods count/pods requests.nvidia.com/gpu", "count/jobs.batch count/persistentvolumeclaims openshift.io/imagestreams " + gold + "requests.storage " + devices},
		{forClaims, "requests.storage count/persistentvolumeclaims " + gold + "requests.storage", "count/pods count/services requests.nvidia.com/gpu"},
	} {
		for want, keys := range []string{tc.kept, tc.lost} {
			for key := range strings.FieldsSeq(keys) {
				result, err := convertText(t, native("a/r", tc.scope+"hard: {"+key+": 1}"), "")
				if err != nil {
					t.Fatalf("%s%s: %v", tc.scope, key, err)
				}
				if kept := strings.Contains(render(t, result.Objects), key); result.Losses() != want || kept != (want == 0) {
					t.Errorf("%s%s: kept is %t, with the findings %v", tc.scope, key, kept, result.Findings)
				}
			}
		}
	}
}
