package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// Standing work is what the release leaves running, waiting and finished. Nobody touches it during the upgrade.

const (
	hub = "hub"
	// gated is in place of a pod's phase.
	gated = "Gated"
)

var (
	succeeding = map[string]string{controlplane.RunFor: "100ms"}
	failing    = map[string]string{controlplane.FailAfter: "100ms"}
)

const jobSet = `
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {namespace: remote-0, name: set, labels: {shardfleet.dev/queue: main}}
spec:
  replicatedJobs:
  - name: part
    template:
      spec:
        template:
          spec:
            containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]
`

// pods says how a tenant's pods stand, each under the name of its Job if it has one.
type pods map[string]corev1.PodPhase

var standing = map[tenant]pods{
	// The release has removed the copy of the Job that succeeded, and retains the one that failed.
	remote: {"failed": corev1.PodFailed, "running-1": corev1.PodRunning, "running-2": corev1.PodRunning, "set-part-0": corev1.PodRunning},
	local:  {"failed": corev1.PodFailed, "succeeded": corev1.PodSucceeded, "running-1": corev1.PodRunning, "running-2": corev1.PodRunning},
	capped: {"pod-1": corev1.PodRunning, "pod-2": corev1.PodRunning, "running": corev1.PodRunning, "pod-3": gated, "pod-4": gated},
}

func (f *fixture) podsOf(t tenant) pods {
	found := pods{}
	for _, pod := range current[*corev1.Pod](f, t) {
		name := cmp.Or(pod.Labels[batchv1.JobNameLabel], pod.Name)
		if found[name] = pod.Status.Phase; len(pod.Spec.SchedulingGates) > 0 {
			found[name] = gated
		}
	}
	return found
}

func (f *fixture) awaitRunning(t tenant, names ...string) {
	f.t.Helper()
	fleettest.Eventually(f.t, fmt.Sprint(names, " of ", t.name, " to run"), func(context.Context) error {
		if got := f.podsOf(t); slices.ContainsFunc(names, func(name string) bool { return got[name] != corev1.PodRunning }) {
			return fmt.Errorf("its pods are %v", got)
		}
		return nil
	})
}

func (f *fixture) awaitCondition(job *batchv1.Job, condition batchv1.JobConditionType) {
	f.t.Helper()
	fleettest.Eventually(f.t, fmt.Sprint(client.ObjectKeyFromObject(job), " to be ", condition), func(ctx context.Context) error {
		var got batchv1.Job
		if err := f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(job), &got); err != nil || has(&got, condition) {
			return err
		}
		return fmt.Errorf("its status is %+v", got.Status)
	})
}

func newJobSet() (*unstructured.Unstructured, error) {
	set := &unstructured.Unstructured{}
	return set, yaml.Unmarshal([]byte(jobSet), set)
}

func (f *fixture) createStandingWork() {
	queued := []tenant{remote, local}
	for _, t := range queued {
		f.Create(f.Hub, newJob(t.namespace(0), "succeeded", succeeding), newJob(t.namespace(0), "failed", failing))
	}
	f.Create(f.Hub, newPod(capped.namespace(0), "pod-1"), newPod(capped.namespace(1), "pod-2"), newJob(capped.namespace(0), "running", nil))
	for _, t := range queued {
		f.awaitCondition(newJob(t.namespace(0), "succeeded", nil), batchv1.JobComplete)
		f.awaitCondition(newJob(t.namespace(0), "failed", nil), batchv1.JobFailed)
		f.Create(f.Hub, newJob(t.namespace(0), "running-1", nil), newJob(t.namespace(0), "running-2", nil))
	}
	set, err := newJobSet()
	must(f.t, err)
	f.Create(f.Hub, set)
	f.awaitRunning(remote, "running-1", "running-2", "set-part-0")
	f.awaitRunning(local, "running-1", "running-2")
	f.awaitRunning(capped, "pod-1", "pod-2", "running")

	for _, t := range queued {
		held := newJob(t.namespace(0), "held", succeeding)
		held.Spec.Suspend = new(true)
		f.Create(f.Hub, held, newJob(t.namespace(0), "waiting", succeeding))
	}
	f.Create(f.Hub, newJob(capped.namespace(1), "waiting", succeeding), newPod(capped.namespace(0), "pod-3"), newPod(capped.namespace(1), "pod-4"))
	fleettest.Eventually(f.t, "the standing work to come to rest", func(ctx context.Context) error {
		return errors.Join(f.standsStill(), f.waitsForQuota(ctx))
	})
}

func (f *fixture) waitsForQuota(ctx context.Context) error {
	var workloads v1alpha1.QueuedWorkloadList
	if err := f.Hub.Client.List(ctx, &workloads, client.InNamespace(capped.namespace(1))); err != nil {
		return err
	}
	if len(workloads.Items) != 1 || workloads.Items[0].Status.QuotaWait == nil {
		return fmt.Errorf("no Job waits for its quota: %+v", workloads.Items)
	}
	return nil
}

func (f *fixture) standsStill() (err error) {
	for t, want := range standing {
		if got := f.podsOf(t); !maps.Equal(got, want) {
			err = errors.Join(err, fmt.Errorf("the pods of %s are %v, want %v", t.name, got, want))
		}
	}
	return err
}

func (f *fixture) expectStandingWork() {
	f.t.Helper()
	must(f.t, f.standsStill())
	for _, t := range []tenant{capped, busy} {
		fleettest.Eventually(f.t, "the quota of "+t.name, func(ctx context.Context) error { return f.enforced(ctx, t) })
	}
}

// finishWork lets what runs succeed, and expects all that waited to run in its place.
func (f *fixture) finishWork() {
	for t := range standing {
		for _, cluster := range f.Clusters() {
			for _, pod := range current[*corev1.Pod](f, t, cluster.Name) {
				if live(pod) {
					f.Patch(cluster, pod.DeepCopy(), `{"metadata": {"annotations": {%q: "0s"}}}`, controlplane.RunFor)
				}
			}
		}
	}
	for _, t := range []tenant{remote, local} {
		f.Patch(f.Hub, newJob(t.namespace(0), "held", nil), `{"spec": {"suspend": false}}`)
	}
	for _, pod := range current[*corev1.Pod](f, busy, hub) {
		must(f.t, client.IgnoreNotFound(f.Hub.Client.Delete(f.t.Context(), pod)))
	}

	f.awaitRunning(capped, "pod-3", "pod-4")
	for _, t := range tenants {
		for _, job := range current[*batchv1.Job](f, t, hub) {
			if job.Name == "failed" {
				f.awaitCondition(job, batchv1.JobFailed)
			} else {
				f.awaitCondition(job, batchv1.JobComplete)
			}
		}
	}
	set, err := newJobSet()
	must(f.t, err)
	fleettest.Eventually(f.t, "the JobSet to complete", func(ctx context.Context) error {
		err := f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(set), set)
		if state, _, _ := unstructured.NestedString(set.Object, "status", "terminalState"); err != nil || state == "Completed" {
			return err
		}
		return fmt.Errorf("its status is %v", set.Object["status"])
	})
}
