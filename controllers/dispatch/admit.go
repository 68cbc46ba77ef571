package dispatch

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/room"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/attempt"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// admit asks the arbiter for the Job's room. It returns the next step if there is none.
func (r *round) admit() (room.Steering, *attempt.Step) {
	steering, err := r.arbiter.Admit(r.workload)
	switch {
	case errors.Is(err, room.ErrNotListed):
		return nil, new(attempt.Stalled(r.state(), err.Error()))
	case errors.Is(err, room.ErrNeverFits):
		return nil, new(attempt.Declined(r.state(), err.Error()))
	case err != nil:
		return nil, new(attempt.NoRoom(r.state(), err.Error()))
	}
	return steering, nil
}

// steeredCopy is the copy to create. No hash covers its steering, and a revision leaves its templates alone.
func (r *round) steeredCopy(steering room.Steering) (jobkind.Job, error) {
	job, err := r.newCopy()
	if err != nil {
		return nil, err
	}
	for podSet, course := range steering {
		if err := job.EditTemplate(podSet, course.Apply); err != nil {
			return nil, err
		}
	}
	return job, nil
}

// record admits the Job too, as an earlier owner may have made the copy. One that is adopted has its room already.
func (r *round) record(ctx context.Context) (*attempt.Step, error) {
	if !r.adoptable() {
		if _, refused := r.admit(); refused != nil {
			return refused, nil
		}
	}
	uid := r.workerCopy.Object().GetUID()
	accepted, nodes := r.arbiter.Record(r.workload, uid), r.arbiter.Planned(r.workload)
	return nil, r.update(ctx, func(w *v1alpha1.QueuedWorkload) {
		workload.RecordCopy(w, uid, r.worker.ClusterID, accepted, r.replica.HubTime())
		workload.RecordNodes(w, nodes)
	})
}

// readUnscheduled finds out whether some of the copy's pods have no node. Where Pods are not watched, it lists
// those of a Job that is slow to start, if it may.
func (r *round) readUnscheduled(ctx context.Context) {
	a := r.workload.Status.Assignment
	if r.arbiter == nil || r.workerCopy == nil || a.CopyUID == "" || r.workload.Status.Outcome != nil {
		return
	}
	u, known := r.arbiter.Unscheduled(r.workload)
	r.unscheduled, r.podsUnwatched = attempt.Unscheduled(u), !known
	if known || !attempt.SlowToStart(r.workload, r.policy, r.replica.HubTime()) {
		return
	}
	opts, err := workload.UnfinishedPods(r.workload)
	if err != nil {
		return
	}
	pods, _, _ := worker.Collection(r.session.Connection, "Pods", &corev1.Pod{}, func(pod *corev1.Pod) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, CreationTimestamp: pod.CreationTimestamp}, Status: corev1.PodStatus{Message: room.WhyUnschedulable(pod)}}
	}, opts...).List(ctx) // Without them, the start timeout rules.
	for _, pod := range pods {
		if pod.Status.Message != "" {
			r.unscheduled = attempt.Unscheduled{Why: pod.Status.Message, Since: pod.CreationTimestamp.Time}
		}
	}
}
