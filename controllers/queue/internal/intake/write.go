package intake

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

var asOwner = client.FieldOwner(workload.NamespaceManager)

// take makes a step's write. job is needed for the steps that are doubtful.
func (r *jobReconciler) take(ctx context.Context, s state, job jobkind.Job, next step) (err error) {
	hub := r.replica.Client()
	switch next.action {
	case createWorkload:
		err = hub.Create(ctx, next.workload, asOwner)
	case updateWorkload:
		workload.Meter(s.workload, next.workload, r.replica.HubTime())
		err = hub.Update(ctx, next.workload, asOwner)
	case deleteWorkload:
		err = hub.Delete(ctx, s.workload, client.Preconditions{UID: &s.workload.UID})
	case deleteJob:
		err = hub.Delete(ctx, job.Object(), client.Preconditions{UID: &s.job.UID, ResourceVersion: &s.job.ResourceVersion},
			client.PropagationPolicy(metav1.DeletePropagationBackground))
	case stopPods:
		err = workload.StopPods(ctx, hub, s.pods.items, workload.NamespaceManager)
	case abortJob:
		job.Abort(next.news.reason, brief(next.news.message), s.now)
		err = hub.Status().Update(ctx, job.Object(), asOwner)
	case showWaiting:
		job.ShowWaiting(s.now)
		err = hub.Status().Update(ctx, job.Object(), asOwner)
	default:
		err = r.patchJob(ctx, s, job, next.action)
	}
	if rejection, ok := errors.AsType[rejectedError](err); ok {
		return r.take(ctx, s, job, s.follow(&v1alpha1.Eviction{Reason: v1alpha1.ReasonRejected, Message: brief(rejection.Error())}))
	} else if err != nil {
		return fmt.Errorf("cannot %s: %w", next.action, err)
	}

	if w := next.workload; w != nil && w.DeletionTimestamp == nil {
		r.written.Record(client.ObjectKeyFromObject(w), w.ResourceVersion)
	}
	if n := next.news; n != nil {
		if err := r.events.Write(ctx, n.event(events.Job(s.workload), fmt.Sprint(s.workload.UID, "/", s.workload.Status.Attempt, "/", n.message))); err != nil {
			log.FromContext(ctx).Error(err, "Cannot write an Event", "reason", n.reason)
		}
	}
	return nil
}
