package scheduler

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/events"
)

const reclaimed = v1alpha1.EvictionReclaimed

// beside puts "q" in a cohort with the named queues, which have the same flavors.
func beside(names ...string) func(*scene) {
	return func(v *scene) {
		others := map[string][]v1alpha1.Flavor{}
		for _, name := range names {
			others[name] = v.Queue.DeepCopy().Spec.Flavors
		}
		v.join(others)
	}
}

func used(queue int, average float64) func(*scene) {
	return func(v *scene) {
		v.Queues[queue].Status.RecentUse = &v1alpha1.RecentUse{Average: int64(average * 1e9), Time: metav1.NewMicroTime(v.Now)}
	}
}

func TestBorrowing(t *testing.T) {
	runPlans(t, map[string]planCase{
		"idle room is borrowed": {
			edit: beside("b"), jobs: jobs(job("1", "cpu=3"), job("2", "cpu=3"), job("3", "cpu=3")), want: want{"1": "f@w", "2": "f@w", "3": noRoom}, says: "2 of 8 free",
		},
		"a Job may be larger than its queue's quota, but not than its limit": {
			edit: edits(beside("b"), func(v *scene) { v.Queue.Spec.Flavors[0].BorrowingLimit = list("cpu=2") }),
			jobs: jobs(job("1", "cpu=7"), job("2", "cpu=6")), want: want{"1": events.ReasonInadmissible, "2": "f@w"},
		},
		"Jobs within their quota come first": {
			edit: beside("b"), jobs: jobs(job("borrows", "cpu=6").priority(9), job("own", "cpu=4").in("b")), want: want{"own": "f@w", "borrows": noRoom},
		},
		"also from behind a Job of their queue that cannot start": {
			edit: edits(beside("b", "c"), used(0, 0.5)), want: want{"large": noRoom, "own": "f@w", "borrows": noRoom},
			jobs: jobs(job("runs", "cpu=8").in("c").running("f", "w"), job("borrows", "cpu=4").in("c"), job("large", "cpu=9"), job("own", "cpu=4")),
		},
		"but not before one that can": {
			edit: beside("b"), jobs: jobs(job("first", "cpu=6"), job("second", "cpu=4")), want: want{"first": "f@w", "second": noRoom},
		},
		"the borrower that has used the least goes first": {
			edit: edits(beside("b", "c"), used(0, 0.2), used(1, 0.1)), jobs: jobs(job("old", "cpu=8"), job("new", "cpu=8").in("b")), want: want{"new": "f@w", "old": noRoom},
		},
		"for its weight": {
			edit: edits(beside("b", "c"), used(0, 0.2), used(1, 0.1), func(v *scene) { v.Queue.Spec.Weight = 3 }),
			jobs: jobs(job("b", "cpu=8").in("b"), job("q", "cpu=8")), want: want{"q": "f@w", "b": noRoom},
		},
		"a blocked StrictFIFO head does not keep its queue from lending": {
			edit: edits(strict, beside("b")), want: want{"head": noRoom, "borrows": "f@w"},
			jobs: jobs(job("runs", "cpu=4").in("b").running("f", "w"), job("head", "cpu=5"), job("borrows", "cpu=4").in("b")),
		},
		"a borrower's reservation keeps nobody from its own quota": {
			edit: edits(beside("b", "c"), backfill(0), used(2, 0.5)), want: want{"large": noRoom, "own": "f@w", "borrows": noRoom},
			jobs: jobs(job("runs", "cpu=4").in("c").running("f", "w"), job("large", "cpu=12"), job("own", "cpu=4").in("b"), job("borrows", "cpu=1").in("c")),
		},
		"LocalQueues share by recent use": {
			edit: func(v *scene) { v.Queue.Spec.FairSharing = v1alpha1.FairSharingLocalQueues }, want: want{"other": "f@w", "next": noRoom},
			jobs: jobs(job("runs", "cpu=2").running("f", "w"), job("next", "cpu=2"), job("other", "cpu=2").with(func(w *wl) { w.Spec.LocalQueue = "other" })),
		},
		"a queue that changes cohort admits nothing": {
			edit: func(v *scene) { v.Queue.Spec.Cohort = "c" }, jobs: jobs(job("a", "cpu=1")), want: want{"a": events.ReasonQueueInactive}, says: "changing cohort",
		},
	})
}

