package intake

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// requestFor names a Job by its UID too, so that one which is made again is another request.
func requestFor(namespace string, job v1alpha1.JobReference) reconcile.Request {
	kind := schema.FromAPIVersionAndKind(job.APIVersion, job.Kind).GroupKind()
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: kind.String() + "/" + job.Name + "/" + string(job.UID)}}
}

func parseRequest(req reconcile.Request) (schema.GroupKind, v1alpha1.JobReference) {
	kindText, rest, _ := strings.Cut(req.Name, "/")
	name, uid, _ := strings.Cut(rest, "/")
	kind := schema.ParseGroupKind(kindText)
	return kind, v1alpha1.JobReference{Kind: kind.Kind, Name: name, UID: types.UID(uid)}
}

// jobReconciler keeps one Workload for each queued Job, and runs those that stay on the hub.
type jobReconciler struct {
	*caches
	backoff time.Duration
	events  announcer
	written control.OwnWrites[client.ObjectKey]
	// burst counts the changes to Workloads.
	burst control.BurstDetector
}

func newJobReconciler(c *caches, backoff time.Duration) *jobReconciler {
	writer := events.Writer{Replica: c.replica, Controller: v1alpha1.QueueLabel, Manager: workload.NamespaceManager}
	return &jobReconciler{
		caches: c, backoff: backoff, events: announcer{writer, cache.NewExpiring()}, written: control.OwnWrites[client.ObjectKey]{Timeout: catchUp},
		burst: control.NewBurstDetector(calmChanges, 2*calmChanges),
	}
}

// subject is one Job and its Workload, either of which may not exist.
type subject struct {
	jobs              *jobCache
	jobName, workload client.ObjectKey
	uid               types.UID
}

func (r *jobReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	kind, ref := parseRequest(req)
	after, err := r.reconcile(ctx, subject{
		jobs: r.jobs[kind], uid: ref.UID,
		jobName:  client.ObjectKey{Namespace: req.Namespace, Name: ref.Name},
		workload: client.ObjectKey{Namespace: req.Namespace, Name: workload.Name(ref)},
	})
	return result(after, err)
}

func result(after time.Duration, err error) (reconcile.Result, error) {
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err), errors.Is(err, errChildRuns):
		return reconcile.Result{RequeueAfter: retryAfter}, nil
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: after}, nil
}

func (r *jobReconciler) reconcile(ctx context.Context, sub subject) (time.Duration, error) {
	var s state
	var err error
	if s.workload, err = control.Find(ctx, r.workloads, sub.workload, &v1alpha1.QueuedWorkload{}); err != nil {
		return 0, err
	}
	if r.written.CacheBehind(sub.workload, cmp.Or(s.workload, &v1alpha1.QueuedWorkload{}).ResourceVersion) {
		return retryAfter, nil
	}
	switch {
	case s.workload == nil && !r.selectsNamed(ctx, sub.jobName.Namespace):
		return 0, nil
	case sub.jobs == nil || !sub.jobs.served.Load():
		return r.withoutKind(ctx, sub, s)
	}
	job, err := control.Find(ctx, sub.jobs, sub.jobName, &digest{})
	if err != nil {
		return 0, err
	}
	if err := r.complete(ctx, &s, sub, job); err != nil {
		return 0, err
	}
	if s.job == nil || s.job.result != "" {
		r.events.byJob.Delete(sub.uid) // It will not wait again.
	}

	next := decide(s)
	var live jobkind.Job
	if next.doubtful {
		if s, live, err = r.readLive(ctx, sub); err != nil {
			return 0, err
		}
		// Should the caches have been wrong, their catching up brings another turn.
		if next, err = r.decideWithPods(ctx, &s, decide); err != nil {
			return 0, err
		}
	}
	if next.action != wait {
		return next.after, r.take(ctx, s, live, next)
	}
	if n := waitOf(s); n != nil {
		return control.Sooner(next.after, r.events.announce(ctx, s.job, n)), nil
	}
	return next.after, nil
}

// withoutKind looks after a Workload whose Job cannot be read. Doubt deletes nothing, but what
// someone else has deleted is let go.
func (r *jobReconciler) withoutKind(ctx context.Context, sub subject, s state) (time.Duration, error) {
	s.now = r.replica.HubTime()
	by := decide
	switch {
	case s.workload == nil:
		return 0, nil
	case s.workload.DeletionTimestamp != nil:
	case sub.jobs != nil:
		return discoveryInterval, nil
	default:
		by = decideDisabled
	}
	next, err := r.decideWithPods(ctx, &s, by)
	if err != nil || next.action == wait {
		return next.after, err
	}
	return next.after, r.take(ctx, s, nil, next)
}

// readLive reads the Job first. A start is conditional on the Job's version alone, and is safe only
// if the assignment was seen while the Job had that version.
func (r *jobReconciler) readLive(ctx context.Context, sub subject) (s state, job jobkind.Job, err error) {
	hub := r.replica.Client()
	var d *digest
	obj := sub.jobs.kind.New()
	if err := hub.Get(ctx, sub.jobName, obj); err == nil {
		job = sub.jobs.kind.Wrap(obj)
		d = digestOf(job)
	} else if !workload.Absent(err, sub.jobName.Name) {
		return s, nil, err
	}
	if s.workload, err = control.Find(ctx, hub, sub.workload, &v1alpha1.QueuedWorkload{}); err != nil {
		return s, nil, err
	}
	err = r.complete(ctx, &s, sub, d)
	return s, job, err
}

// complete adds job to s if it is the subject's, and with it all that its Workload depends on.
func (r *jobReconciler) complete(ctx context.Context, s *state, sub subject, job *digest) (err error) {
	s.now, s.backoff, s.busy = r.replica.HubTime(), r.backoff, r.burst.On(time.Now())
	if job == nil || job.UID != sub.uid || job.DeletionTimestamp != nil {
		return nil
	}
	s.job = job
	if job.queue != "" {
		if s.local, err = control.Find(ctx, r.shared, client.ObjectKey{Namespace: job.Namespace, Name: job.queue}, &v1alpha1.LocalQueue{}, client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
	}
	var queue string
	if s.workload != nil && s.workload.Status.Assignment != nil && s.workload.Spec.LocalQueue == job.queue && s.local == nil {
		queue = s.workload.Spec.ClusterQueue // Its policies outlast the LocalQueue.
	} else if s.local != nil {
		queue = s.local.Spec.ClusterQueue
	}
	if queue != "" {
		if s.cluster, err = control.Find(ctx, r.shared, client.ObjectKey{Name: queue}, &v1alpha1.ClusterQueue{}, client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
	}

	var limitRanges corev1.LimitRangeList
	var priorityClasses schedulingv1.PriorityClassList
	var runtimeClasses nodev1.RuntimeClassList
	namespace := control.MetadataOf("Namespace")
	err = errors.Join(
		r.shared.Get(ctx, client.ObjectKey{Name: job.Namespace}, namespace, client.UnsafeDisableDeepCopy),
		r.shared.List(ctx, &limitRanges, client.InNamespace(job.Namespace), client.UnsafeDisableDeepCopy),
		r.shared.List(ctx, &priorityClasses, client.UnsafeDisableDeepCopy),
		r.shared.List(ctx, &runtimeClasses, client.UnsafeDisableDeepCopy))
	s.defaults, s.namespace = defaults{limitRanges.Items, priorityClasses.Items, runtimeClasses.Items}, namespace.Labels
	return err
}
