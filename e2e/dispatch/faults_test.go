package dispatch

import (
	"fmt"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
)

// In these tests, link carries the fleet's connection to the first worker.

// replaceReplica stops the one replica, calls between, and starts another that remembers nothing.
func (f *fixture) replaceReplica(between func(), flags ...string) {
	f.t.Helper()
	f.Stop(f.Running()[0])
	between()
	f.Settle(f.Launch(fleet.ReplicaSpec{Name: fleet.ReplicaName(len(f.Replicas())), Flags: flags}))
}

func (f *fixture) disconnect(link *proxy.TCP) {
	f.t.Helper()
	f.t.Cleanup(link.Restore)
	link.Refuse()
	link.Cut()
	f.awaitActive(f.Workers[0], false)
}

// reconnect brings new credentials, which spares the wait for the next attempt.
func (f *fixture) reconnect(link *proxy.TCP) {
	f.t.Helper()
	link.Restore()
	f.join(f.Workers[0], link.Addr)
}

// submitToFirst starts a Job on the first worker, which may move to the second.
func (f *fixture) submitToFirst(name string, options ...option) (job, workerCopy *batchv1.Job) {
	f.t.Helper()
	f.Patch(f.Hub, clusterQueue(f.name, "0"), `{"spec":{"flavors":[{"name":"default","quota":{"cpu":"4"},"clusterSelector":{"matchLabels":{%q:%q}}}]}}`, nameLabel, f.Workers[0].Name)
	await(f, f.Hub, clusterQueue(f.name, "0"), "to be seen", func(q *v1alpha1.ClusterQueue) bool {
		active := meta.FindStatusCondition(q.Status.Conditions, v1alpha1.QueueActive)
		return active != nil && active.ObservedGeneration == q.Generation
	})
	job = f.submit(name, options...)
	_, workerCopy = f.awaitRunning(job, 1)
	f.editQueue(`{"flavors":[{"name":"default","quota":{"cpu":"4"}}]}`)
	return job, workerCopy
}

func testRotation(f *fixture, link *proxy.TCP) {
	f.tenant()
	worker := f.Workers[0]
	job := f.submit("steady", on(worker))
	_, workerCopy := f.awaitRunning(job, 1)
	for range 100 {
		before := link.Accepted()
		f.join(worker, link.Addr)
		// Polling would take longer than the reconnection.
		for deadline := time.Now().Add(fleettest.Patience); link.Accepted() == before; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				f.t.Fatal("new credentials brought no new connection")
			}
		}
	}
	f.expectKept(worker, workerCopy)
	f.endPod(worker, workerCopy, corev1.PodSucceeded)
	f.awaitCondition(job, batchv1.JobComplete, "")
	f.awaitRest(job, 1)
}

func testHungWorker(f *fixture, link *proxy.TCP) {
	// The hung worker is never found out, and has more Jobs than any pool has goroutines.
	f.replaceReplica(func() {}, "--worker-probe-interval=1h")
	f.tenant(func(q *v1alpha1.ClusterQueueSpec) { q.Flavors = clusterQueue("", "100").Spec.Flavors })
	f.awaitRunning(f.submit("witness", on(f.Workers[0])), 1)
	f.t.Cleanup(link.Restore)
	link.BlackHole()
	var stuck []*batchv1.Job
	for i := range 20 {
		stuck = append(stuck, f.submit(fmt.Sprint("stuck-", i), on(f.Workers[0]), brief))
	}
	f.awaitReserving(21)

	free := f.submit("free", on(f.Workers[1]), brief)
	f.awaitCondition(free, batchv1.JobComplete, "")
	f.awaitRest(free, 1)

	f.replaceReplica(link.Restore)
	for _, job := range stuck {
		f.awaitCondition(job, batchv1.JobComplete, "")
	}
}

