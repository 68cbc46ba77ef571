package disaster

import (
	"context"
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

var deletedAtOnce = flag.Int("deleted", 30, "how many running Jobs a tenant deletes at once")

// TestRestore follows docs/admin/recovery.md, and then departs from it in the ways that operators do.
func TestRestore(t *testing.T) {
	t.Parallel()
	collector := controlplane.Options{
		Controllers: []string{"garbage-collector-controller"}, ControllerManagerFlags: []string{"--kube-api-qps=500", "--kube-api-burst=500"},
	}
	f := &fixture{t: t, Env: fleettest.Start(t, fleet.Options{Workers: 2, Hub: collector, Worker: collector})}
	f.LaunchN(1)
	must(t, f.JoinWorkers(t.Context()))
	for _, cluster := range f.Clusters() {
		f.Create(cluster, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: team}})
	}
	for _, worker := range f.Workers {
		must(t, f.Hub.Client.Patch(t.Context(), remoteCluster(worker), controlplane.MergePatch(`{"metadata":{"labels":{%q:%q}},"spec":{"autoscaling":true}}`, nameLabel, worker.Name)))
	}
	f.Create(f.Hub,
		&v1alpha1.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: team}, Spec: v1alpha1.ClusterQueueSpec{
			NamespaceSelector: &metav1.LabelSelector{},
			Flavors:           []v1alpha1.Flavor{{Name: "default", Quota: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10k")}}},
			// A Job that has ended must be able to leave no trace on its worker.
			Retention: v1alpha1.Retention{Succeeded: &metav1.Duration{}},
		}},
		&v1alpha1.LocalQueue{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: "main"}, Spec: v1alpha1.LocalQueueSpec{ClusterQueue: team}})

	f.step("ordinary use does not brake", testOrdinaryUse)
	f.step("the whole hub, by the book", testWholeHub)
	f.step("Jobs before their RemoteCluster, with the fleet running", testDisorder)
	f.step("Jobs alone, while the fleet is down", testJobsAlone)
	f.step("Workloads vanish under a running fleet", testLostWorkloads)
	f.judge()
}

func testOrdinaryUse(f *fixture) {
	var jobs []*batchv1.Job
	for i := range *deletedAtOnce {
		jobs = append(jobs, newJob(fmt.Sprint("many-", i)))
	}
	many := f.start(jobs...)

	// A user exports a Job, with the fleet's annotations, to run it again.
	exported, err := get(f.t.Context(), f.Hub, jobs[0])
	must(f.t, err)
	f.remove(exported)
	f.awaitGone(many[0])
	f.restore(exported)
	many[0] = f.awaitRun(exported.Name)
	f.expectStarts(2, many[0])
	f.clear(many...)

	// Copies that were given up on a lost worker outlast their Workloads.
	worker := f.Workers[0]
	jobs = []*batchv1.Job{jobFor(worker, "given-up-0"), jobFor(worker, "given-up-1")}
	for _, job := range jobs {
		job.Annotations[v1alpha1.LostWorkerAnnotation], job.Annotations[v1alpha1.LostWorkerTimeoutAnnotation] = "Requeue", "1ms"
	}
	givenUp := f.start(jobs...)
	f.remove(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.Namespace, Name: worker.Name}})
	f.awaitEvent(jobs[0].Name, "Requeued", "may still be running")
	f.clear()
	must(f.t, f.JoinWorkers(f.t.Context()))
	f.awaitGone(givenUp...)

	for _, worker := range f.Workers {
		if cluster, err := get(f.t.Context(), f.Hub, remoteCluster(worker)); err != nil || collecting(cluster) != nil {
			f.t.Errorf("the brake has engaged on %s: %+v (%v)", worker.Name, cluster.Status, err)
		}
	}
}

