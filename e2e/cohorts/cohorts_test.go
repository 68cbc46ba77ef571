package cohorts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

func TestCohorts(t *testing.T) {
	tests := map[string]func(*fixture){
		"lent-room-comes-back":      testReclaim,
		"reclaim-frees-a-node":      testReclaimFreesNodes,
		"evictions-end":             testEvictionsEnd,
		"a-slow-victim":             testSlowVictim,
		"limits-and-own-room":       testLimits,
		"a-strict-head-lends":       testStrictHead,
		"room-before-victims":       testRoomBeforeVictims,
		"on-the-hub":                testOnTheHub,
		"a-team-at-its-quota":       testTeamAtItsQuota,
		"local-queues-share-by-use": testLocalQueues,
	}
	size := corev1.ResourceList{gpuOf("moves"): resource.MustParse("8")}
	for name := range tests {
		size[gpuOf(name)] = resource.MustParse("8")
	}
	controllers := []string{"job", "garbagecollector"}
	env := fleettest.Start(t, fleet.Options{
		Workers: 1, Hub: controlplane.Options{Controllers: controllers}, Worker: controlplane.Options{Controllers: controllers, Nodes: 2, NodeSize: size},
	})
	must(t, env.JoinWorkers(t.Context()))
	env.LaunchN(2)

	t.Run("side by side", func(t *testing.T) {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(newFixture(t, env, name))
			})
		}
	})
	t.Run("queues come and go as their owner dies", func(t *testing.T) { testMoves(newFixture(t, env, "moves")) })

	evidence, err := audit.Collect(env.Fleet)
	must(t, err)
	_, errWrites := evidence.OneOwner()
	_, errReads := evidence.OnlyItsShard()
	must(t, errors.Join(errWrites, errReads, evidence.Authorized()))
}

// The borrowers have the higher priority, each alone is too small, and the queue that is within its quota has the lowest.
func testReclaim(f *fixture) {
	f.join("lender", 8)
	f.join("borrower", 4)
	f.join("within", 4)
	f.submit(f.job("within", "w", 4), high(f.job("borrower", "b1", 4)))
	f.runs("w", "b1")
	f.submit(high(f.job("borrower", "b2", 4)), high(f.job("borrower", "b3", 4)))
	f.runs("w", "b1", "b2", "b3")
	f.awaitSharing("borrower", 8, 0)
	f.awaitSharing("lender", 0, 8)
	borrower, lender := f.queue("borrower").Name, f.queue("lender").Name
	f.told(metav1.NamespaceDefault, borrower, "Borrowing", `in flavor "gpu" from cohort`)
	f.told(metav1.NamespaceDefault, lender, "Lending", `in flavor "gpu" to cohort`)
	f.expectMetric("shardfleet_queue_borrowed", borrower, 8)
	f.expectMetric("shardfleet_queue_lent", lender, 8)

	f.submit(f.job("lender", "mine", 8))
	f.rests("w", "b1", "mine")
	f.expectAttempts(5)
	f.told(f.name, "b2", "TakenBack", fmt.Sprintf("ClusterQueue %q needs the room that %q has borrowed", lender, borrower))
	f.told(metav1.NamespaceDefault, borrower, "Reclaimed", lender)
	f.expectMetric("shardfleet_queue_reclaims_total", borrower, 2)
	if reclaims := f.awaitSharing("borrower", 0, 0).Status.Reclaims; len(reclaims) != 1 || reclaims[0].By != lender || reclaims[0].Jobs != 2 {
		f.t.Errorf("the status has the reclaims %+v", reclaims)
	}
}

func (f *fixture) expectMetric(name, queue string, want float64) {
	f.t.Helper()
	fleettest.Eventually(f.t, fmt.Sprint(name, " to be ", want), func(context.Context) error {
		var sum float64
		for _, r := range f.Running() {
			sum += f.Scrape(r).Named(name).With("queue", queue).Sum()
		}
		if sum != want {
			return fmt.Errorf("it is %v", sum)
		}
		return nil
	})
}

// The cohort has quota to spare, but the borrower's Jobs leave no whole node. The two newest are on different ones.
func testReclaimFreesNodes(f *fixture) {
	f.join("lender", 16)
	f.join("borrower", 4)
	for i, name := range []string{"a", "b", "c"} {
		job := f.job("borrower", name, []int64{3, 6, 2}[i])
		job.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: fmt.Sprint("worker-1-node-", i%2+1)}
		f.submit(job)
		f.runs([]string{"a", "b", "c"}[:i+1]...)
	}
	f.submit(f.job("lender", "mine", 8))
	f.rests("a", "c", "mine")
	f.expectAttempts(4)
}