func testLostWorker(f *fixture, link *proxy.TCP) {
	f.tenant()
	lost, other := f.Workers[0], f.Workers[1]
	patient, patientCopy := f.submitToFirst("patient", func(job *batchv1.Job) { job.Spec.TTLSecondsAfterFinished = new(int32(0)) })
	evicted, evictedCopy := f.submitToFirst("evicted")
	hasty, hastyCopy := f.submitToFirst("hasty", annotated(v1alpha1.LostWorkerAnnotation, "Requeue"), annotated(v1alpha1.LostWorkerTimeoutAnnotation, "1h"))

	// A Job that has run for longer than the timeout survives a short loss.
	longAgo := time.Now().Add(-2 * time.Hour).UTC().Format(time.RFC3339)
	f.Patch(f.Hub, f.awaitWorkload(hasty, "to run", (*v1alpha1.QueuedWorkload).Admitted), `{"status":{"assignment":{"time":%q,"dispatched":%[1]q}}}`, longAgo)
	f.disconnect(link)
	f.awaitEvent(hasty, v1alpha1.ReasonWorkerLost, "requeued if that lasts 1h")
	f.awaitEvent(patient, v1alpha1.ReasonWorkerLost, "waits for it")
	f.reconnect(link)
	f.awaitWorkload(hasty, "to be found again", func(w *v1alpha1.QueuedWorkload) bool { return w.Admitted() && w.Status.Assignment.Problem == "" })
	f.expectKept(lost, hastyCopy)

	// In a long loss one Job finishes, one is suspended, and one runs out of time under a new owner.
	f.disconnect(link)
	f.endPod(lost, patientCopy, corev1.PodSucceeded)
	f.Patch(f.Hub, evicted, `{"spec":{"suspend":true}}`)
	f.replaceReplica(func() {
		cluster := f.awaitActive(lost, false)
		meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.RemoteClusterActive).LastTransitionTime = metav1.NewTime(time.Now().Add(5*time.Second - time.Hour))
		must(f.t, f.Hub.Client.Status().Update(f.t.Context(), cluster))
	})
	if worker, _ := f.awaitRunning(hasty, 2); worker != other {
		f.t.Errorf("the Job was requeued to %s", worker.Name)
	}
	stays := func(w *v1alpha1.QueuedWorkload) bool { return w.Admitted() && w.Status.Attempt == 1 }
	f.awaitWorkload(evicted, "to wait", stays)
	w := f.awaitWorkload(patient, "to wait", stays)

	f.reconnect(link)
	for _, workerCopy := range []*batchv1.Job{hastyCopy, evictedCopy, patientCopy} {
		f.awaitGone(lost, workerCopy)
	}
	f.awaitCondition(evicted, batchv1.JobSuspended, "JobSuspended")
	f.awaitGone(f.Hub, patient) // Its TTL runs only once it has finished.
	f.awaitGone(f.Hub, w)
	f.expectKept(other, f.copyOn(other, hasty))

	evidence, err := audit.Collect(f.Fleet)
	must(f.t, err)
	if n := len(startsOf(evidence)[f.name+"/"+patient.Name]); n != 1 {
		f.t.Errorf("the Job that finished unseen was started %d times", n)
	}
}

func (f *fixture) awaitNotDrained(reason, text string) {
	f.t.Helper()
	await(f, f.Hub, remoteCluster(f.Workers[0]), "to say "+reason, func(c *v1alpha1.RemoteCluster) bool {
		drained := meta.FindStatusCondition(c.Status.Conditions, v1alpha1.RemoteClusterDrained)
		return drained != nil && drained.Reason == reason && strings.Contains(drained.Message, text)
	})
}

func testDeletionPolicies(f *fixture, link *proxy.TCP) {
	var earlier batchv1.JobList
	must(f.t, f.Hub.Client.List(f.t.Context(), &earlier))
	for i := range earlier.Items {
		f.remove(f.Hub, &earlier.Items[i])
	}
	f.tenant()
	worker := f.Workers[0]
	leave := func(policy v1alpha1.DeletionPolicy) *v1alpha1.RemoteCluster {
		cluster := remoteCluster(worker)
		f.Patch(f.Hub, cluster, `{"spec":{"deletionPolicy":%q}}`, policy)
		f.remove(f.Hub, cluster)
		return cluster
	}

	finishing, finishingCopy := f.submitToFirst("finishing")
	moving, movingCopy := f.submitToFirst("moving")
	leave(v1alpha1.DeletionWait)
	f.awaitNotDrained(v1alpha1.ReasonJobsRunning, fmt.Sprintf("for %s/finishing, %[1]s/moving to finish", f.name))
	f.endPod(worker, finishingCopy, corev1.PodSucceeded)
	f.awaitCondition(finishing, batchv1.JobComplete, "")
	f.expectKept(worker, movingCopy)

	f.awaitGone(f.Hub, leave(v1alpha1.DeletionEvict))
	f.awaitGone(worker, movingCopy)
	f.awaitRunning(moving, 2)

	f.join(worker, link.Addr)
	orphan, orphanCopy := f.submitToFirst("orphan")
	f.disconnect(link)
	leave(v1alpha1.DeletionEvict)
	f.awaitNotDrained(v1alpha1.ReasonWorkerLost, "Orphan")
	f.awaitGone(f.Hub, leave(v1alpha1.DeletionOrphan))
	f.awaitCondition(orphan, batchv1.JobFailed, v1alpha1.ReasonOrphaned)
	f.awaitRest(orphan, 1)

	// Even a worker that joins again keeps an orphan, for as long as the hub has its Job.
	f.reconnect(link)
	f.expectKept(worker, orphanCopy)
	f.remove(f.Hub, orphan)
	f.awaitGone(worker, orphanCopy)
}