func testWholeHub(f *fixture) {
	first := f.Workers[0]
	tuning := &v1alpha1.ClusterTuning{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	tuning.Spec.Config.QPS = 150
	f.Create(f.Hub, tuning)
	delivered := await(f, first, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.Namespace, Name: v1alpha1.ClusterTuningType}},
		"to be delivered", func(*corev1.ConfigMap) bool { return true })

	running := f.start(newJob("running-0"), newJob("running-1"), newJob("running-2"), newJob("running-3"))
	finished := f.start(newJob("finished"))[0]
	waiting := []*batchv1.Job{newJob("waiting-0"), newJob("waiting-1"), newJob("waiting-2")}
	f.setStopPolicy(v1alpha1.StopHold)
	f.Create(f.Hub, waiting[0], waiting[1], waiting[2])
	backup := f.all(&v1alpha1.RemoteClusterList{}, &v1alpha1.LocalQueueList{}, &batchv1.JobList{})

	// After the backup, some Jobs start, one ends, and two are submitted.
	f.setStopPolicy(v1alpha1.StopNone)
	backup = append(backup, f.all(&v1alpha1.ClusterQueueList{})...)
	for _, job := range waiting {
		running = append(running, f.awaitRun(job.Name))
	}
	f.succeed(finished)
	f.awaitGone(finished)
	forgotten := f.start(jobFor(first, "forgotten-0"), jobFor(first, "forgotten-1"))

	f.stopFleet()
	f.erase(f.all(&v1alpha1.QueuedWorkloadList{}, &batchv1.JobList{}, &v1alpha1.RemoteClusterList{}, &v1alpha1.LocalQueueList{}, &v1alpha1.ClusterQueueList{},
		&v1alpha1.ClusterTuningList{}, &v1alpha1.CustomConfigList{}, &v1alpha1.ConfigPlanList{})...)
	f.restore(backup...)
	f.kubectl("kubectl annotate remoteclusters --all " + v1alpha1.SurveyedAnnotation + "=no --overwrite")
	replica := f.startFleet()

	f.awaitAdoption(running...)
	f.awaitEnd(finished.Name, batchv1.JobFailed, v1alpha1.ReasonCopyLost)
	f.succeed(running[0])
	running = running[1:]
	await(f, f.Hub, &v1alpha1.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: team}}, "to count the adopted Jobs", func(q *v1alpha1.ClusterQueue) bool {
		return int(q.Status.AdmittedWorkloads) == len(running)
	})
	f.awaitAllClaimed(f.Workers[1])
	release := f.awaitBrake(first, forgotten...)

	// Neither a new owner nor a wrong incident lifts the brake.
	f.kubectl(strings.Replace(release, "=", "=other-", 1))
	successor := f.Launch(fleet.ReplicaSpec{Name: fleet.ReplicaName(1)})
	f.Settle()
	f.Stop(replica)
	f.awaitGauge(successor, first, 1)
	f.expectUndisturbed(slices.Concat(running, forgotten)...)
	if now := f.awaitBrake(first, forgotten...); now != release {
		f.t.Errorf("the command has changed from %q to %q", release, now)
	}

	f.kubectl(release)
	f.awaitGone(forgotten...)
	f.awaitAllClaimed(first)
	f.awaitGauge(successor, first, 0)
	f.expectStarts(1, append(running, finished)...)

	// The config was left out of the restore.
	await(f, f.Hub, remoteCluster(first), "to say that a ConfigMap is kept", func(c *v1alpha1.RemoteCluster) bool {
		return len(c.Status.Configs) == 1 && strings.Contains(c.Status.Configs[0].Error, "is kept")
	})
	f.restore(tuning)
	await(f, first, delivered, "to be taken over", func(c *corev1.ConfigMap) bool {
		return c.UID == delivered.UID && c.Annotations[v1alpha1.WorkerUIDAnnotation] != delivered.Annotations[v1alpha1.WorkerUIDAnnotation]
	})
	f.clear(running...)
}

func testDisorder(f *fixture) {
	// Each worker gets two, as the queue prefers the one with less.
	runs := f.start(newJob("disorder-0"), newJob("disorder-1"), newJob("disorder-2"), newJob("disorder-3"))
	clusters, jobs, workloads := f.all(&v1alpha1.RemoteClusterList{}), f.all(&batchv1.JobList{}), f.all(&v1alpha1.QueuedWorkloadList{})
	early, late := f.Workers[0], f.Workers[1]
	on := func(worker *controlplane.Cluster) []run {
		return slices.DeleteFunc(slices.Clone(runs), func(r run) bool { return r.worker != worker })
	}
	f.stopFleet()
	f.erase(slices.Concat(workloads, jobs, clusters)...)
	f.startFleet()

	// The backup has the last incident's release, which must not count.
	f.restore(clusters[0])
	f.awaitBrake(early, on(early)...)
	f.restore(workloads...)
	f.eventually("the stale Workloads to go", func(context.Context) error { return f.count(&v1alpha1.QueuedWorkloadList{}, 0) })
	f.restore(jobs...)
	f.awaitAdoption(on(early)...)
	f.awaitEvent(on(late)[0].Name, "Recovering", fmt.Sprintf("RemoteCluster %q, which does not exist", late.Name))
	f.restore(clusters[1])
	f.awaitAdoption(runs...)
	f.expectStarts(1, runs...)
	f.clear(runs...)
}

func testJobsAlone(f *fixture) {
	runs := f.start(newJob("alone-0"), newJob("alone-1"), newJob("alone-2"))
	jobs := f.all(&batchv1.JobList{})
	f.stopFleet()
	f.remove(jobs...)
	f.restore(jobs...)
	f.startFleet()
	f.awaitAdoption(runs...)
	f.expectStarts(1, runs...)
	f.clear(runs...)
}

func testLostWorkloads(f *fixture) {
	runs := f.start(newJob("kept-0"), newJob("kept-1"), newJob("kept-2"))
	f.erase(f.all(&v1alpha1.QueuedWorkloadList{})...)
	f.awaitAdoption(runs...)
	f.expectStarts(1, runs...)
}

