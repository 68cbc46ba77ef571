package forecast

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// full is the message of a Workload that its ClusterQuotas have turned away. Nobody reads it.
const full = "full"

// tenants is the ClusterQuotas, as the pool's Jobs on workers change them. On the hub they hold back pods, and not Jobs.
type tenants struct {
	scheduler.Tenants
	// gained is what has come free since they last reported.
	gained flavor.Amounts
	// refunded means that room has come free since the last answer.
	refunded bool
}

func newTenants(now scheduler.Tenants) *tenants {
	return &tenants{Tenants: now, gained: flavor.Amounts{}}
}

func (t *tenants) Free(namespace string) flavor.Amounts {
	free := flavor.Amounts{}
	free.Add(t.Tenants.Free(namespace))
	free.Add(t.gained)
	return free
}

// charge admits an assigned Workload, or has it wait for its ClusterQuotas.
func (t *tenants) charge(w *v1alpha1.QueuedWorkload) {
	if w.Admitted() {
		return
	}
	if cost := t.Cost(w, w.Flavors()); len(cost) == 0 || cost.Within(t.Free(w.Namespace)) {
		t.gained.Subtract(cost)
		workload.Charge(w)
	} else {
		workload.WaitForQuota(w, &v1alpha1.QuotaWait{Message: full, Flavors: w.Flavors()})
	}
}

func (t *tenants) refund(w *v1alpha1.QueuedWorkload) {
	if w.Admitted() && workload.Cluster(w) != "" {
		cost := t.Cost(w, w.Flavors())
		t.gained.Add(cost)
		t.refunded = t.refunded || len(cost) > 0
	}
}

// answer returns changed copies of the waiting Workloads for which there is room now, or that had no answer yet.
func (t *tenants) answer(parked []*v1alpha1.QueuedWorkload, now time.Time) (answered []*v1alpha1.QueuedWorkload) {
	parked = slices.DeleteFunc(parked, func(w *v1alpha1.QueuedWorkload) bool {
		return w.Status.QuotaWait.Reason != "" || w.Status.QuotaWait.Message != "" && !t.refunded
	})
	slices.SortFunc(parked, workload.Compare)
	t.refunded = false
	promised := flavor.Amounts{}
	for _, w := range parked {
		cost, free := t.Cost(w, w.Flavors()), t.Free(w.Namespace)
		free.Subtract(promised)
		fits := cost.Within(free)
		if !fits && w.Status.QuotaWait.Message != "" {
			continue
		}
		w = w.DeepCopy()
		wait := w.Status.QuotaWait
		if wait.Message = full; fits {
			promised.Add(cost)
			wait.RoomSince, wait.FullFlavors = new(metav1.NewTime(now)), nil
		}
		workload.WaitForQuota(w, wait)
		answered = append(answered, w)
	}
	return answered
}
