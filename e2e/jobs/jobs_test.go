package jobs

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/shard"
)

// TestJobs runs a hub with the real Job controller and no garbage collector. Two kinds are enabled
// whose CRDs it lacks at first.
func TestJobs(t *testing.T) {
	kinds, err := filepath.Abs("../../examples/jobs/job-kinds.yaml")
	fleettest.Must(t, err)
	selected := map[string]string{"pool": "spot", "disk": "ssd"}
	env := fleettest.Start(t, fleet.Options{
		Hub:     controlplane.Options{Controllers: []string{"job-controller", "clusterrole-aggregation-controller"}, Nodes: 1, NodeLabels: selected},
		Workers: 1, Worker: controlplane.Options{Controllers: []string{"garbage-collector-controller"}, Nodes: 1, NodeLabels: selected},
		ReplicaFlags: []string{"--start-backoff=1s", "--job-kinds-file=" + kinds},
	})
	early := newTenant(t, env, "early")
	early.install(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "usual"}, Value: defaultPriority, GlobalDefault: true})
	unseen := early.submit("unseen")
	env.LaunchN(2)
	fleettest.Must(t, env.JoinWorkers(t.Context()))
	early.awaitWebhook()

	t.Run("each", func(t *testing.T) {
		for name, test := range map[string]func(*tenant){
			"webhook": testWebhook, "kueue": testKueueLabel, "rights": testRights,
			"cost": testCost, "obstacles": testObstacles, "deletion": testDeletion, "quota-wait": testQuotaWait,
			"worker-edits": testEditsOnWorker, "local-queue": testLocalQueue, "burst": testBurst,
			"hub-turns": testTurnsOnHub, "hub-edits": testEditsOnHub, "hub-timeout": testStartTimeoutOnHub,
			"hub-rejection": testRejectionOnHub, "jobset": testJobSet, "configured": testConfiguredKind,
			"misplaced": testMisplacedQueue, "absurd": testAbsurdAmounts, "shown": testWaitIsShown,
			"hub-run-time": testRunTimeOnHub, "priorities": testPriorities, "default-queue": testDefaultQueue,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(newTenant(t, env, name))
			})
		}
		t.Run("unseen", func(t *testing.T) {
			t.Parallel()
			x := newTenant(t, env, "late")
			x.name = early.name
			x.install(x.localQueue())
			x.awaitEvent(unseen, "NotQueued", "create it again")
		})
	})
	t.Run("handover", func(t *testing.T) { testHandover(newTenant(t, env, "handover")) })
	t.Run("promises", func(t *testing.T) {
		evidence, err := audit.Collect(env.Fleet)
		fleettest.Must(t, err)
		// The audit has no rules for a kind that only this test configures.
		evidence.Requests = slices.DeleteFunc(evidence.Requests, func(r audit.Request) bool { return r.Resource == "tfjobs" })
		_, errOwner := evidence.OneOwner()
		_, errShard := evidence.OnlyItsShard()
		fleettest.Must(t, errors.Join(errOwner, errShard))
	})
	t.Run("without-the-fleet", func(t *testing.T) {
		x, defaulted := newTenant(t, env, "alone"), newTenant(t, env, "defaulted")
		defaulted.install(defaulted.defaultQueue(queueName))
		defaulted.awaitDefault(queueName)
		for _, r := range env.Running() {
			env.Stop(r)
		}
		x.patch(x.submit("plain", func(j *batchv1.Job) { j.Labels = nil }), `{"spec":{"parallelism":2}}`)
		x.refused(x.user.Create(t.Context(), x.job("queued")), "failed calling webhook")
		defaulted.refused(defaulted.user.Create(t.Context(), defaulted.job("plain", unlabelled)), "failed calling webhook")
	})
}

// testHandover moves a namespace while one of its Jobs runs on the hub and another waits.
func testHandover(x *tenant) {
	x.install(x.clusterQueue(v1alpha1.RunOnHub, "1"), x.localQueue())
	running := x.submit("running")
	x.awaitRunning(running, 1)
	waiting, dropped := x.submit("waiting"), x.submit("dropped")
	x.awaitWorkload("queued", dropped, queued)

	owner := x.env.Settle().Owner(shard.NamespaceKey(x.name))
	replicas := x.env.Running()
	x.env.Stop(replicas[slices.IndexFunc(replicas, func(r *fleet.Replica) bool { return r.Name == owner })])
	x.env.Settle()
	fleettest.Must(x.t, x.user.Delete(x.t.Context(), dropped, background))
	fleettest.Eventually(x.t, "the new owner to delete a Workload", x.lacksWorkload(dropped))

	generation := running.Generation
	if x.awaitRunning(running, 1); running.Generation != generation {
		x.t.Errorf("the handover changed the running Job")
	}
	x.patch(running, `{"spec":{"suspend":true}}`)
	x.awaitRunning(waiting, 1)
}

// testBurst counts the writes for Jobs that wait in a stopped queue.
func testBurst(x *tenant) {
	const jobs = 40
	cluster, local := x.clusterQueue(v1alpha1.RunOnHub, "1"), x.localQueue()
	cluster.Spec.StopPolicy = v1alpha1.StopHold
	x.install(cluster, local)
	x.await("the owner to know both queues", local, func() bool { return strings.HasSuffix(active(local).Message, v1alpha1.ReasonStopped) })
	start := time.Now()
	for i := range jobs {
		x.submit(fmt.Sprint("job-", i))
	}
	x.await("all Jobs to be counted", local, func() bool { return local.Status.PendingWorkloads == jobs })

	evidence, err := audit.Collect(x.env.Fleet)
	fleettest.Must(x.t, err)
	writes := map[string]int{}
	for _, r := range evidence.Between(start, time.Now()) {
		if r.IsWrite() && r.Namespace == x.name && r.Query.Get("fieldManager") == "shardfleet-namespace" {
			writes[r.Resource]++
		}
	}
	x.t.Logf("writes for %d Jobs: %v", jobs, writes)
	if batches := int(time.Since(start)/(2*time.Second)) + 1; writes["queuedworkloads"] != jobs || writes["localqueues"] > batches || len(writes) != 2 {
		x.t.Errorf("want one write a Job, and at most %d of the LocalQueue's status; got %v", batches, writes)
	}
}
