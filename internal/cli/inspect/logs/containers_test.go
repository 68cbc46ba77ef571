package logs

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestLogsOf(t *testing.T) {
	var (
		running = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
		ended   = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
	)
	waiting := func(reason string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	}
	pod := func(name string, created int64, setup corev1.ContainerState, main corev1.ContainerStatus) *corev1.Pod {
		main.Name = "main"
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(time.Unix(created, 0))},
			Spec:       corev1.PodSpec{InitContainers: []corev1.Container{{Name: "setup"}}, Containers: []corev1.Container{{Name: "main"}}},
			Status:     corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{{Name: "setup", State: setup}}, ContainerStatuses: []corev1.ContainerStatus{main}},
		}
	}
	pods := []*corev1.Pod{
		pod("a", 3, waiting("ErrImagePull"), corev1.ContainerStatus{}),
		pod("b", 2, ended, corev1.ContainerStatus{State: waiting("CrashLoopBackOff"), LastTerminationState: ended, RestartCount: 2}),
		pod("c", 1, ended, corev1.ContainerStatus{State: running}),
	}
	for name, test := range map[string]struct {
		container     string
		previous      bool
		logs, waiting string
	}{
		"oldest pod first, and init containers first": {"", false, "c/setup c/main+ b/setup b/main ", "[pod/a/setup (ErrImagePull) pod/a/main]"},
		"one container":             {"main", false, "c/main+ b/main ", "[pod/a/main]"},
		"only those that restarted": {"", true, "b/main ", "[]"},
	} {
		t.Run(name, func(t *testing.T) {
			logs, waiting := logsOf(pods, test.container, test.previous)
			got := ""
			for _, l := range logs {
				got += l.pod + "/" + l.container + map[bool]string{true: "+"}[l.growing] + " "
			}
			if got != test.logs || fmt.Sprint(waiting) != test.waiting {
				t.Errorf("got %q and %v, want %q and %s", got, waiting, test.logs, test.waiting)
			}
		})
	}
}
