package assign

import (
	"slices"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func TestBorrowingAndLendingAreEachToldOnceAnInterval(t *testing.T) {
	some := []v1alpha1.FlavorUsage{{Name: "gpu"}}
	idle, borrows, lends := &v1alpha1.ClusterQueue{}, &v1alpha1.ClusterQueue{}, &v1alpha1.ClusterQueue{}
	borrows.Status.FlavorsBorrowed, lends.Status.FlavorsLent = some, some

	start, r := time.Now().Truncate(newsInterval), &report{queue: idle, told: map[string]time.Time{}}
	for _, step := range []struct {
		name  string
		queue *v1alpha1.ClusterQueue
		at    time.Duration
		want  []string
	}{
		{"begins to borrow", borrows, 0, []string{reasonBorrowing}},
		{"lends instead", lends, newsInterval / 4, []string{reasonLending}},
		{"borrows again in the same interval", borrows, newsInterval / 2, nil},
		{"goes on into the next", borrows, newsInterval, nil},
		{"stops", idle, newsInterval * 5 / 4, nil},
		{"begins again", borrows, newsInterval * 3 / 2, []string{reasonBorrowing}},
	} {
		var reasons []string
		for _, e := range news(r, step.queue, start.Add(step.at)) {
			reasons = append(reasons, e.Reason)
		}
		if r.queue = step.queue; !slices.Equal(reasons, step.want) {
			t.Errorf("%s: the Events are %v, want %v", step.name, reasons, step.want)
		}
	}
}
