package dispatch

import (
	"context"
	"fmt"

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

// maxWarnings bounds what one diagnosis costs a worker.
const maxWarnings = 500

// diagnose tells the user why the copy's pods are not ready, as far as the worker will say. It first makes
// again any dependency that has gone since the start.
func (r *round) diagnose(ctx context.Context) error {
	var doubt string
	switch report, err := r.dependencies.On(r.session).Provide(ctx, r.job, r.workerCopy); {
	case err != nil:
		log.FromContext(ctx).V(1).Info("Cannot diagnose a Job", "job", r.name().String(), "err", err)
	case report.Lacking() != "":
		return r.tell(ctx, events.ReasonMissingReference, fmt.Sprintf("worker %q lacks %s", r.workerName, report.Lacking()))
	case report.Unchecked() != "":
		doubt = r.mayLack(report.Unchecked())
	}
	problem := r.warning(ctx)
	if problem != "" && doubt != "" {
		problem = fmt.Sprintf("%.600s; ", problem)
	}
	return r.tell(ctx, events.ReasonNotReady, problem+doubt)
}

// warning repeats the worker's latest warning about the copy, such as a kubelet's about a Secret.
func (r *round) warning(ctx context.Context) string {
	var events corev1.EventList
	err := r.session.Client.List(ctx, &events, client.InNamespace(r.workload.Namespace), client.MatchingFields{"type": corev1.EventTypeWarning}, client.Limit(maxWarnings))
	if err != nil {
		log.FromContext(ctx).V(1).Info("Cannot diagnose a Job", "job", r.name().String(), "err", worker.Explain("list Events", err))
		return ""
	}
	if len(events.Items) == 0 {
		return "" // This spares the lists of its family.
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

func latestWarning(warnings []corev1.Event, about sets.Set[types.UID]) *corev1.Event {
	var latest *corev1.Event
	for i := range warnings {
		if e := &warnings[i]; about.Has(e.InvolvedObject.UID) && (latest == nil || events.LastSeen(e).After(events.LastSeen(latest))) {
			latest = e
		}
	}
	return latest
}
