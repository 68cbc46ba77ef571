package preempt

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
)

func cpu(n int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(n, resource.DecimalSI)}
}

func TestVictims(t *testing.T) {
	// Each holder is a priority and its cpu. Later ones have run for less time.
	for name, c := range map[string]struct {
		holders    [][2]int32
		free, need int64
		want       []string
		found      bool
	}{
		"none if there is room":     {[][2]int32{{0, 2}}, 2, 2, nil, true},
		"the lowest priority":       {[][2]int32{{1, 2}, {0, 2}, {2, 2}}, 0, 2, []string{"1"}, true},
		"the newest of equals":      {[][2]int32{{0, 2}, {0, 2}}, 0, 2, []string{"1"}, true},
		"one large before two":      {[][2]int32{{0, 4}, {0, 2}, {0, 2}}, 0, 4, []string{"0"}, true},
		"none that could be spared": {[][2]int32{{0, 1}, {1, 3}}, 0, 3, []string{"1"}, true},
		"never an equal":            {[][2]int32{{0, 1}, {5, 3}}, 0, 3, nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			var all Tiers
			for i, h := range c.holders {
				w := &v1alpha1.QueuedWorkload{}
				w.Name, w.Spec.Priority, w.Status.Assignment = fmt.Sprint(i), h[0], &v1alpha1.Assignment{Time: metav1.Unix(int64(i), 0)}
				all.Add(&Holder{w, flavor.In("f", cpu(int64(h[1])))})
			}
			room, need := flavor.In("f", cpu(c.free)), flavor.In("f", cpu(c.need))
			tiers, _, found := all.Needed(5, room, func(rooms ...flavor.Amounts) (flavor.Choice, bool) { return nil, rooms[0].Covers(need) })
			var got []string
			if found {
				for _, h := range tiers.Victims(room, need) {
					got = append(got, h.Name)
					if all.Remove(h); slices.Contains(all.Victims(room, need), h) {
						t.Errorf("%s is chosen twice", h.Name)
					}
				}
			}
			if found != c.found || !slices.Equal(got, c.want) {
				t.Errorf("got %v and %t, want %v and %t", got, found, c.want, c.found)
			}
		})
	}
}
