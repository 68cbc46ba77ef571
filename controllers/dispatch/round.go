package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/room"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/attempt"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// maxSteps is more than any round takes, unless a server keeps undoing its writes.
const maxSteps = 12

// errChanged means that nothing is wrong, but something changed after it was read.
var errChanged = errors.New("changed since it was read")

// round reads the state of one Workload, and takes steps until there is only waiting left.
type round struct {
	*controller
	// session and arbiter are nil if the worker is lost or abandoned.
	session *worker.Session
	arbiter *room.Arbiter

	workload *v1alpha1.QueuedWorkload
	// workerName outlasts the assignment.
	workerName string
	worker     attempt.Worker
	policy     attempt.Policy

	// kind is nil if it is disabled and no copy has been read.
	kind     *jobkind.Kind
	disabled bool
	// job and workerCopy are nil as in [attempt.State].
	job, workerCopy jobkind.Job
	// reported means that the copy's status, as read, has been offered to the hub.
	reported bool
	// pods is nil until they have been listed.
	pods     *podList
	revision revision
	// unscheduled and podsUnwatched are as in [attempt.State].
	unscheduled   attempt.Unscheduled
	podsUnwatched bool

	recovery
}

// newRound reads caches. It returns nil if the Workload is neither placed there nor asks for a hold.
func (c *controller) newRound(ctx context.Context, p placement) (*round, error) {
	r := &round{controller: c, workload: &v1alpha1.QueuedWorkload{}, workerName: p.worker}
	if err := c.workloads.Get(ctx, p.workload, r.workload); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	placed := workload.Cluster(r.workload) == p.worker && (r.workload.Status.Assignment.Charged || r.workload.Status.Outcome != nil)
	if !placed && !asksForHold(r.workload, p.worker) {
		return nil, nil
	}
	var queue v1alpha1.ClusterQueue
	if err := c.shared.Get(ctx, client.ObjectKey{Name: r.workload.Spec.ClusterQueue}, &queue, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	r.policy = attempt.PolicyOf(&queue.Spec, &r.workload.Spec, c.opts.Backoff)

	var cluster v1alpha1.RemoteCluster
	err := c.shared.Get(ctx, client.ObjectKey{Name: p.worker}, &cluster, client.UnsafeDisableDeepCopy)
	if apierrors.IsNotFound(err) {
		err = c.hub.Get(ctx, client.ObjectKey{Name: p.worker}, &cluster) // The cache may only be behind.
	}
	switch {
	case err == nil:
		r.worker, r.cluster = describe(&cluster), &cluster
	case workload.Absent(err, p.worker):
		r.worker.Leaving = v1alpha1.DeletionOrphan
	default:
		return nil, err
	}
	return r, nil
}

func describe(cluster *v1alpha1.RemoteCluster) attempt.Worker {
	w := attempt.Worker{UID: cluster.UID, Autoscaling: cluster.Spec.Autoscaling, Protected: controllerutil.ContainsFinalizer(cluster, v1alpha1.JobsFinalizer)}
	w.Cordoned, w.Draining = cluster.Cordoned(), cluster.Evicting()
	if cluster.DeletionTimestamp != nil {
		w.Leaving = cluster.Spec.DeletionPolicy
	}
	// The condition keeps its time through handovers, and through changes of its reason.
	if active := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.RemoteClusterActive); active != nil && active.Status == metav1.ConditionFalse {
		w.LostSince = active.LastTransitionTime.Time
	}
	return w
}

// run returns how long to wait before another round, or zero to wait for a change.
func (r *round) run(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	if r.workload.Status.Assignment == nil {
		return r.answerHold(ctx)
	}
	if left := attempt.Retained(r.workload, r.worker, r.policy, r.replica.HubTime()); left > 0 {
		return left, nil
	}
	if err := r.read(ctx); err != nil {
		return 0, err
	}
	r.readUnscheduled(ctx)
	step := attempt.Decide(r.state())
	for range maxSteps {
		next, err := r.take(ctx, step)
		switch {
		case err != nil:
			return 0, err
		case next != nil && next.Action == attempt.Wait:
			return next.After, nil
		case next != nil:
			step = *next
		case r.workload.Status.Assignment == nil:
			return 0, nil
		default:
			step = attempt.Decide(r.state())
		}
	}
	return 0, fmt.Errorf("the step %s is still due after %d others", step.Action, maxSteps)
}

// read uses no cache, and reads the hub's Job before a recorded copy. A status written at the Job's
// resourceVersion is then never older than the one that it replaces, whoever wrote that.
func (r *round) read(ctx context.Context) error {
	ref := r.workload.Spec.Job
	var enabled bool
	if r.kind, enabled = r.opts.Kinds.Lookup(ref.APIVersion, ref.Kind); !enabled {
		return r.readDisabled(ctx)
	}
	if r.session != nil && r.workload.Status.Assignment.CopyUID == "" {
		// Nobody reports the status of a copy that is not recorded, so the order does not matter.
		var reads errgroup.Group
		reads.Go(func() error { return r.readCopy(ctx) })
		return cmp.Or(r.readJob(ctx), reads.Wait())
	}
	if err := r.readJob(ctx); err != nil || r.session == nil {
		return err
	}
	return r.readCopy(ctx)
}

func (r *round) readJob(ctx context.Context) error {
	ref := r.workload.Spec.Job
	obj := r.kind.New()
	switch err := r.hub.Get(ctx, r.name(), obj); {
	case workload.Absent(err, ref.Name):
	case err != nil && r.workload.DeletionTimestamp != nil && (apierrors.IsNotFound(err) || meta.IsNoMatchError(err)):
		// The kind itself has been deleted.
	case err != nil:
		return fmt.Errorf("reading the hub's Job: %w", err)
	case obj.GetUID() == ref.UID && obj.GetDeletionTimestamp() == nil:
		r.job = r.kind.Wrap(obj)
	case obj.GetDeletionTimestamp() == nil:
		r.namesake = r.kind.Wrap(obj)
	}
	return nil
}

