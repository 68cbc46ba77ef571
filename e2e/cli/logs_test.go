package cli

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/podlogs"
	"github.com/shardfleet/shardfleet/e2e/internal/process"
)

// echo plays a kubelet whose logs say where they are from and what was asked for. A followed log
// lasts until its pod ends.
func echo(cluster *controlplane.Cluster) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("container") == "broken" {
			http.Error(w, "the disk is gone", http.StatusInternalServerError)
			return
		} else if r.PathValue("container") == "flood" {
			flood(w)
			return
		}
		fmt.Fprintf(w, "%s of %s on %s ?%s\n", r.PathValue("container"), r.PathValue("pod"), cluster.Name, r.URL.RawQuery)
		for pod := (&corev1.Pod{}); r.FormValue("follow") == "true"; time.Sleep(100 * time.Millisecond) {
			_ = http.NewResponseController(w).Flush()
			err := cluster.Client.Get(r.Context(), client.ObjectKey{Namespace: team, Name: r.PathValue("pod")}, pod)
			if err != nil || pod.Status.Phase != corev1.PodRunning {
				break
			}
		}
		fmt.Fprint(w, "no newline")
	}
}

// indexed returns a free Job of two pods, of which parallel run at once.
func indexed(name string, parallel int32, moreContainers ...string) *batchv1.Job {
	job := newJob(name, "main", "0")
	job.Spec.CompletionMode, job.Spec.Completions, job.Spec.Parallelism = new(batchv1.IndexedCompletion), new(int32(2)), &parallel
	spec := &job.Spec.Template.Spec
	for _, name := range moreContainers {
		spec.Containers = append(spec.Containers, *spec.Containers[0].DeepCopy())
		spec.Containers[len(spec.Containers)-1].Name = name
	}
	return job
}

