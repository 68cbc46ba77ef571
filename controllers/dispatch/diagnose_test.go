package dispatch

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestLatestWarning(t *testing.T) {
	event := func(name string, uid types.UID, last int64) corev1.Event {
		return corev1.Event{InvolvedObject: corev1.ObjectReference{Name: name, UID: uid}, LastTimestamp: metav1.NewTime(time.Unix(last, 0))}
	}
	family := sets.New[types.UID]("copy", "pod")
	unrelated := []corev1.Event{event("train", "earlier", 99), event("train-2-abcde", "of train-2", 99), event("train-0", "", 99)}
	if got := latestWarning(unrelated, family); got != nil {
		t.Errorf("got a warning about %v", got.InvolvedObject)
	}
	events := slices.Concat(unrelated, []corev1.Event{event("train", "copy", 30), event("train-abcde", "pod", 20)})
	if got := latestWarning(events, family); got == nil || got.InvolvedObject.UID != "copy" {
		t.Errorf("got %v, want the one that was last repeated", got)
	}
}
