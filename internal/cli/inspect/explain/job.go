package explain

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// jobFacts is about a Job of any kind. Each pointer is nil if its object is absent or unread.
type jobFacts struct {
	job jobkind.Job
	// deleted means that only the Workload is left.
	deleted  bool
	workload *v1alpha1.QueuedWorkload
	// neighbours is all the namespace's Workloads.
	neighbours      []*v1alpha1.QueuedWorkload
	neighboursKnown bool
	localQueue      *v1alpha1.LocalQueue
	localQueueKnown bool
	queue           *v1alpha1.ClusterQueue
	shares          []*v1alpha1.QuotaShare
	history         history
}

func (r *reader) job(ctx context.Context) (f jobFacts, err error) {
	kind := r.Kind.JobKind()
	obj, err := subjectOf(ctx, r, kind.New())
	if f.deleted = errors.Is(err, errAbsent); obj == nil && !f.deleted {
		return f, err
	}
	f.neighbours, f.neighboursKnown = r.workloads(ctx, r.Namespace)
	for _, w := range f.neighbours {
		if job := w.Spec.Job; job.Kind == r.Kind.Kind && job.Name == r.Name && (f.deleted || job.UID == obj.GetUID()) {
			f.workload = w
		}
	}
	if f.deleted {
		if f.workload == nil {
			return f, err
		}
		return f, nil
	}

	f.job, f.history = kind.Wrap(obj), r.history(ctx, obj.GetUID())
	f.shares, _ = r.shares(ctx, r.Namespace)
	if name := jobkind.QueueName(obj); name != "" {
		f.localQueue, f.localQueueKnown = related(ctx, r, inspect.KindLocalQueue, name, &v1alpha1.LocalQueue{})
	}
	if f.localQueue != nil && f.workload != nil && f.workload.Pending() {
		f.queue, _ = related(ctx, r, inspect.KindQueue, f.localQueue.Spec.ClusterQueue, &v1alpha1.ClusterQueue{})
	}
	return f, nil
}

func (f jobFacts) explain(s setting) Explanation {
	keys, w := []shard.Key{shard.NamespaceKey(s.Namespace)}, f.workload
	if w != nil && w.Status.Outcome == nil {
		if keys = namespaceKeys(s.Namespace, f.shares); w.Spec.ClusterQueue != "" {
			keys = append(keys, keyof.Pool(w.Spec.ClusterQueue, w.Spec.Cohort))
		}
	}
	if worker := f.worker(); worker != "" {
		keys = append(keys, keyof.Cluster(worker))
	}
	e := s.start(f.verdict(s), keys...)
	e.Worker, e.Events = f.worker(), f.history.recent()
	if w != nil {
		f.describe(&e)
		f.describeRoom(&e)
	}
	if e.State == Waiting || e.State == Starting {
		e.addShares(f.shares)
	}
	if f.queue != nil {
		e.addSharing(f.queue)
		e.addLimits(keyof.Queue(f.queue.Name).String(), inspect.QueueUsage(f.queue))
	}
	return e
}

// worker trusts the Job's annotation only once the Workload no longer says, or cannot be read.
func (f jobFacts) worker() string {
	switch w := f.workload; {
	case w != nil && workload.Cluster(w) != "":
		return workload.Cluster(w)
	case f.job != nil && jobkind.Dispatched(f.job) && (w == nil || w.Status.Outcome != nil):
		return f.job.Object().GetAnnotations()[v1alpha1.WorkerAnnotation]
	}
	return ""
}

func (f jobFacts) describe(e *Explanation) {
	w := f.workload
	e.detail("Queue", "LocalQueue %s, ClusterQueue %s, priority %d", w.Spec.LocalQueue, cmp.Or(w.Spec.ClusterQueue, "none"), w.Spec.Priority)
	e.detail("Cohort", "%s", w.Spec.Cohort)
	if w.Pending() && w.Spec.ClusterQueue != "" {
		e.detail("Ahead of it", "%s of this namespace", inspect.Plural(f.ahead(), "waiting Job"))
	}
	pods, needs := 0, corev1.ResourceList{}
	for _, set := range w.Spec.PodSets {
		pods += int(set.Count)
		resources.Add(needs, workload.Total(set, set.Count))
	}
	delete(needs, corev1.ResourcePods)
	e.detail("Needs", "%s with %s", inspect.Plural(pods, "pod"), cmp.Or(resources.String(needs), "no requests"))
	e.detail("Flavors", "%s", strings.TrimPrefix(strings.Join(slices.Compact(slices.Sorted(maps.Values(w.Flavors()))), ", "), ", "))
	e.detail("Cluster selector", "%s", w.Spec.ClusterSelector)
	if w.Status.FailedStarts > 0 {
		e.detail("Failed starts", "%d, on %s", w.Status.FailedStarts, cmp.Or(inspect.Some(w.Status.AvoidClusters), "the hub"))
	}
}

// ahead counts in the queue's order. A tenant cannot see other namespaces' Jobs.
func (f jobFacts) ahead() int {
	n, own := 0, f.workload.Spec
	for _, w := range f.neighbours {
		if w.Pending() && w.Spec.ClusterQueue == own.ClusterQueue && workload.Compare(w, f.workload) < 0 {
			n++
		}
	}
	return n
}

// failure returns what the Job's own controller says of its end.
func failure(job jobkind.Job) (reason, message string) {
	if explaining, ok := job.(jobkind.Explaining); ok {
		return explaining.Failure()
	}
	var shared struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if text, err := json.Marshal(job.Object()); err != nil || json.Unmarshal(text, &shared) != nil {
		return "", ""
	}
	if c := meta.FindStatusCondition(shared.Status.Conditions, string(batchv1.JobFailed)); c != nil {
		return c.Reason, c.Message
	}
	return "", ""
}
