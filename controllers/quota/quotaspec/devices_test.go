package quotaspec

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

const implicit = resourcev1.ResourceDeviceClassPrefix

// Two classes have the name x.io/gpu, and one has none.
var someClasses = NewDeviceClasses([]*resourcev1.DeviceClass{
	{ObjectMeta: metav1.ObjectMeta{Name: "new", CreationTimestamp: metav1.Unix(2, 0)}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new("x.io/gpu")}},
	{ObjectMeta: metav1.ObjectMeta{Name: "old", CreationTimestamp: metav1.Unix(1, 0)}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new("x.io/gpu")}},
	{ObjectMeta: metav1.ObjectMeta{Name: "plain"}},
})

func deviceQuota() *Quota {
	return compiled(spec{Hard: list("requests.x.io/gpu=99 requests." + implicit + "new=99 requests." + implicit + "old=99 requests." + implicit + "plain=99")}).With(someClasses)
}

func brief(cost resources.List) string {
	return strings.NewReplacer("requests.", "", implicit, "class/").Replace(resources.String(cost))
}

func TestARequestForDevicesCostsUnderBothNames(t *testing.T) {
	for requests, want := range map[string]string{
		"x.io/gpu=2":                       "class/new 2, x.io/gpu 2",
		implicit + "old=2":                 "class/old 2, x.io/gpu 2",
		implicit + "plain=2":               "class/plain 2",
		"x.io/gpu=1 " + implicit + "new=2": "class/new 3, x.io/gpu 3",
	} {
		template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: list(requests)}}}}}
		ofPod, _ := deviceQuota().Cost(&corev1.Pod{Spec: template.Spec})
		ofJob, _ := deviceQuota().WorkloadCost(&v1alpha1.QueuedWorkload{Spec: v1alpha1.QueuedWorkloadSpec{PodSets: []v1alpha1.PodSet{{Count: 1, Template: template}}}}, nil)
		if brief(ofPod) != want || brief(ofJob) != want {
			t.Errorf("%s costs %q in a pod and %q in a Job, want %q", requests, brief(ofPod), brief(ofJob), want)
		}
	}
}

func TestClaimCost(t *testing.T) {
	for classes, want := range map[string]string{
		"old":        "class/old 2, x.io/gpu 2",
		"old new":    "class/new 2, class/old 2, x.io/gpu 4",
		"plain":      "class/plain 2",
		"plain gone": `class/plain 2: ResourceClaim "c" names the DeviceClass "gone", which does not exist`,
	} {
		claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: "c"}}
		for class := range strings.FieldsSeq(classes) {
			claim.Spec.Devices.Requests = append(claim.Spec.Devices.Requests, resourcev1.DeviceRequest{Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: class, Count: 2}})
		}
		cost, err := deviceQuota().ClaimCost(TrimClaim(claim))
		got := brief(cost)
		if err != nil {
			got += ": " + err.Error()
		}
		if got != want {
			t.Errorf("a claim for %s costs %q, want %q", classes, got, want)
		}
	}
}