func testEvictionsEnd(f *fixture) {
	for _, queue := range []string{"a", "b"} {
		f.join(queue, 4, preempting)
	}
	f.join("idle", 8)
	f.submit(f.job("a", "a1", 8), f.job("b", "b1", 8))
	f.runs("a1", "b1")
	f.submit(high(f.job("a", "a2", 8)), high(f.job("b", "b2", 8)), f.job("a", "a3", 8), f.job("b", "b3", 8))
	f.rests("a2", "b2")
	f.expectAttempts(4)
}

func preempting(spec *v1alpha1.ClusterQueueSpec) {
	spec.Preemption.WithinQueue = v1alpha1.PreemptLowerPriority
}

func testSlowVictim(f *fixture) {
	f.join("lender", 8)
	f.join("borrower", 0)
	slow := f.job("borrower", "slow", 4)
	slow.Spec.Template.Finalizers = []string{"example.com/slow"}
	f.submit(f.job("borrower", "quick", 4), slow)
	f.runs("quick", "slow")

	f.submit(f.job("lender", "mine", 8))
	f.await("quick", "to have stopped", (*v1alpha1.QueuedWorkload).Pending)
	fleettest.Consistently(f.t, aWhile, "its room to be held", f.only([]string{""}))
	var pods corev1.PodList
	must(f.t, f.Workers[0].Client.List(f.t.Context(), &pods, client.InNamespace(f.name), client.MatchingLabels{batchv1.JobNameLabel: "slow"}))
	f.Patch(f.Workers[0], &pods.Items[0], `{"metadata":{"finalizers":null}}`)
	f.runs("mine")
	f.expectAttempts(3)
}

func testLimits(f *fixture) {
	cohort := f.cohort()
	cohort.Spec.Flavors = []v1alpha1.CohortFlavor{{Name: "gpu", Quota: f.gpus(-1)}}
	if err := f.Hub.Client.Create(f.t.Context(), cohort); err == nil || !strings.Contains(err.Error(), "no amount may be negative") {
		f.t.Fatalf("a negative quota got %v", err)
	}
	cohort.Spec.Flavors[0].Quota = f.gpus(2)
	f.Create(f.Hub, cohort)
	f.join("lender", 8, func(spec *v1alpha1.ClusterQueueSpec) { spec.Flavors[0].LendingLimit = f.gpus(2) })
	f.join("capped", 0, func(spec *v1alpha1.ClusterQueueSpec) { spec.Flavors[0].BorrowingLimit = f.gpus(1) })
	f.join("free", 0)
	f.submit(f.job("capped", "c1", 1), f.job("capped", "c2", 1), f.job("free", "f1", 3), f.job("free", "f2", 1), f.job("lender", "kept", 6))
	f.rests("c1", "f1", "kept")
	f.awaitSharing("lender", 0, 2)
}

func testStrictHead(f *fixture) {
	f.join("strict", 4, func(spec *v1alpha1.ClusterQueueSpec) {
		spec.QueueingStrategy = v1alpha1.StrictFIFO
		spec.Flavors = append(spec.Flavors, v1alpha1.Flavor{Name: "small", Quota: f.gpus(1)})
	})
	f.join("other", 4)
	f.submit(f.job("other", "own", 4))
	f.runs("own")
	f.submit(f.job("strict", "head", 8), f.job("strict", "later", 2), f.job("strict", "other-flavor", 1), f.job("other", "borrows", 4))
	f.rests("own", "other-flavor", "borrows")
}

func testRoomBeforeVictims(f *fixture) {
	f.join("lender", 4, func(spec *v1alpha1.ClusterQueueSpec) {
		spec.Flavors = append(spec.Flavors, v1alpha1.Flavor{Name: "second", Quota: f.gpus(4)})
	})
	f.join("borrower", 0)
	f.submit(f.job("borrower", "b", 4))
	f.runs("b")
	f.submit(f.job("lender", "mine", 4))
	f.runs("b", "mine")
	f.expectAttempts(2)
}

func onHub(spec *v1alpha1.ClusterQueueSpec) { spec.RunOn = v1alpha1.RunOnHub }

func testOnTheHub(f *fixture) {
	f.join("lender", 4, onHub)
	f.join("borrower", 4, onHub)
	f.submit(high(f.job("borrower", "own", 4)), f.job("borrower", "borrows", 4))
	f.runs("own", "borrows")
	f.submit(f.job("lender", "mine", 4))
	f.runs("own", "mine")
	f.remove("mine")
	f.runs("own", "borrows")
}

