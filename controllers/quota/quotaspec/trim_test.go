package quotaspec

import (
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

func TestTrimmingKeepsTheCostOfAPodThatIsBeingResized(t *testing.T) {
	q := compiled(spec{Hard: list("requests.cpu=99 requests.memory=1Ti limits.cpu=99")})
	random := rand.New(rand.NewPCG(1, 1))
	sizes := []resources.List{nil, list("cpu=1"), list("cpu=2"), list("cpu=1 memory=1Gi")}
	dropped := 0
	for range 2000 {
		pod, usual := &corev1.Pod{}, sizes[random.IntN(len(sizes))]
		size := func() resources.List {
			if random.IntN(6) == 0 {
				return sizes[random.IntN(len(sizes))]
			}
			return usual
		}
		container := func(name string) (corev1.Container, corev1.ContainerStatus) {
			return corev1.Container{Name: name, Resources: corev1.ResourceRequirements{Requests: size(), Limits: size()}},
				corev1.ContainerStatus{Name: name, AllocatedResources: size(), Resources: &corev1.ResourceRequirements{Requests: size(), Limits: size()}}
		}
		sidecar, sidecarStatus := container("sidecar")
		sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		main, mainStatus := container("main")
		pod.Spec = corev1.PodSpec{InitContainers: []corev1.Container{sidecar}, Containers: []corev1.Container{main}}
		pod.Status = corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{sidecarStatus}, ContainerStatuses: []corev1.ContainerStatus{mainStatus}}
		if random.IntN(4) == 0 {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
		}

		trimmed := Trim(pod.DeepCopy())
		want, _ := q.Cost(pod)
		if got, _ := q.Cost(trimmed); !resources.Equal(got, want) {
			t.Fatalf("trimmed, it costs %q and not %q: %v", resources.String(got), resources.String(want), pod)
		}
		if trimmed.Status.ContainerStatuses == nil {
			dropped++
		}
	}
	if dropped == 0 {
		t.Error("every pod kept its containers' statuses")
	}
}

func TestSiblingsShareOnlyWhatIsEqual(t *testing.T) {
	pod := func(name, cpu string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, GenerateName: "web-", Labels: map[string]string{"name": name}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: list("cpu=" + cpu)}}}},
		}
	}
	siblings := NewSiblings()
	first := siblings.Trim(pod("a", "1"))
	for _, next := range []struct {
		name, cpu string
		shares    bool
	}{{"b", "1", true}, {"c", "2", false}} {
		got := siblings.Trim(pod(next.name, next.cpu))
		if diff := cmp.Diff(Trim(pod(next.name, next.cpu)), got); diff != "" {
			t.Errorf("pod %s (-alone +beside its siblings):\n%s", next.name, diff)
		}
		if shares := &got.Spec.Containers[0] == &first.Spec.Containers[0]; shares != next.shares {
			t.Errorf("pod %s shares its containers: %t", next.name, shares)
		}
	}
}
