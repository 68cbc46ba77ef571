package quotaspec

import (
	"hash/maphash"
	"maps"
	"reflect"
	"sync"
	"weak"

	corev1 "k8s.io/api/core/v1"
)

// Siblings lets cached pods that come from one template share its parts, which are most of their size.
// It is safe for concurrent use.
type Siblings struct {
	seed maphash.Seed

	mu sync.Mutex // guards latest
	// latest has a slot for each template. One that is taken by another only costs some sharing.
	latest [1 << 14]weak.Pointer[corev1.Pod]
}

// NewSiblings returns a Siblings that knows no pod.
func NewSiblings() *Siblings { return &Siblings{seed: maphash.MakeSeed()} }

// Trim is [Trim], for pods that will never be changed.
func (s *Siblings) Trim(pod *corev1.Pod) *corev1.Pod {
	pod = Trim(pod)
	slot := &s.latest[maphash.Comparable(s.seed, [2]string{pod.Namespace, pod.GenerateName})%uint64(len(s.latest))]
	s.mu.Lock()
	sibling := slot.Value()
	s.mu.Unlock()
	if sibling != nil {
		shareMap(&pod.Labels, sibling.Labels)
		shareMap(&pod.Annotations, sibling.Annotations)
		shareMap(&pod.Spec.NodeSelector, sibling.Spec.NodeSelector)
		shareSlice(&pod.OwnerReferences, sibling.OwnerReferences)
		shareSlice(&pod.Spec.InitContainers, sibling.Spec.InitContainers)
		shareSlice(&pod.Spec.Containers, sibling.Spec.Containers)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	*slot = weak.Make(pod)
	return pod
}

func shareMap(own *map[string]string, other map[string]string) {
	if maps.Equal(*own, other) {
		*own = other
	}
}

func shareSlice[T any](own *[]T, other []T) {
	if reflect.DeepEqual(*own, other) {
		*own = other
	}
}
