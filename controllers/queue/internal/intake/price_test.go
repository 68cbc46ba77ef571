package intake

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

func limitRange(request string) corev1.LimitRange {
	return corev1.LimitRange{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
		{Type: corev1.LimitTypeContainer, DefaultRequest: amounts("memory", request)},
	}}}
}

func TestPrice(t *testing.T) {
	type needs = corev1.ResourceRequirements
	s := stateOf(v1alpha1.RunOnWorkers, nil, nil)
	s.defaults = defaults{
		limitRanges:    []corev1.LimitRange{limitRange("2Mi"), limitRange("1Mi")},
		runtimeClasses: []nodev1.RuntimeClass{{ObjectMeta: metav1.ObjectMeta{Name: "vm"}, Overhead: &nodev1.Overhead{PodFixed: amounts("cpu", "250m")}}},
		priorityClasses: []schedulingv1.PriorityClass{
			{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 100},
			{ObjectMeta: metav1.ObjectMeta{Name: "b"}, Value: -2, GlobalDefault: true},
			{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Value: -1, GlobalDefault: true},
		},
	}
	type price struct {
		Requests, Obstacle string
		Priority           int32
	}
	for name, tc := range map[string]struct {
		edit func(*corev1.PodSpec)
		want price
	}{
		"the dearest LimitRange and the lowest default priority apply": {func(*corev1.PodSpec) {}, price{"cpu 1, memory 2Mi", "", -2}},
		"a limit comes before a default": {
			func(p *corev1.PodSpec) {
				p.Containers[0].Resources = needs{Limits: amounts("memory", "1Ki", "example.com/gpu", "2")}
			},
			price{"example.com/gpu 2, memory 1Ki", "", -2},
		},
		"a request of zero is a request": {
			func(p *corev1.PodSpec) {
				p.Containers[0].Resources = needs{Requests: amounts("memory", "0"), Limits: amounts("memory", "1Gi")}
			},
			price{"", "", -2},
		},
		"a sidecar adds, and an init container only raises": {
			func(p *corev1.PodSpec) {
				p.InitContainers = []corev1.Container{
					{Resources: needs{Requests: amounts("cpu", "1", "memory", "9Mi")}},
					{Resources: needs{Requests: amounts("cpu", "2")}, RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
				}
			},
			price{"cpu 3, memory 9Mi", "", -2},
		},
		"a pod's limit yields to its containers' requests": {
			func(p *corev1.PodSpec) { p.Resources = &needs{Limits: amounts("cpu", "8")} }, price{"cpu 1, memory 2Mi", "", -2},
		},
		"a RuntimeClass adds its overhead":  {func(p *corev1.PodSpec) { p.RuntimeClassName = new("vm") }, price{"cpu 1250m, memory 2Mi", "", -2}},
		"one that the hub lacks adds none":  {func(p *corev1.PodSpec) { p.RuntimeClassName = new("other") }, price{"cpu 1, memory 2Mi", "", -2}},
		"a class gives the priority":        {func(p *corev1.PodSpec) { p.PriorityClassName = "high" }, price{"cpu 1, memory 2Mi", "", 100}},
		"a number in the template does not": {func(p *corev1.PodSpec) { p.Priority = new(int32(999)) }, price{"cpu 1, memory 2Mi", "", -2}},
		"a missing class is waited for":     {func(p *corev1.PodSpec) { p.PriorityClassName = "gone" }, price{"cpu 1, memory 2Mi", events.ReasonNoPriorityClass, 0}},
		"a negative amount is refused": {
			func(p *corev1.PodSpec) { p.Containers[0].Resources.Requests = amounts("cpu", "-1") }, price{"", events.ReasonInvalidJob, 0},
		},
	} {
		t.Run(name, func(t *testing.T) {
			job := newJob(v1alpha1.RunOnWorkers)
			tc.edit(&job.Spec.Template.Spec)
			spec := s.specFor(stateOf(v1alpha1.RunOnWorkers, job, nil).job)
			got := price{Priority: spec.Priority}
			for _, set := range spec.PodSets {
				got.Requests += resources.String(set.Requests)
			}
			if spec.Obstacle != nil {
				got.Obstacle = spec.Obstacle.Reason
			}
			if diff := cmp.Diff(tc.want, got); diff != "" || (spec.ClusterQueue == "") != (spec.Obstacle != nil) {
				t.Errorf("in ClusterQueue %q (-want +got):\n%s", spec.ClusterQueue, diff)
			}
		})
	}
}

func TestATemplateKeepsOnlyCostAndPlace(t *testing.T) {
	required := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{}}}
	want := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		InitContainers: []corev1.Container{}, Containers: []corev1.Container{{Name: "work", Image: "work"}},
		NodeSelector: map[string]string{"disk": "ssd"}, Tolerations: []corev1.Toleration{{Key: "spot"}},
		ResourceClaims: []corev1.PodResourceClaim{{Name: "gpu"}},
		Affinity:       &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}},
	}}
	whole := want.DeepCopy()
	whole.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "TOKEN", Value: "secret"}}
	whole.Spec.Volumes = []corev1.Volume{{Name: "data"}}
	whole.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{{Weight: 1}}
	if diff := cmp.Diff(want, trim(whole)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