func testTeamAtItsQuota(f *fixture) {
	quota := &v1alpha1.ClusterQuota{ObjectMeta: metav1.ObjectMeta{Name: f.name}}
	quota.Spec.Selector.Labels = &metav1.LabelSelector{MatchLabels: map[string]string{"team": f.name}}
	quota.Spec.Hard = corev1.ResourceList{"requests." + gpuOf(f.name): resource.MustParse("4")}
	f.Create(f.Hub, quota)
	f.join("q", 16, preempting)
	fleettest.Eventually(f.t, "the quota to count its namespace", func(ctx context.Context) error {
		if err := f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(quota), quota); err != nil || quota.Status.Namespaces == 1 {
			return err
		}
		return errors.New("it has not")
	})
	f.submit(high(f.job("q", "equal", 2)), f.job("q", "low", 2))
	f.runs("equal", "low")
	f.submit(high(f.job("q", "urgent", 2)))
	f.rests("equal", "urgent")
}

func testLocalQueues(f *fixture) {
	f.join("busy", 2, func(spec *v1alpha1.ClusterQueueSpec) {
		spec.Cohort, spec.FairSharing = "", v1alpha1.FairSharingLocalQueues
	})
	f.Create(f.Hub, &v1alpha1.LocalQueue{ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: "idle"}, Spec: v1alpha1.LocalQueueSpec{ClusterQueue: f.queue("busy").Name}})
	f.submit(f.job("busy", "a-first", 2), f.job("busy", "b-older", 2), f.job("idle", "c-newer", 2))
	f.runs("a-first")
	f.awaitStatus("busy", "to record the use", func(q *v1alpha1.ClusterQueue) bool {
		return len(q.Status.LocalQueues) == 1 && q.Status.PendingWorkloads == 2
	})
	f.remove("a-first")
	f.runs("c-newer")
}

func testMoves(f *fixture) {
	f.join("lender", 4)
	f.join("heavy", 0)
	f.join("light", 0)
	f.submit(f.job("heavy", "h1", 4), f.job("heavy", "h2", 4), f.job("light", "l1", 4))
	f.runs("h1")
	f.awaitSharing("heavy", 4, 0)
	f.join("joins", 6, func(spec *v1alpha1.ClusterQueueSpec) { spec.Cohort = "" })
	f.submit(f.job("joins", "j1", 2))
	f.runs("h1", "j1")

	// A queue that joins brings its running Job, and its idle quota. The next owner must know what the borrowers have used.
	owner := f.Settle().Owner(keyof.Cohort(f.name))
	replicas := f.Running()
	f.Patch(f.Hub, f.queue("joins"), `{"spec":{"cohort":%q}}`, f.name)
	f.remove("h1")
	replicas[slices.IndexFunc(replicas, func(r *fleet.Replica) bool { return r.Name == owner })].Kill()
	f.awaitIn("joins", f.name)
	f.rests("j1", "l1", "h2")
	if use := f.awaitSharing("heavy", 4, 0).Status.RecentUse; use.Average == 0 {
		f.t.Errorf("its recent use was forgotten: %+v", use)
	}

	// A queue that leaves or shrinks while it lends evicts nobody, and the cohort lends no more than it has left.
	f.Patch(f.Hub, f.queue("lender"), `{"spec":{"cohort":null}}`)
	f.awaitIn("lender", "")
	f.Patch(f.Hub, f.queue("joins"), `{"spec":{"flavors":[{"name":"gpu","quota":{%q:5}}]}}`, gpuOf(f.name))
	f.awaitIn("joins", f.name)
	f.submit(f.job("lender", "alone", 4), f.job("light", "l2", 4))
	f.remove("l1")
	f.rests("j1", "h2", "alone")

	// A deleted borrower stays until its Job ends. A deleted Cohort is made again, and goes with its last queue.
	must(f.t, f.Hub.Client.Delete(f.t.Context(), f.queue("heavy")))
	must(f.t, f.Hub.Client.Delete(f.t.Context(), f.cohort()))
	f.remove("j1")
	f.rests("h2", "alone")
	f.remove("h2")
	f.runs("l2", "alone")
	f.awaitGone(f.queue("heavy"))
	f.remove("l2")
	for _, name := range []string{"light", "joins"} {
		must(f.t, f.Hub.Client.Delete(f.t.Context(), f.queue(name)))
	}
	f.awaitGone(f.cohort())
}
