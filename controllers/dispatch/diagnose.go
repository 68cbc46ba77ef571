package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

const (
	// These bound what one diagnosis costs a worker.
	maxReferences = 32
	maxWarnings   = 500
)

// checkReferences tells the user of the objects that the copy's pods need and the worker lacks.
func (r *round) checkReferences(ctx context.Context) error {
	if problem := r.missing(ctx); problem != "" {
		return r.tell(ctx, events.ReasonMissingReference, problem)
	}
	return nil
}

// diagnose tells the user why the copy's pods are not ready, as far as the worker will say.
func (r *round) diagnose(ctx context.Context) error {
	if problem := r.missing(ctx); problem != "" {
		return r.tell(ctx, events.ReasonMissingReference, problem)
	}
	return r.tell(ctx, events.ReasonNotReady, r.warning(ctx))
}

// missing asks for metadata alone, and takes an object that it may not read to be there.
func (r *round) missing(ctx context.Context) string {
	podSets, err := r.workerCopy.PodSets()
	if err != nil {
		return ""
	}
	needed := slices.DeleteFunc(referencesOf(podSets), func(ref reference) bool { return ref.kind == kindSecret && !r.opts.CheckSecrets })
	var lacking []string
	for _, ref := range needed[:min(len(needed), maxReferences)] {
		obj := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: ref.kind}}
		if err := r.session.Client.Get(ctx, client.ObjectKey{Namespace: r.workload.Namespace, Name: ref.name}, obj); workload.Absent(err, ref.name) {
			lacking = append(lacking, fmt.Sprintf("%s %q", ref.kind, ref.name))
		}
	}
	if len(lacking) == 0 {
		return ""
	}
	return fmt.Sprintf("worker %q lacks %s in namespace %q; such objects are not copied from the hub", r.workerName, strings.Join(lacking, ", "), r.workload.Namespace)
}

// warning repeats the worker's latest warning about the copy, such as a kubelet's about a Secret.
func (r *round) warning(ctx context.Context) string {
	var events corev1.EventList
	err := r.session.Client.List(ctx, &events, client.InNamespace(r.workload.Namespace), client.MatchingFields{"type": corev1.EventTypeWarning}, client.Limit(maxWarnings))
	if err != nil {
		log.FromContext(ctx).V(1).Info("Cannot diagnose a Job", "job", r.name().String(), "err", worker.Explain("list Events", err))
		return ""
	}
	latest := latestWarning(events.Items, r.family(ctx))
	if latest == nil {
		return ""
	}
	return fmt.Sprintf("worker %q reports %s for %s %s: %s", r.workerName, latest.Reason, latest.InvolvedObject.Kind, latest.InvolvedObject.Name, latest.Message)
}

// family returns the UIDs of the copy and of as many of its pods and child Jobs as the worker will list.
// Names would not do: the pods of "train" and of "train-2" can be named alike.
func (r *round) family(ctx context.Context) sets.Set[types.UID] {
	family := sets.New(r.workerCopy.Object().GetUID())
	descendants, err := workload.Descendants(r.workload)
	if err != nil {
		return family
	}
	kinds := []schema.GroupVersionKind{corev1.SchemeGroupVersion.WithKind("PodList")}
	if r.kind.MakesJobs {
		kinds = append(kinds, batchv1.SchemeGroupVersion.WithKind("JobList"))
	}
	for _, kind := range kinds {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(kind)
		if err := r.session.Client.List(ctx, &list, append(descendants, client.Limit(maxWarnings))...); err != nil {
			log.FromContext(ctx).V(1).Info("Cannot diagnose a Job", "job", r.name().String(), "err", worker.Explain("get a "+kind.Kind, err))
		}
		for _, item := range list.Items {
			family.Insert(item.UID)
		}
	}
	return family
}

func latestWarning(events []corev1.Event, about sets.Set[types.UID]) *corev1.Event {
	var latest *corev1.Event
	for i := range events {
		if e := &events[i]; about.Has(e.InvolvedObject.UID) && (latest == nil || lastSeen(e).After(lastSeen(latest))) {
			latest = e
		}
	}
	return latest
}

func lastSeen(e *corev1.Event) time.Time {
	if e.Series != nil {
		return e.Series.LastObservedTime.Time
	}
	return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
}
