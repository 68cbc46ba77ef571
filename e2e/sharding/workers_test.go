package sharding

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// A placedJob is a Job as it was created, and where.
type placedJob struct {
	*batchv1.Job
	cluster *controlplane.Cluster
}

func (f *fixture) addJob(cluster *controlplane.Cluster, name string, labels map[string]string) placedJob {
	f.t.Helper()
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Labels: labels},
		Spec:       batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: newPod("", 1, 1).Spec}},
	}
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	must(f.t, cluster.Client.Create(f.t.Context(), job))
	if labels[v1alpha1.OriginLabel] == origin {
		key := client.ObjectKeyFromObject(job)
		f.copies[key] = append(f.copies[key], cluster.Name)
	}
	return placedJob{job, cluster}
}

func copyLabels(hub string, job types.UID) map[string]string {
	return map[string]string{v1alpha1.OriginLabel: hub, v1alpha1.JobUIDLabel: string(job)}
}

// addOrphans puts on each worker a copy of a Job that the hub does not have.
func (f *fixture) addOrphans() []placedJob {
	f.t.Helper()
	var orphans []placedJob
	for _, worker := range f.Workers {
		uid := uuid.NewUUID()
		orphans = append(orphans, f.addJob(worker, "orphan-"+string(uid), copyLabels(origin, uid)))
	}
	return orphans
}

// addBystanders puts on each worker three Jobs that are no garbage of this hub's.
func (f *fixture) addBystanders() []placedJob {
	f.t.Helper()
	var jobs []placedJob
	for _, worker := range f.Workers {
		wanted := f.addJob(f.Hub, "wanted-on-"+worker.Name, nil)
		jobs = append(jobs,
			f.addJob(worker, wanted.Name, copyLabels(origin, wanted.UID)),
			f.addJob(worker, "local", nil),
			f.addJob(worker, "foreign", copyLabels("another-hub", uuid.NewUUID())))
	}
	return jobs
}

func (f *fixture) awaitCollected(orphans []placedJob) {
	f.t.Helper()
	for _, orphan := range orphans {
		fleettest.Eventually(f.t, "the orphan on "+orphan.cluster.Name+" to be collected", func(ctx context.Context) error {
			var job batchv1.Job
			err := orphan.cluster.Client.Get(ctx, client.ObjectKeyFromObject(orphan.Job), &job)
			// A foreground deletion is finished by a garbage collector, which these workers lack.
			if apierrors.IsNotFound(err) || job.DeletionTimestamp != nil {
				return nil
			} else if err != nil {
				return err
			}
			return fmt.Errorf("%s is still there", job.Name)
		})
	}
}

func (f *fixture) expectUntouched(jobs []placedJob) {
	f.t.Helper()
	for _, want := range jobs {
		var got batchv1.Job
		err := want.cluster.Client.Get(f.t.Context(), client.ObjectKeyFromObject(want.Job), &got)
		if err != nil || got.ResourceVersion != want.ResourceVersion {
			f.t.Errorf("Job %s on %s went from version %s to %q (error: %v)", want.Name, want.cluster.Name, want.ResourceVersion, got.ResourceVersion, err)
		}
	}
}

// awaitActive waits until each RemoteCluster is Active and names its owner.
func (f *fixture) awaitActive() {
	f.t.Helper()
	fleettest.Eventually(f.t, "the workers to be served", func(ctx context.Context) error {
		var clusters v1alpha1.RemoteClusterList
		if err := f.Hub.Client.List(ctx, &clusters); err != nil {
			return err
		}
		if len(clusters.Items) != len(f.Workers) {
			return fmt.Errorf("%d of %d have joined", len(clusters.Items), len(f.Workers))
		}
		a, err := f.Assignment(ctx)
		if err != nil {
			return err
		}
		for _, c := range clusters.Items {
			owner := a.Owner(keyof.Cluster(c.Name))
			if c.Status.Shard != owner || !meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.RemoteClusterActive) {
				return fmt.Errorf("%s belongs to %s, and its status is %+v", c.Name, owner, c.Status)
			}
		}
		return nil
	})
}
