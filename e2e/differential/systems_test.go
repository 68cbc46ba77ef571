package differential

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/kueue"
	"github.com/shardfleet/shardfleet/internal/workload"
)

var kueueWorkloads = schema.GroupVersionKind{Group: "kueue.x-k8s.io", Version: "v1beta2", Kind: "WorkloadList"}

// A system is Kueue or the fleet, each in a cluster of its own.
type system struct {
	client.Client
	name string
	// workloads is the kind of a list of them.
	workloads schema.GroupVersionKind
	// refused returns nil once the system has judged a Job, and neither admits it nor makes room for it.
	refused func(context.Context, client.Client, *batchv1.Job) error
}

func start(t *testing.T, cohorts []*cohort) (theirs, ours system) {
	ctx, dir := t.Context(), fleettest.Dir(t)
	var original bytes.Buffer
	fleettest.Must(t, template.Must(template.ParseFiles("testdata/kueue.yaml")).Execute(&original, cohorts))
	originalPath, importedPath := filepath.Join(dir, "kueue.yaml"), filepath.Join(dir, "imported.yaml")
	fleettest.Must(t, os.WriteFile(originalPath, original.Bytes(), 0o600))

	binary, err := binaries.Local(ctx, os.Stderr, "cmd/shardfleet")
	fleettest.Must(t, err)
	var report strings.Builder
	cmd := exec.CommandContext(ctx, binary, "import", "--strict", "-f", originalPath)
	cmd.Stderr = &report
	imported, err := cmd.Output()
	if err != nil {
		t.Fatalf("import: %v\n%s", err, &report)
	}
	fleettest.Must(t, os.WriteFile(importedPath, imported, 0o600))

	options := controlplane.Options{Controllers: []string{"job", "garbagecollector"}}
	env := fleettest.Start(t, fleet.Options{Hub: options, Binary: binary})
	for _, c := range cohorts {
		env.Create(env.Hub, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.Name, Labels: map[string]string{v1alpha1.AcceptKueueLabel: "true"}}})
	}
	fleettest.Must(t, env.Hub.ApplyFile(ctx, importedPath))
	env.LaunchN(2)

	peer, err := env.Group.StartCluster(ctx, "peer", options)
	fleettest.Must(t, err)
	crds, err := binaries.KueueCRDs(ctx)
	fleettest.Must(t, err)
	env.Create(peer, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fleet.Namespace}})
	fleettest.Must(t, peer.ApplyDir(ctx, crds))
	fleettest.Must(t, peer.ApplyFile(ctx, originalPath))
	_, err = kueue.Start(ctx, env.Group, peer, "kueue", 0)
	fleettest.Must(t, err)

	theirs = system{peer.Client, "Kueue", kueueWorkloads, kueueRefused}
	ours = system{env.Hub.Client, "the fleet", v1alpha1.GroupVersion.WithKind("QueuedWorkloadList"), fleetRefused}
	for _, c := range cohorts {
		for _, q := range c.Queues {
			theirs.awaitQueue(t, q.Name, 0)
			ours.awaitQueue(t, q.Name, 0)
		}
	}
	fleettest.Eventually(t, "the webhook to take Kueue's label", func(ctx context.Context) error {
		trial := job{name: "trial", queue: cohorts[0].Queues[0].Name, pods: 1}.manifest(cohorts[0].Name)
		if err := ours.Create(ctx, trial, client.DryRunAll); err != nil {
			return err
		}
		if trial.Labels[v1alpha1.QueueLabel] == "" {
			return fmt.Errorf("the labels are %v", trial.Labels)
		}
		return nil
	})
	return theirs, ours
}

// status is what both systems' ClusterQueues and Kueue's Workloads have in common.
type status struct {
	Conditions []metav1.Condition `json:"conditions"`
	Pending    int                `json:"pendingWorkloads"`
	Reserving  int                `json:"reservingWorkloads"`
}

func statusOf(obj *unstructured.Unstructured) (status, error) {
	var typed struct {
		Status status `json:"status"`
	}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &typed)
	return typed.Status, err
}

// awaitQueue waits until a queue's scheduler counts that many Jobs as holding room, and none as waiting.
func (s system) awaitQueue(t *testing.T, name string, holding int) {
	t.Helper()
	fleettest.Eventually(t, fmt.Sprintf("%s to count %d Jobs in queue %s", s.name, holding, name), func(ctx context.Context) error {
		var queue unstructured.Unstructured
		queue.SetGroupVersionKind(s.workloads.GroupVersion().WithKind("ClusterQueue"))
		if err := s.Get(ctx, client.ObjectKey{Name: name}, &queue); err != nil {
			return err
		}
		got, err := statusOf(&queue)
		if err == nil && (!meta.IsStatusConditionTrue(got.Conditions, "Active") || got.Reserving != holding || got.Pending > 0) {
			err = fmt.Errorf("its status is %+v", got)
		}
		return err
	})
}