// name is that of the Job and of its copy.
func (r *round) name() client.ObjectKey {
	return client.ObjectKey{Namespace: r.workload.Namespace, Name: r.workload.Spec.Job.Name}
}

func (r *round) state() attempt.State {
	s := attempt.State{Workload: r.workload, Worker: r.worker, Policy: r.policy, Now: r.replica.HubTime(), Pods: r.podsLeft(), Disabled: r.disabled}
	s.Unscheduled, s.PodsUnwatched = r.unscheduled, r.podsUnwatched
	if r.workerCopy != nil {
		obj := r.workerCopy.Object()
		s.Copy = &attempt.Copy{
			Progress: progressOf(r.workerCopy), UID: obj.GetUID(), Claim: r.claim(obj),
			Untouched: untouched(r.workerCopy),
			Deleting:  obj.GetDeletionTimestamp() != nil,
			Ready:     r.ready(), Unsaved: r.unsaved(),
			Suspended: r.workerCopy.Suspended(), Stopped: r.workerCopy.Stopped(), Needs: jobkind.Needs(r.workerCopy),
			Outdated: r.job != nil && r.outdated(), Unapplied: r.revision.unapplied,
			Strange: r.strange(obj), Adoptable: r.adoptable(),
		}
		s.Restored = r.restored()
	}
	if r.disabled {
		// The Workload is all that tells of the Job's deletion or end.
		ended := r.workload.Status.Outcome != nil
		if r.workload.DeletionTimestamp == nil {
			s.Job = &attempt.Job{Progress: attempt.Progress{Finished: ended}}
		}
		if s.Copy != nil {
			s.Copy.Finished, s.Copy.Strange = ended, false
		}
	}
	if r.job != nil {
		hash, err := jobkind.SpecHash(r.job)
		s.Job = &attempt.Job{
			Progress: progressOf(r.job), Suspended: jobkind.Held(r.job),
			Edited:  err != nil || hash != r.workload.Spec.SpecHash,
			RanHere: r.ranHere(), Deadline: jobkind.OwnDeadline(r.job), OutlivedByPods: !r.kind.EndsAfterPods,
			Behind: r.workerCopy != nil && !r.reported && !equality.Semantic.DeepEqual(r.job.Object(), r.showingCopy().Object()),
		}
		if lingering, ok := r.job.(jobkind.Lingering); ok {
			s.Job.Ended = lingering.Ended()
		}
	}
	return s
}

func progressOf(job jobkind.Job) attempt.Progress {
	result, finished := job.Outcome()
	return attempt.Progress{Result: result, Finished: finished}
}

func (r *round) claim(obj client.Object) attempt.Claim {
	switch labels := obj.GetLabels(); {
	case labels[v1alpha1.OriginLabel] != r.session.Origin, labels[v1alpha1.JobUIDLabel] == "", len(obj.GetOwnerReferences()) > 0:
		return attempt.Foreign
	case workload.Wants(r.workload, workload.StampOf(obj), obj.GetUID()):
		return attempt.Current
	default:
		return attempt.Leftover
	}
}

// take takes one step. It returns the next if the answer that it got decides that.
func (r *round) take(ctx context.Context, step attempt.Step) (*attempt.Step, error) {
	switch step.Action {
	case attempt.Wait:
		return &step, nil
	case attempt.Diagnose:
		return &attempt.Step{Action: attempt.Wait, After: step.After}, r.diagnose(ctx)
	case attempt.FindPods:
		return nil, r.findPods(ctx)
	case attempt.StopPods:
		return &attempt.Step{Action: attempt.Wait, After: step.After}, r.stopPods(ctx)
	case attempt.Revise:
		return nil, r.revise(ctx)
	case attempt.Resume:
		return nil, r.resume(ctx)
	case attempt.Suspend:
		return r.suspend(ctx)
	case attempt.SaveProgress:
		return nil, r.saveProgress(ctx)
	case attempt.Hold:
		return nil, r.update(ctx, func(w *v1alpha1.QueuedWorkload) { workload.Hold(w, step.Counts) })
	case attempt.Create:
		return r.create(ctx)
	case attempt.Start:
		return r.start(ctx)
	case attempt.Delete:
		return nil, r.deleteCopy(ctx, metav1.DeletePropagationBackground)
	case attempt.TakeBack:
		return nil, r.deleteCopy(ctx, metav1.DeletePropagationForeground)
	case attempt.Adopt:
		return nil, r.adopt(ctx)
	case attempt.Disown:
		return nil, r.restamp(ctx, disown)
	case attempt.Report:
		return nil, r.report(ctx)
	case attempt.Conclude:
		return nil, r.conclude(ctx)
	case attempt.Release, attempt.Retry, attempt.Decline:
		return nil, r.release(ctx, step)
	case attempt.Tell:
		return nil, r.tell(ctx, step.Reason, step.Message)
	case attempt.Finish:
		return nil, r.finish(ctx, step)
	case attempt.Record:
		return r.record(ctx)
	case attempt.MarkStarted:
		return nil, r.update(ctx, workload.MarkStarted)
	case attempt.Evict:
		return nil, r.update(ctx, func(w *v1alpha1.QueuedWorkload) { workload.Evict(w, step.Reason, clip(step.Message)) })
	}
	return nil, fmt.Errorf("there is no step %s", step.Action)
}
