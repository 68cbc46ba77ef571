package dispatch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/attempt"
	"github.com/shardfleet/shardfleet/controllers/internal/remotecluster"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// recovery is what a round knows that matters only after the hub was restored from a backup.
type recovery struct {
	// cluster is the cache's own, or nil if there is none.
	cluster *v1alpha1.RemoteCluster
	// namesake is the hub's Job of this name, if that is not the Workload's.
	namesake jobkind.Job
	// connected is when the session began, by the hub's clock.
	connected time.Time
}

// workHash is the same for a hub Job and for one that is restored from it.
func workHash(job jobkind.Job) (string, error) {
	bare, err := jobkind.Copy(job, nil)
	if err != nil {
		return "", err
	}
	return jobkind.SpecHash(bare)
}

// templatesHash, like workHash, survives a restore.
func templatesHash(job jobkind.Job) (string, error) {
	bare, err := jobkind.Copy(job, nil)
	if err != nil {
		return "", err
	}
	return jobkind.TemplatesHash(bare)
}

func (r *round) copyDoesWorkOf(job jobkind.Job) bool {
	hash, err := workHash(job)
	return err == nil && hash == r.workerCopy.Object().GetAnnotations()[v1alpha1.WorkHashAnnotation]
}

func (r *round) strange(workerCopy client.Object) bool {
	stamp := workload.StampOf(workerCopy)
	return stamp.UID != "" && !workload.Remembers(r.workload, stamp)
}

// adoptable relies on the brake's list of unclaimed copies to know that no other Workload wants this one.
func (r *round) adoptable() bool {
	obj := r.workerCopy.Object()
	return r.job != nil && r.cluster != nil && r.strange(obj) && r.claim(obj) == attempt.Leftover &&
		slices.Contains(r.cluster.Status.Collection.Unclaimed, r.name().String()) && r.copyDoesWorkOf(r.job)
}

// restored reports whether the namesake came from a backup. One that was made during this session did
// not: replacing a Job is how users run it again.
func (r *round) restored() bool {
	if r.namesake == nil {
		return false
	}
	obj := r.namesake.Object()
	last := v1alpha1.LastWorker(obj)
	return last != nil && last.Name == r.workerName && !obj.GetCreationTimestamp().After(r.connected) && r.copyDoesWorkOf(r.namesake)
}

func (r *round) ranHere() bool {
	last := v1alpha1.LastWorker(r.job.Object())
	return last != nil && last.Name == r.workerName && last.UID != r.worker.UID
}

func (r *round) adopt(ctx context.Context) error {
	if err := r.restamp(ctx, r.stamp); err != nil {
		return err
	}
	r.announce(ctx, events.Event{Reason: "Adopted", Message: fmt.Sprintf("found its copy on worker %q, and goes on with it", r.workerName)})
	return nil
}

// disown leaves a copy to the brake.
func disown(job jobkind.Job) {
	job.Object().SetLabels(labels.Merge(job.Object().GetLabels(), labels.Set{v1alpha1.WorkloadUIDLabel: "none"}))
}

// restamp changes the copy's metadata, at the resourceVersion that was read.
func (r *round) restamp(ctx context.Context, change func(jobkind.Job)) error {
	job := jobkind.Clone(r.workerCopy)
	change(job)
	return explainUnlessChanged("label the copy", r.patchCopy(ctx, job))
}

// noteGivenUp must be called before a copy is left on a lost worker. Its Workload may be gone by the time that the
// worker is back, and the brake must not take that for a loss of the hub's records.
func (r *round) noteGivenUp(ctx context.Context) error {
	if r.session != nil || r.worker.Abandoned() || r.workload.Status.Assignment.CopyUID == "" {
		return nil
	}
	updated := r.cluster.DeepCopy()
	updated.Status.Collection.GivenUp = true
	if err := remotecluster.PatchStatus(ctx, r.hub, r.cluster, updated); err != nil {
		return hubError("writing the status of the RemoteCluster", err)
	}
	return nil
}