func (s system) awaitWorkloads(t *testing.T, namespace string, want int) {
	t.Helper()
	fleettest.Eventually(t, fmt.Sprintf("%s to have %d Workloads", s.name, want), func(ctx context.Context) error {
		var workloads metav1.PartialObjectMetadataList
		workloads.SetGroupVersionKind(s.workloads)
		if err := s.List(ctx, &workloads, client.InNamespace(namespace)); err != nil || len(workloads.Items) == want {
			return err
		}
		return fmt.Errorf("it has %d", len(workloads.Items))
	})
}

func kueueRefused(ctx context.Context, c client.Client, job *batchv1.Job) error {
	var workloads unstructured.UnstructuredList
	workloads.SetGroupVersionKind(kueueWorkloads)
	if err := c.List(ctx, &workloads, client.InNamespace(job.Namespace), client.MatchingLabels{"kueue.x-k8s.io/job-uid": string(job.UID)}); err != nil {
		return err
	}
	if len(workloads.Items) == 0 {
		return errors.New("it has no Workload")
	}
	got, err := statusOf(&workloads.Items[0])
	if reserved := meta.FindStatusCondition(got.Conditions, "QuotaReserved"); err == nil &&
		(reserved == nil || reserved.Reason != "Pending" || strings.Contains(reserved.Message, "Pending the preemption")) {
		err = fmt.Errorf("its Workload has the conditions %+v", got.Conditions)
	}
	return err
}

func fleetRefused(ctx context.Context, c client.Client, job *batchv1.Job) error {
	var w v1alpha1.QueuedWorkload
	name := workload.Name(v1alpha1.JobReference{Kind: "Job", Name: job.Name, UID: job.UID})
	if err := c.Get(ctx, client.ObjectKey{Namespace: job.Namespace, Name: name}, &w); err != nil {
		return err
	}
	if w.Spec.Obstacle != nil || w.Status.Phase != v1alpha1.WorkloadWaiting || w.Status.Reason == "" {
		return fmt.Errorf("its Workload has the obstacle %v and the status %+v", w.Spec.Obstacle, w.Status)
	}
	return nil
}

// flavor returns the one in which a Job runs, or "" if it does not.
func flavor(job *batchv1.Job) string {
	if *job.Spec.Suspend {
		return ""
	}
	return job.Spec.Template.Spec.NodeSelector[poolLabel]
}

func (s system) submit(t *testing.T, manifest *batchv1.Job) *batchv1.Job {
	t.Helper()
	job := manifest.DeepCopy()
	if pod := &job.Spec.Template.Spec; s.workloads == kueueWorkloads {
		// Kueue gives no verdict on a Job like one that it has refused. This tells them apart, and matches no taint.
		pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: job.Name, Operator: corev1.TolerationOpExists})
	}
	fleettest.Must(t, s.Create(t.Context(), job))
	return job
}

// verdict returns the flavor in which a Job is admitted, or "" if it is refused.
func (s system) verdict(t *testing.T, job *batchv1.Job) string {
	t.Helper()
	fleettest.Eventually(t, s.name+" to judge "+job.Name, func(ctx context.Context) error {
		if err := s.Get(ctx, client.ObjectKeyFromObject(job), job); err != nil || flavor(job) != "" {
			return err
		}
		return s.refused(ctx, s, job)
	})
	return flavor(job)
}

// awaitStart returns the flavor in which a Job is admitted, however long it is refused at first.
func (s system) awaitStart(t *testing.T, job *batchv1.Job) string {
	t.Helper()
	fleettest.Eventually(t, s.name+" to admit "+job.Name, func(ctx context.Context) error {
		if err := s.Get(ctx, client.ObjectKeyFromObject(job), job); err != nil || flavor(job) != "" {
			return err
		}
		return errors.New("it is suspended")
	})
	return flavor(job)
}

func (s system) remove(t *testing.T, manifest *batchv1.Job) {
	t.Helper()
	fleettest.Must(t, s.Delete(t.Context(), manifest, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// running returns the flavor of each Job that runs in a namespace.
func (s system) running(t *testing.T, namespace string) map[string]string {
	t.Helper()
	var jobs batchv1.JobList
	fleettest.Must(t, s.List(t.Context(), &jobs, client.InNamespace(namespace)))
	running := map[string]string{}
	for i := range jobs.Items {
		if f := flavor(&jobs.Items[i]); f != "" {
			running[jobs.Items[i].Name] = f
		}
	}
	return running
}