func testLogs(f *fixture) {
	for _, c := range f.Clusters() {
		must(f.t, podlogs.Serve(f.t.Context(), c, echo(c)))
	}
	onHub, held := clusterQueue("on-hub"), newJob("held", "main", "0")
	onHub.Spec.RunOn, held.Spec.Suspend = v1alpha1.RunOnHub, new(true)
	f.Create(f.Hub, onHub, localQueue(team, "here", onHub.Name), held, indexed("pair", 2, "side"), indexed("serial", 1), indexed("faulty", 1, "broken"))
	f.await(f.tenant, "explain localqueue/here", 0, `State: +Active`)
	f.await(f.tenant, "explain job/pair", 0, `State: +Running`)

	for way, user := range map[string]string{"with a tenant's own credentials": f.tenant, "through the hub": f.hubOnly} {
		f.step("every pod and container, "+way, func(f *fixture) {
			f.await(user, "logs job/pair", 0, `^(\[pod/pair-[01]-\w+/main\] main of pair-\S+ on worker-1 \?\n\S+ no newline\n\S+/side\] side of .*\n\S+ no newline\n){2}$`)
			f.expect(user, "logs job pair -c side -l batch.kubernetes.io/job-completion-index=1 --tail 3 --since 90500ms --timestamps", 0,
				`^side of pair-1-\w+ on worker-1 \?sinceSeconds=91&tailLines=3&timestamps=true\nno newline$`)
			f.expect(user, "logs job/pair -c main --prefix=false", 0, `^(main of .*\nno newline\n){2}$`)
			f.expect(user, "logs job/pair -c typo", 1, `has no container "typo": use main, side`)
			f.expect(user, "logs job/pair -l a=b", 1, `no pod of .* matches "a=b"`)
			f.expect(user, "logs job/pair -p", 1, `no container of .* has been restarted`)
			f.expect(user, "logs job/pair -f --max-log-requests 3", 1, `would follow 4 logs`)
		})
		f.step("one log that fails spares the others, "+way, func(f *fixture) {
			f.await(user, "logs job/faulty", 1, `main of faulty-0`, `Cannot read the log of pod/faulty-0-\w+/broken`, `1 of 2 logs could not be read`)
		})
		f.step("pods and their Events, "+way, func(f *fixture) {
			out := f.await(user, "logs job/pair --pods", 0, `has 2 pods on worker "worker-1"`, `pair-1-\w+ +2/2 +Running +0 +\S+ +worker-1-node-1`,
				`Normal +SuccessfulCreate +job/pair `, `Normal +Scheduled +pod/pair-0-`)
			if strings.Contains(out, "faulty") {
				f.t.Errorf("another Job shows in:\n%s", out)
			}
		})
	}
	f.step("the hub decides who may read", testWhoMayRead)
	f.step("only the Job's own pods are read", testWhatMayBeRead)
	f.step("a namespace's streams are limited", testStreamLimits)
	f.step("a worker that has not granted the right", testMissingRight)
	f.step("choosing the worker's credentials", testWorkerAccess)
	f.step("a Job on the hub", func(f *fixture) {
		f.Create(f.Hub, newJob("local", "here", "0"))
		f.await(f.tenant, "logs job/local --prefix", 0, `^\[pod/local-\w+/main\] main of local-\w+ on hub `)
	})
	f.step("a JobSet", testJobSet)
	f.step("a Job that has not started, or does not exist", func(f *fixture) {
		f.expect(f.tenant, "logs job/held", 1, "has not started on a worker; `shardfleet explain job/held -n team` says why")
		f.expect(f.tenant, "logs job/nobody", 1, `does not exist on the hub`)
	})

	f.step("following takes in later pods, and ends with the Job", func(f *fixture) {
		f.await(f.tenant, "logs job/serial", 0)
		followers := f.follow("job/serial")
		for index := range 2 {
			f.awaitOutput(followers, fmt.Sprintf(`main of serial-%d-\w+ on worker-1 \?follow=true`, index))
			var pods corev1.PodList
			must(f.t, f.worker.Client.List(f.t.Context(), &pods, client.MatchingLabels{batchv1.JobNameLabel: "serial", batchv1.JobCompletionIndexAnnotation: fmt.Sprint(index)}))
			must(f.t, f.worker.Client.Patch(f.t.Context(), &pods.Items[0], controlplane.MergePatch(`{"metadata": {"annotations": {"e2e.shardfleet.dev/run-for": "1ms"}}}`)))
		}
		for _, following := range followers {
			if err := f.wait(following); err != nil || strings.Count(following.Log(), "main of") != 2 || strings.Count(following.Log(), "no newline\n") != 2 {
				f.t.Errorf("want each log once and whole, got %v and:\n%s", err, following.Log())
			}
		}
		f.expect(f.tenant, "logs job/serial", 0, `main of serial-1-`)
		f.expect(f.hubOnly, "logs job/serial", 0, `main of serial-1-`)
		must(f.t, f.Hub.Client.Patch(f.t.Context(), clusterQueue(team), controlplane.MergePatch(`{"spec": {"retention": {"succeeded": "0s"}}}`)))
		f.await(f.tenant, "logs job/serial", 1, `has ended, and worker "worker-1" .* no longer has its copy: .* retention`)
		f.await(f.hubOnly, "logs job/serial", 1, `has ended, and .* retention`)
	})
	f.step("following fails if the Job is taken back", func(f *fixture) {
		followers := f.follow("job/pair")
		f.awaitOutput(followers, `(?s)(follow=true.*){4}`)
		must(f.t, f.Hub.Client.Patch(f.t.Context(), indexed("pair", 2), controlplane.MergePatch(`{"spec": {"suspend": true}}`)))
		for _, following := range followers {
			if err := f.wait(following); err == nil || !strings.Contains(following.Log(), "taken back from worker") {
				f.t.Errorf("got %v and:\n%s", err, following.Log())
			}
		}
	})
	f.step("the replica reads no more than it must", testWhatTheReplicaRead)
}

