package lend

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
)

const unset = -1

func cpu(n int64) corev1.ResourceList {
	if n == unset {
		return nil
	}
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(n, resource.DecimalSI)}
}

func TestBook(t *testing.T) {
	type member struct{ quota, borrowing, lending, uses int64 }
	// Each result is for the first queue, but lent, which is for the second.
	for name, c := range map[string]struct {
		a, b                            member
		own                             int64
		available, most, borrowed, lent int64
	}{
		"all that is idle":                {member{4, unset, unset, 5}, member{6, unset, unset, 2}, 0, 3, 10, 1, 1},
		"up to the borrowing limit":       {member{4, 2, unset, 5}, member{6, unset, unset, 0}, 0, 1, 6, 1, 1},
		"up to the other's lending limit": {member{4, unset, unset, 5}, member{6, unset, 2, 1}, 0, 1, 6, 1, 1},
		"what it keeps is never lent":     {member{4, unset, 1, 0}, member{6, unset, unset, 7}, 0, 3, 10, 0, 0},
		"even if the cohort has shrunk":   {member{4, unset, 1, 0}, member{6, unset, unset, 20}, 0, 3, 10, 0, 0},
		"the cohort's own room is first":  {member{0, unset, unset, 4}, member{6, unset, unset, 0}, 3, 5, 9, 4, 1},
		"only what it lists":              {member{unset, unset, unset, 0}, member{6, unset, unset, 0}, 3, 0, 0, 0, 0},
		"a negative quota is none":        {member{-5, unset, unset, 0}, member{6, unset, unset, 0}, 0, 6, 6, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var queues []*v1alpha1.ClusterQueue
			for name, m := range map[string]member{"a": c.a, "b": c.b} {
				q := &v1alpha1.ClusterQueue{}
				q.Name, q.Spec.Flavors = name, []v1alpha1.Flavor{{Name: "f", Quota: cpu(m.quota), BorrowingLimit: cpu(m.borrowing), LendingLimit: cpu(m.lending)}}
				queues = append(queues, q)
			}
			empty := NewBook(queues, []v1alpha1.CohortFlavor{{Name: "f", Quota: cpu(c.own)}})
			book := empty.Clone()
			book.Take("a", flavor.In("f", cpu(c.a.uses+3)))
			book.Take("b", flavor.In("f", cpu(c.b.uses)))
			book.Return("a", flavor.In("f", cpu(3)))
			book.Clone().Take("a", flavor.In("f", cpu(1)))

			of := func(room flavor.Room) int64 {
				return new(room.Of(flavor.Slot{Flavor: "f", Resource: corev1.ResourceCPU})).Value()
			}
			got := [4]int64{of(book.Available("a")), of(empty.Available("a")), of(book.Borrowed("a")), of(book.Lent()["b"])}
			if want := [4]int64{c.available, c.most, c.borrowed, c.lent}; got != want {
				t.Errorf("available, most, borrowed and lent are %v, want %v", got, want)
			}
		})
	}
}
