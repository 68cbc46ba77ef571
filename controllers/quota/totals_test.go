package quota

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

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
