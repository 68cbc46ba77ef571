package jobs

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/webhook/handle"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/catalog"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// +kubebuilder:rbac:groups=shardfleet.dev,resources=localqueues,verbs=list

// unclaimed returns the CEL for a Job that names no queue, Kueue's included, that is no other hub's copy, and
// that is no part of a larger job. Whether that job is queued or not, its parts must run where it does.
func unclaimed(kinds jobkind.Registry) string {
	var parents []string
	for _, kind := range slices.Concat(kinds, catalog.BuiltIn) {
		if kind.MakesJobs {
			parents = append(parents, strconv.Quote(kind.Group+"/"+kind.Kind))
		}
	}
	slices.Sort(parents)
	return strings.Join([]string{
		lacksLabel(v1alpha1.QueueLabel), lacksLabel(v1alpha1.KueueQueueLabel), lacksLabel(v1alpha1.OriginLabel),
		"!(" + hasKey("metadata.?annotations", v1alpha1.KueueQueueLabel) + ")",
		fmt.Sprintf("!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.apiVersion.split('/')[0] + '/' + o.kind in [%s])",
			strings.Join(slices.Compact(parents), ", ")),
	}, " && ")
}

// labelWithDefault names the default LocalQueue on an [unclaimed] Job. The next hook then takes it like any other.
func (h handler) labelWithDefault(ctx context.Context, req admission.Request) admission.Response {
	kind, err := h.kindOf(req)
	if err != nil {
		return admission.Errored(http.StatusServiceUnavailable, err)
	}
	job, err := decode(kind, req.Object.Raw)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if job.ManagedBy() != "" && !jobkind.Dispatched(job) {
		return admission.Allowed("")
	}
	// The queue may have been applied just before the Job.
	for _, reader := range []client.Reader{h.cached, h.live} {
		var queues v1alpha1.LocalQueueList
		if err := reader.List(ctx, &queues, client.InNamespace(req.Namespace)); err != nil {
			return admission.Errored(http.StatusInternalServerError, fmt.Errorf("looking for the default LocalQueue: %w", err))
		}
		if name := workload.DefaultQueue(queues.Items); name != "" {
			return admission.Patched("", handle.LabelPatch(job.Object(), v1alpha1.QueueLabel, name)...)
		}
	}
	return admission.Allowed("")
}

// markDefault labels a default LocalQueue's namespace before the write returns, so that the next Job is taken.
func (m namespaceMarker) markDefault(ctx context.Context, req admission.Request, queue *v1alpha1.LocalQueue) admission.Response {
	m.mark(ctx, req, v1alpha1.DefaultQueueLabel)
	var queues v1alpha1.LocalQueueList
	if m.cached.List(ctx, &queues, client.InNamespace(req.Namespace)) != nil {
		return admission.Allowed("")
	}
	others := slices.DeleteFunc(queues.Items, func(q v1alpha1.LocalQueue) bool { return q.Name == queue.Name })
	if other := workload.DefaultQueue(others); other != "" {
		return admission.Allowed("").WithWarnings(fmt.Sprintf("LocalQueue %q is a default too, and only the oldest takes unlabelled Jobs: unset spec.default on one", other))
	}
	return admission.Allowed("")
}
