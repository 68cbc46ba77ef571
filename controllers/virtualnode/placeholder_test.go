package virtualnode

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPlaceholder(t *testing.T) {
	evicted := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{}}}
	for name, c := range map[string]struct {
		pod                       *corev1.Pod
		cordoned, empty, draining bool
		want                      placeholderStep
	}{
		"a Node gets one":                  {want: createPlaceholder},
		"which is shown to run":            {pod: &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodPending}}, want: showPlaceholder},
		"a cordon moves no Job":            {pod: &corev1.Pod{}, cordoned: true},
		"nor does an eviction alone":       {pod: evicted, want: removePlaceholder},
		"both do":                          {pod: evicted, cordoned: true, draining: true},
		"until the worker is empty":        {pod: evicted, cordoned: true, empty: true, want: removePlaceholder},
		"a drained Node has none":          {cordoned: true, empty: true},
		"but a cordoned one with Jobs has": {cordoned: true, want: createPlaceholder},
	} {
		if step, draining := decidePlaceholder(c.pod, c.cordoned, c.empty); step != c.want || draining != c.draining {
			t.Errorf("%s: got step %d and draining %t", name, step, draining)
		}
	}
}
