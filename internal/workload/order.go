package workload

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Rank is a place in line, for a Job in its queue or for a Job or a pod at a quota.
type Rank struct {
	Priority int32
	Created  metav1.Time
}

// RankOf returns a Workload's.
func RankOf(w *v1alpha1.QueuedWorkload) Rank { return Rank{w.Spec.Priority, w.Spec.Created} }

// Compare puts the higher priority first, and then the older.
func (r Rank) Compare(other Rank) int {
	return cmp.Or(cmp.Compare(other.Priority, r.Priority), r.Created.Compare(other.Created.Time))
}

// Compare is the order of a queue. Times are whole seconds. Within one, Jobs that a script numbers come
// in the order of their names.
func Compare(a, b *v1alpha1.QueuedWorkload) int {
	if order := RankOf(a).Compare(RankOf(b)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Spec.Job.Name, b.Spec.Job.Name), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