func TestReclaim(t *testing.T) {
	of := func(queue, name, requests string) builder { return job(name, requests).in(queue).running("f", "w") }
	mine := func(requests string) builder { return job("mine", requests).cleared() }
	policy := func(reclaim v1alpha1.ReclaimPolicy) func(*scene) {
		return edits(beside("b"), func(v *scene) { v.Queue.Spec.Preemption.Reclaim = reclaim })
	}
	runPlans(t, map[string]planCase{
		"borrowers go whatever their priority, and however small each is": {
			edit: beside("b"), want: want{"2": reclaimed, "3": reclaimed, "mine": noRoom},
			jobs: jobs(of("b", "1", "cpu=4").priority(10), of("b", "2", "cpu=2").priority(9), of("b", "3", "cpu=2").priority(9), mine("cpu=4")),
		},
		"unless the lender says otherwise": {edit: policy(v1alpha1.ReclaimLowerPriority), jobs: jobs(of("b", "1", "cpu=8"), mine("cpu=4")), want: want{"mine": noRoom}},
		"or never reclaims":                {edit: policy(v1alpha1.ReclaimNever), jobs: jobs(of("b", "1", "cpu=8").priority(-1), mine("cpu=4")), want: want{"mine": noRoom}},
		"a queue within its quota loses nothing": {
			edit: beside("b", "c"), jobs: jobs(of("c", "borrows", "cpu=8").priority(9), of("b", "within", "cpu=4"), mine("cpu=4")), want: want{"borrows": reclaimed, "mine": noRoom},
		},
		"nor does one that has given back what it borrowed": {
			edit: edits(beside("b", "c"), used(1, 0.5)), want: want{"b2": reclaimed, "c2": reclaimed, "mine": noRoom},
			jobs: jobs(of("b", "b1", "cpu=4").priority(1), of("b", "b2", "cpu=2"), of("c", "c1", "cpu=4").priority(1), of("c", "c2", "cpu=2"), mine("cpu=4")),
		},
		"the queue that has used the most goes first": {
			edit: edits(beside("b", "c"), used(1, 0.5)), want: want{"b": reclaimed, "mine": noRoom},
			jobs: jobs(of("b", "b", "cpu=6").priority(9), of("c", "c", "cpu=6"), mine("cpu=2")),
		},
		"a borrower reclaims nothing": {edit: beside("b"), jobs: jobs(of("b", "1", "cpu=6"), mine("cpu=5").priority(9)), want: want{"mine": noRoom}},
		"a flavor with room comes before one with victims": {
			flavors: flavors(flavorOf("f", "cpu=4"), flavorOf("g", "cpu=2")), edit: beside("b"), jobs: jobs(of("b", "1", "cpu=8"), mine("cpu=4")), want: want{"mine": "g@w"},
		},
		"borrowers go before the queue's own": {
			edit: edits(preempting, beside("b")), want: want{"b": reclaimed, "mine": noRoom},
			jobs: jobs(job("low", "cpu=2").running("f", "w"), of("b", "b", "cpu=6").priority(99), mine("cpu=2").priority(9)),
		},
		"both go for a Job that then ends within its quota": {
			edit: edits(preempting, beside("b")), want: want{"low": preempted, "b2": reclaimed, "mine": noRoom},
			jobs: jobs(job("low", "cpu=2").running("f", "w"), of("b", "b1", "cpu=4").priority(1), of("b", "b2", "cpu=2"), mine("cpu=4").priority(9)),
		},
		"a victim that has stopped does not get in before the preemptor": {
			edit: beside("b"), want: want{"first": noRoom, "mine": noRoom},
			jobs: jobs(of("b", "stays", "cpu=4"), job("first", "cpu=2").in("b"), of("b", "slow", "cpu=2").evicted(), mine("cpu=4").holding("f", true, v1alpha1.HoldPlan{})),
		},
	})
}

func TestAStatusShowsWhatIsBorrowedAndLent(t *testing.T) {
	v := snapshotOf(flavors(flavorOf("f", "cpu=4")), job("runs", "cpu=5").running("f", "w"), job("next", "cpu=1"))
	beside("b")(v)
	d, two := v.decide(), []v1alpha1.FlavorUsage{{Name: "f", Resources: list("cpu=2")}}
	if diff := cmp.Diff([]v1alpha1.Sharing{
		{FlavorsBorrowed: two, RecentUse: &v1alpha1.RecentUse{Share: 250_000_000, Time: metav1.NewMicroTime(v.Now)}}, {FlavorsLent: two},
	}, []v1alpha1.Sharing{d.Statuses["q"].Sharing, d.Statuses["b"].Sharing}); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
