package explain

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

var kindForecast = inspect.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("QueueForecast")}

// jobFacts is about a Job of any kind. Each pointer is nil if its object is absent or unread.
type jobFacts struct {
	job jobkind.Job
	// deleted means that only the Workload is left.
	deleted         bool
	workload        *v1alpha1.QueuedWorkload
	workloadKnown   bool
	forecast        *v1alpha1.QueueForecast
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
	workloads, known := r.workloads(ctx, r.Namespace)
	f.workloadKnown = known
	for _, w := range workloads {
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
		f.forecast, _ = related(ctx, r, kindForecast, f.localQueue.Spec.ClusterQueue, &v1alpha1.QueueForecast{})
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
	e.Standing, e.History = inspect.NewLine(f.forecast).Find(w), inspect.History(w)
	if e.Position > 0 {
		e.detail("Position", "%d of %s in its ClusterQueue", e.Position, inspect.Plural(e.Waiting, "waiting Job"))
	}
	if e.Estimate != nil {
		e.detail("Estimated start", "%s", e.Estimate.Text(e.Time.Time))
	}
	e.detail("Needs", "%s", needs(w.Spec.PodSets))
	e.detail("Flavors", "%s", strings.TrimPrefix(strings.Join(slices.Compact(slices.Sorted(maps.Values(w.Flavors()))), ", "), ", "))
	e.detail("Cluster selector", "%s", w.Spec.ClusterSelector)
	if w.Status.FailedStarts > 0 {
		e.detail("Failed starts", "%d, on %s", w.Status.FailedStarts, cmp.Or(inspect.Some(w.Status.AvoidClusters), "the hub"))
	}
}

// needs says what each pod requests and, if there are several, what all do.
func needs(sets []v1alpha1.PodSet) string {
	var parts []string
	pods, all := 0, corev1.ResourceList{}
	for _, set := range sets {
		pods += int(set.Count)
		resources.Add(all, workload.Total(set, set.Count))
		switch each := cmp.Or(resources.String(set.Requests), "no requests"); {
		case set.Count == 1:
			parts = append(parts, "1 pod with "+each)
		case set.Count > 1:
			parts = append(parts, fmt.Sprintf("%d pods, each with %s", set.Count, each))
		}
	}
	if delete(all, corev1.ResourcePods); pods > 1 && len(all) > 0 {
		parts = append(parts, resources.String(all)+" in all")
	}
	return strings.Join(parts, "; ")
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
