package order

import (
	"maps"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func job(namespace, name string, priority int32, second int64) *v1alpha1.QueuedWorkload {
	return &v1alpha1.QueuedWorkload{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       v1alpha1.QueuedWorkloadSpec{Priority: priority, Created: metav1.Unix(second, 0)},
	}
}

func TestSort(t *testing.T) {
	pending := []*v1alpha1.QueuedWorkload{job("n", "new", 0, 2), job("n", "running", -1, 4), job("n", "old", 0, 1), job("n", "urgent", 1, 3)}
	var got []string
	for _, w := range Sort(pending, func(w *v1alpha1.QueuedWorkload) bool { return w.Name == "running" }) {
		got = append(got, w.Name)
	}
	if want := []string{"running", "urgent", "old", "new"}; !slices.Equal(got, want) || pending[0].Name != "new" {
		t.Errorf("got %v, want %v and the argument unchanged", got, want)
	}
}

func TestBatch(t *testing.T) {
	for name, c := range map[string]struct {
		strategy             v1alpha1.QueueingStrategy
		left, flood, podSets int
		want                 map[string]int
		full                 bool
	}{
		"a few all fit":                  {flood: 3, podSets: 1, want: map[string]int{"flood": 3, "late": 1}},
		"a flood leaves a place":         {flood: 500, podSets: 1, want: map[string]int{"flood": 63, "late": 1}, full: true},
		"unless the order is strict":     {strategy: v1alpha1.StrictFIFO, flood: 500, podSets: 1, want: map[string]int{"flood": 64}, full: true},
		"pod sets bound it too":          {flood: 500, podSets: 8, want: map[string]int{"flood": 15, "late": 1}, full: true},
		"earlier entries keep their own": {left: 62, flood: 3, podSets: 1, want: map[string]int{"": 62, "flood": 2}, full: true},
	} {
		t.Run(name, func(t *testing.T) {
			pending := append(slices.Repeat([]*v1alpha1.QueuedWorkload{job("flood", "", 0, 0)}, c.flood), job("late", "", 0, 0))
			b := NewBatch(make([]v1alpha1.AssignmentSetAside, c.left), pending, c.strategy)
			for i := 0; i < len(pending) && b.Visit(pending[i]); i++ {
				b.Offer(v1alpha1.AssignmentSetAside{Namespace: pending[i].Namespace, PodSets: make([]v1alpha1.PodSetAssignment, c.podSets)})
			}
			entries, full := b.Close()
			got := map[string]int{}
			for _, entry := range entries {
				got[entry.Namespace]++
			}
			if !maps.Equal(got, c.want) || full != c.full {
				t.Errorf("got %v and full %t, want %v and %t", got, full, c.want, c.full)
			}
		})
	}
}
