package workload

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// Total returns what so many pods of a set request, and their number.
func Total(set v1alpha1.PodSet, count int32) resources.List {
	sum := make(resources.List, len(set.Requests)+1)
	for name, each := range set.Requests {
		all := each.DeepCopy()
		all.Mul(int64(count)) // It goes over to big numbers rather than overflow.
		if all.Sign() > 0 {
			sum[name] = all
		}
	}
	resources.Set(sum, corev1.ResourcePods, *resource.NewQuantity(int64(count), resource.DecimalSI))
	return sum
}

// Counts is a number of pods for each pod set.
type Counts map[string]int32

func countsOf(sets []v1alpha1.PodSet) Counts {
	counts := make(Counts, len(sets))
	for _, set := range sets {
		counts[set.Name] = set.Count
	}
	return counts
}

// Priced returns how many pods w was admitted for.
func Priced(w *v1alpha1.QueuedWorkload) Counts { return countsOf(w.Spec.PodSets) }

// Held returns how many of those it holds room for.
func Held(w *v1alpha1.QueuedWorkload) Counts { return countsOf(w.HeldPodSets()) }

// Covers reports whether the room is enough for all that a Job will run at once.
func (room Counts) Covers(needs map[string]jobkind.Need) bool {
	for name, need := range needs {
		if need.ToRun > room[name] {
			return false
		}
	}
	return true
}

// ToHold returns how many pods w should hold room for, given its started Job's needs. That never
// rises, since the room may have gone to others.
func ToHold(w *v1alpha1.QueuedWorkload, needs map[string]jobkind.Need) Counts {
	counts := Held(w)
	for _, set := range w.Spec.PodSets {
		need, known := needs[set.Name]
		if !known || need.Present == nil && need.Count != set.Count {
			continue // The pods that an edit has made needless may still be there.
		}
		counts[set.Name] = min(counts[set.Name], max(need.ToRun, ptr.Deref(need.Present, 0)))
	}
	return counts
}

// Hold has w's assignment hold room for so many pods. A pod set that is not named gets none.
func Hold(w *v1alpha1.QueuedWorkload, counts Counts) {
	for _, set := range w.Spec.PodSets {
		for i := range w.Status.Assignment.PodSets {
			given := &w.Status.Assignment.PodSets[i]
			if given.Name != set.Name {
				continue
			}
			count := counts[set.Name]
			if given.Count = &count; count == set.Count {
				given.Count = nil
			}
			total := Total(set, count)
			for name := range given.Usage {
				given.Usage[name] = total[name]
			}
		}
	}
}
