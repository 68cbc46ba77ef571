package dispatch

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// progress is nil if the copy has none that another could go on from.
func (r *round) progress() *v1alpha1.Progress {
	if resumable, ok := r.workerCopy.(jobkind.Resumable); ok {
		return resumable.Progress(r.workerName)
	}
	return nil
}

// ready does not count completions that the copy began with.
func (r *round) ready() bool {
	if resumable, ok := r.workerCopy.(jobkind.Resumable); ok && r.workload.Status.Assignment.Carried > 0 {
		return resumable.ReadyBeyond(r.workload.Status.Assignment.Carried)
	}
	return r.workerCopy.PodsReady()
}

// unsaved reports whether the copy has come further than any before it.
func (r *round) unsaved() bool {
	progress, saved := r.progress(), r.workload.Status.Progress
	return progress != nil && (saved == nil || progress.Succeeded > saved.Succeeded)
}

func (r *round) saveProgress(ctx context.Context) error {
	progress := r.progress()
	return r.update(ctx, func(w *v1alpha1.QueuedWorkload) { workload.SaveProgress(w, progress) })
}

// carryProgress writes earlier attempts' completions into the status of a copy that has not started,
// so that its controller does not run them again.
func (r *round) carryProgress(ctx context.Context) error {
	earlier := r.workload.Status.Progress
	resumable, ok := r.workerCopy.(jobkind.Resumable)
	if !ok || earlier == nil {
		return nil
	}
	progress, status := resumable.Resume(r.workerName, earlier)
	why := fmt.Sprintf("their results are not on this worker's volumes, or no longer among its indexes; they ran on worker %q", earlier.Cluster)
	if progress != nil {
		patch, err := r.whileUntouched(operation{"add", "/status", status})
		if err != nil {
			return err
		}
		switch err := r.session.Client.Status().Patch(ctx, jobkind.Clone(r.workerCopy).Object(), patch, client.FieldOwner(workload.ClusterManager)); {
		case err == nil:
		case !r.stillUntouched(ctx):
			return errChanged
		case refusalOf(err) == passing:
			return worker.Explain("give the copy its progress", err)
		default:
			progress, why = nil, "the worker refuses them, so have an administrator run shardfleet join again: "+wordsOf("write the copy's status", err)
		}
	}
	if progress == nil {
		r.warn(ctx, events.ReasonProgressLost, fmt.Sprintf("%d completions run again on worker %q, as %s", earlier.Succeeded, r.workerName, why))
		return nil // It stays saved, should this attempt fail.
	}
	return r.update(ctx, func(w *v1alpha1.QueuedWorkload) { workload.CarryProgress(w, progress.Succeeded) })
}