// stopFleet also empties the webhook configurations, as they are on a new hub.
func (f *fixture) stopFleet() {
	f.t.Helper()
	for _, r := range f.Running() {
		f.Stop(r)
	}
	for _, configuration := range f.all(&registrationv1.MutatingWebhookConfigurationList{}) {
		must(f.t, f.Hub.Client.Patch(f.t.Context(), configuration, controlplane.MergePatch(`{"webhooks":null}`)))
	}
}

func (f *fixture) startFleet() *fleet.Replica { return f.LaunchN(1)[0] }

func (f *fixture) setStopPolicy(policy v1alpha1.StopPolicy) {
	f.t.Helper()
	queue := &v1alpha1.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: team}}
	must(f.t, f.Hub.Client.Patch(f.t.Context(), queue, controlplane.MergePatch(`{"spec":{"stopPolicy":%q}}`, policy)))
	await(f, f.Hub, queue, "to obey "+string(policy), func(q *v1alpha1.ClusterQueue) bool {
		return meta.IsStatusConditionFalse(q.Status.Conditions, v1alpha1.QueueActive) == policy.Holds()
	})
}

// clear deletes every Job as a tenant would, and waits until their Workloads and these copies are gone.
func (f *fixture) clear(runs ...run) {
	f.t.Helper()
	must(f.t, f.Hub.Client.DeleteAllOf(f.t.Context(), &batchv1.Job{}, client.InNamespace(team), client.PropagationPolicy(metav1.DeletePropagationBackground)))
	f.awaitGone(runs...)
	f.eventually("the Workloads to go", func(context.Context) error { return f.count(&v1alpha1.QueuedWorkloadList{}, 0) })
}

func (f *fixture) count(list client.ObjectList, want int) error {
	if got := len(f.all(list)); got != want {
		return fmt.Errorf("there are %d", got)
	}
	return nil
}

// awaitAdoption waits until each Job goes on with the copy that it had.
func (f *fixture) awaitAdoption(runs ...run) {
	f.t.Helper()
	for _, before := range runs {
		if now := f.awaitRun(before.Name); now.UID != before.UID || now.Generation != before.Generation {
			f.t.Fatalf("%s was %s on %s, and is now %s on %s", before.Name, before.UID, before.worker.Name, now.UID, now.worker.Name)
		}
	}
}

func collecting(cluster *v1alpha1.RemoteCluster) *metav1.Condition {
	return meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.RemoteClusterCollecting)
}

// awaitBrake waits until the brake holds just these copies, and returns the command that it offers.
func (f *fixture) awaitBrake(worker *controlplane.Cluster, held ...run) string {
	f.t.Helper()
	var names []string
	for _, r := range held {
		names = append(names, team+"/"+r.Name)
	}
	cluster := await(f, f.Hub, remoteCluster(worker), fmt.Sprint("to hold ", names), func(c *v1alpha1.RemoteCluster) bool {
		return meta.IsStatusConditionFalse(c.Status.Conditions, v1alpha1.RemoteClusterCollecting) && slices.Equal(c.Status.Collection.Unclaimed, names)
	})
	_, command, _ := strings.Cut(collecting(cluster).Message, "run: ")
	return command
}

func (f *fixture) awaitAllClaimed(worker *controlplane.Cluster) {
	f.t.Helper()
	await(f, f.Hub, remoteCluster(worker), "to lift the brake", func(c *v1alpha1.RemoteCluster) bool {
		return collecting(c) != nil && collecting(c).Reason == v1alpha1.ReasonAllClaimed && c.Status.Collection.Incident == ""
	})
}

func (f *fixture) awaitGauge(replica *fleet.Replica, worker *controlplane.Cluster, want float64) {
	f.t.Helper()
	f.eventually(fmt.Sprint("the brake's gauge to be ", want), func(context.Context) error {
		if got := f.Scrape(replica).Named("shardfleet_worker_collection_braked").With("cluster", worker.Name); len(got) != 1 || got.Sum() != want {
			return fmt.Errorf("it is %v", got)
		}
		return nil
	})
}

// kubectl runs a command line against the hub.
func (f *fixture) kubectl(command string) {
	f.t.Helper()
	args, ok := strings.CutPrefix(command, "kubectl ")
	if !ok {
		f.t.Fatalf("%q is no kubectl command", command)
	}
	program, err := f.Group.Find(f.t.Context(), binaries.Kubectl)
	must(f.t, err)
	kubeconfig := f.Group.StatePath("operator.kubeconfig")
	must(f.t, f.Hub.WriteAdminKubeconfig(kubeconfig))
	line := append(strings.Fields(args), "--kubeconfig="+kubeconfig, "--cache-dir="+f.Group.StatePath("kubectl"))
	if out, err := exec.CommandContext(f.t.Context(), program, line...).CombinedOutput(); err != nil {
		f.t.Fatalf("%s: %v\n%s", command, err, out)
	}
}
