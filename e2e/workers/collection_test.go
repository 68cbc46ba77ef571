package workers

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

func TestCollectionOnEvents(t *testing.T) {
	t.Parallel()
	f := start(t, fleet.Options{Worker: controlplane.Options{Controllers: []string{"garbage-collector-controller"}}})
	early := f.addOrphan("early")
	replica := f.launch(0, "--collect-interval=0")
	f.connect(f.worker.Addr)

	f.run("an orphan goes, whether it came before the connection or after", func(f *fixture) {
		f.awaitGone(early)
		f.awaitGone(f.addOrphan("late"))
	})
	f.run("a copy goes with its hub Job, and takes its pods", func(f *fixture) {
		hubJob, workerCopy := f.addWanted("deleted")
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: workerCopy.Namespace, Name: "deleted-0", OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "batch/v1", Kind: "Job", Name: workerCopy.Name, UID: workerCopy.UID, Controller: new(true)},
			}},
			Spec: workerCopy.Spec.Template.Spec,
		}
		must(f.t, f.worker.Client.Create(f.t.Context(), pod))
		f.awaitHubRead("watch", hubJob)
		f.deleteFromHub(hubJob)
		f.awaitGone(workerCopy)
		f.awaitGone(pod)
	})
	f.run("a copy goes while a finalizer holds its hub Job", func(f *fixture) {
		hubJob, workerCopy := f.addWanted("deleting", "example.com/hold")
		f.awaitHubRead("watch", hubJob)
		f.deleteFromHub(hubJob)
		f.awaitGone(workerCopy)
	})
	f.run("a copy of an earlier Job of the same name goes", func(f *fixture) {
		f.addJob(f.Hub, "replaced", nil)
		f.awaitGone(f.addOrphan("replaced"))
	})
	f.run("a copy without a UID stays for as long as the hub has that name", func(f *fixture) {
		hubJob := f.addJob(f.Hub, "doubtful", nil)
		workerCopy := f.addJob(f.worker, hubJob.Name, map[string]string{v1alpha1.OriginLabel: f.origin})
		f.awaitHubRead("watch", hubJob)
		f.expectUnchanged(f.worker, workerCopy)
		f.deleteFromHub(hubJob)
		f.awaitGone(workerCopy)
	})
	f.run("other Jobs are neither adopted nor deleted", func(f *fixture) {
		_, wanted := f.addWanted("wanted")
		namesake := f.addJob(f.worker, "namesake", nil)
		f.deleteFromHub(f.addJob(f.Hub, namesake.Name, nil))

		hubJob, released := f.addWanted("released")
		f.awaitHubRead("watch", hubJob)
		delete(released.Labels, v1alpha1.OriginLabel)
		must(f.t, f.worker.Client.Update(f.t.Context(), released))
		f.deleteFromHub(hubJob)

		f.awaitGone(f.addOrphan("last"))
		f.expectUnchanged(f.worker, wanted, namesake, released)
	})
	f.run("a deletion that the worker refuses is reported until it succeeds", testRefusedDeletion)

	metrics := f.Scrape(replica).With("cluster", f.worker.Name)
	for cause, want := range map[string]float64{"gone": 6, "deleting": 1, "replaced": 1} {
		if got := metrics.Named("shardfleet_worker_collected_jobs_total").With("cause", cause).Sum(); got != want {
			t.Errorf("%v Jobs are counted as collected with cause %s, want %v", got, cause, want)
		}
	}
	if got := metrics.Named("shardfleet_worker_jobs").Sum(); got != 1 {
		t.Errorf("%v Jobs are counted on the worker, want 1", got)
	}
}

func TestCollectionOnAnInterval(t *testing.T) {
	t.Parallel()
	f := start(t, fleet.Options{ReplicaFlags: []string{"--collect-watches=0"}})
	abandon := func(name string) client.Object {
		hubJob, workerCopy := f.addWanted(name)
		f.awaitHubRead("get", hubJob)
		f.deleteFromHub(hubJob)
		return workerCopy
	}

	replica := f.launch(0, "--collect-interval=200ms")
	f.connect(f.worker.Addr)
	f.awaitGone(abandon("swept"))

	f.Stop(replica)
	f.launch(0, "--collect-interval=0")
	f.expectUnchanged(f.worker, abandon("left"))
}

func TestTwoHubsShareAWorker(t *testing.T) {
	t.Parallel()
	first := start(t, fleet.Options{})
	env := fleettest.Start(t, fleet.Options{})
	second := &fixture{Env: env, t: t, worker: first.worker, origin: clusterID(t, env.Hub)}

	// To either hub, the other's copy would be an orphan.
	_, ofFirst := first.addWanted("of-first")
	_, ofSecond := second.addWanted("of-second")
	firstReplica, secondReplica := first.launch(0), second.launch(0)
	for _, f := range []*fixture{first, second} {
		f.connect(f.worker.Addr)
		f.awaitGone(f.addOrphan("orphan"))
	}
	first.expectUnchanged(first.worker, ofFirst, ofSecond)

	// A reinstall keeps the origin.
	first.Stop(firstReplica)
	first.leave(first.worker.Name)
	must(t, first.Hub.Client.DeleteAllOf(t.Context(), &v1alpha1.ShardMap{}, client.InNamespace(fleet.Namespace)))
	leftOver := first.addOrphan("left-over")
	firstReplica = first.launch(0)
	first.connect(first.worker.Addr)
	first.awaitGone(leftOver)

	// A rebuilt hub takes over its predecessor's.
	first.Stop(firstReplica)
	second.Stop(secondReplica)
	second.launch(0, "--origin="+first.origin)
	second.awaitGone(ofFirst)
	second.expectUnchanged(second.worker, ofSecond)
}
