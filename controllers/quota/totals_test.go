package quota

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
)

func TestBusyQuotasShareOneBudget(t *testing.T) {
	const seconds = 1000
	for _, fleet := range []struct {
		quotas, namespaces int
		rest               time.Duration
	}{{1, 2000, statusCost}, {200, 10, 40 * time.Second}, {1000, 2, 45 * time.Second}} {
		all, now, copies := &totals{}, time.Now(), 0
		for second := range seconds {
			now = now.Add(time.Second)
			for i := range fleet.quotas {
				if (second+i)%5 == 0 {
					all.changed(&quotaspec.Quota{UID: types.UID(fmt.Sprint(i))}, fleet.namespaces, now)
				}
			}
			copies += len(all.due(now)) * fleet.namespaces
		}
		if perSecond := (copies - copyBurst*fleet.namespaces) / seconds; perSecond < 15 || perSecond > 20 || all.statusSpacing() != fleet.rest {
			t.Errorf("%+v: %d copies a second, and %s between statuses", fleet, perSecond, all.statusSpacing())
		}

		// The last change is copied in the end, and then nothing is.
		last := 0
		for second := range seconds {
			last += len(all.due(now.Add(time.Duration(second) * time.Second)))
		}
		if again := len(all.due(now.Add(2 * time.Hour))); last == 0 || again > 0 || all.statusSpacing() != 0 {
			t.Errorf("%+v: at rest, %d quotas are copied and then %d, with %s between statuses", fleet, last, again, all.statusSpacing())
		}
	}
}

func TestOnlyTheFirstWholeTotalsOfANewQuotaSkipTheBudget(t *testing.T) {
	const quotas, namespaces = 100, 10
	const withinBudget = fleetCopyBurst / namespaces
	const counting, enforcing = v1alpha1.ReasonCounting, v1alpha1.ReasonEnforcing
	type step struct {
		reason string
		used   int64
		copied int
	}
	for name, steps := range map[string][]step{
		"counted in two parts": {{counting, 1, withinBudget}, {enforcing, 2, quotas}, {enforcing, 3, withinBudget}},
		"a namespace joins":    {{enforcing, 1, quotas}, {counting, 1, 0}, {enforcing, 2, withinBudget}},
		"nothing ran at first": {{enforcing, 0, 0}, {enforcing, 1, withinBudget}},
	} {
		all, now, before := &totals{}, time.Now(), &v1alpha1.ClusterQuotaStatus{}
		for i, step := range steps {
			status := &v1alpha1.ClusterQuotaStatus{
				Namespaces: namespaces, Used: corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(step.used, resource.DecimalSI)},
				Conditions: []metav1.Condition{{Type: v1alpha1.ClusterQuotaEnforced, Reason: step.reason}},
			}
			for q := range quotas {
				all.observe(&quotaspec.Quota{UID: types.UID(fmt.Sprint(q))}, before, status, now)
			}
			if copied := len(all.due(now.Add(totalsQuiet))); copied != step.copied {
				t.Errorf("%s, step %d: %d quotas are copied at once, want %d", name, i, copied, step.copied)
			}
			before, now = status, now.Add(time.Hour)
		}
	}
}