func testWorkerAccess(f *fixture) {
	hubOnly := f.Hub.Kubeconfig(f.Hub.Addr, f.Hub.Config.BearerToken)
	f.expect(f.save(hubOnly), "logs job/pair -n team --worker-context eu", 1, `no context "eu": name your own access`)
	f.expect(f.tenant, "logs job/pair --pods --through-hub", 0, `on worker "worker-1"\.`)

	renamed := f.worker.Kubeconfig(f.worker.Addr, f.worker.Config.BearerToken)
	renamed.Contexts, renamed.CurrentContext = map[string]*clientcmdapi.Context{"eu": renamed.Contexts["worker-1"]}, "eu"
	f.expect(f.save(hubOnly), "logs job/pair -n team --worker-kubeconfig "+f.save(renamed), 0, `on worker-1`)
	merge(hubOnly, renamed)
	f.expect(f.save(hubOnly), "logs job/pair -n team --worker-context eu", 0, `on worker-1`)

	// The hub has a Job of that name too, which is not the copy.
	f.expect(f.tenant, "logs job/pair --worker-context hub", 1, `^Error: .* is not the copy of the hub's`)

	f.Create(f.worker, &corev1.ServiceAccount{ObjectMeta: named(team, "stranger")})
	token, err := f.worker.Token(f.t.Context(), team, "stranger")
	must(f.t, err)
	f.expect(f.tenant, "logs job/pair --worker-kubeconfig "+f.save(f.worker.Kubeconfig(f.worker.Addr, token)), 1, `on worker "worker-1".* is forbidden`)
}

// testJobSet plays the JobSet's controller, on the hub.
func testJobSet(f *fixture) {
	dir := f.t.TempDir()
	must(f.t, os.WriteFile(filepath.Join(dir, "jobset.yaml"), []byte(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: jobsets.jobset.x-k8s.io, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: jobset.x-k8s.io
  scope: Namespaced
  names: {kind: JobSet, plural: jobsets}
  versions: [{name: v1alpha2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`), 0o600))
	must(f.t, f.Hub.ApplyDir(f.t.Context(), dir))
	set := &unstructured.Unstructured{}
	set.SetAPIVersion("jobset.x-k8s.io/v1alpha2")
	set.SetKind("JobSet")
	set.SetNamespace(team)
	set.SetName("sweep")
	f.Create(f.Hub, set)

	child, impostor := newJob("sweep-a", "", "0"), newJob("impostor", "", "0")
	child.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, set.GroupVersionKind())}
	for _, job := range []*batchv1.Job{impostor, child} {
		job.Labels = map[string]string{"jobset.sigs.k8s.io/jobset-name": "sweep"}
		job.Spec.Template.Labels = job.Labels
		f.Create(f.Hub, job)
		f.await(f.tenant, "logs job/"+job.Name, 0)
	}
	f.expect(f.admin, "logs jobset/sweep -n team", 0, `^main of sweep-a-\w+ on hub \?\nno newline$`)
	f.expect(f.admin, "explain jobset/sweep -n team", 0, `Unmanaged \(NotQueued\)`)
}

// follow starts one command that reads the worker, and one that reads through the hub.
func (f *fixture) follow(target string) (followers []*process.Process) {
	for _, user := range []string{f.tenant, f.hubOnly} {
		p, err := process.Start(f.command(f.t.Context(), user, "logs --follow "+target), filepath.Join(f.t.TempDir(), "out"))
		must(f.t, err)
		f.t.Cleanup(p.Kill)
		followers = append(followers, p)
	}
	return followers
}

func (f *fixture) awaitOutput(followers []*process.Process, pattern string) {
	f.t.Helper()
	fleettest.Eventually(f.t, pattern, func(context.Context) error {
		for _, p := range followers {
			if out := p.Log(); !regexp.MustCompile(pattern).MatchString(out) {
				return fmt.Errorf("the output is:\n%s", out)
			}
		}
		return nil
	})
}

func (f *fixture) wait(p *process.Process) error {
	ctx, cancel := context.WithTimeout(f.t.Context(), fleettest.Patience)
	defer cancel()
	return p.Wait(ctx)
}
