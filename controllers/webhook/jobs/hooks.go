// Package jobs prepares a Job for its queue when it is created, and keeps it there.
package jobs

import (
	"fmt"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/webhook/handle"
	"github.com/shardfleet/shardfleet/controllers/webhook/route"
	"github.com/shardfleet/shardfleet/internal/jobkind"
)

// +kubebuilder:rbac:groups=shardfleet.dev,resources=localqueues;clusterqueues,verbs=get

const (
	queuePath        = "/jobs/queue"
	kueuePath        = "/jobs/kueue"
	annotationPath   = "/jobs/annotation"
	defaultPath      = "/jobs/default"
	localQueuePath   = "/localqueues/default"
	unqueuedPath     = "/jobs/unqueued"
	resumedPath      = "/jobs/resumed"
	namespacePath    = "/jobs/namespace"
	cronJobPath      = "/cronjobs/queue"
	kueueCronJobPath = "/cronjobs/kueue"
)

// relevant spares the fleet its own writes, and lets a deletion finish without it. The right alone
// would exempt every administrator too, and the field manager alone proves nothing.
const relevant = `!(oldObject != null && has(oldObject.metadata.deletionTimestamp)) && ` +
	`!(has(request.options.fieldManager) && request.options.fieldManager.startsWith('shardfleet-') && ` +
	`authorizer.group('shardfleet.dev').resource('clusterquotas').check('bypass').allowed())`

// resuming is true of the status by which the Job controller answers a queue's start. The API server lets
// a start time change only together with that condition, so a Job that had one keeps it.
var resuming = fmt.Sprintf(`%s && !has(oldObject.status.startTime) && object.status.?conditions.orValue([]).exists(c, c.type == 'Suspended' && c.status == 'False')`,
	hasKey("metadata.?annotations", v1alpha1.RunOnAnnotation))

// hasKey returns the CEL for whether one of the object's optional maps has a key.
func hasKey(path, key string) string { return fmt.Sprintf("'%s' in object.%s.orValue({})", key, path) }

func lacksLabel(key string) string { return "!(" + hasKey("metadata.?labels", key) + ")" }

var (
	onCreate    = []registrationv1.OperationType{registrationv1.Create}
	onWrite     = []registrationv1.OperationType{registrationv1.Create, registrationv1.Update}
	optedIn     = route.Selector{{Key: v1alpha1.AcceptKueueLabel, Operator: metav1.LabelSelectorOpIn, Values: []string{"true"}}}
	withDefault = route.Selector{{Key: v1alpha1.DefaultQueueLabel, Operator: metav1.LabelSelectorOpIn, Values: []string{"true"}}}
)

// Route adds the hooks to table. They match only objects that name a queue or have a default one, so no
// other Job depends on the fleet.
func Route(table *route.Table, kinds jobkind.Registry) {
	for _, kind := range kinds {
		routeKind(table, kind, unclaimed(kinds))
	}
	table.Require(nil, route.Hook{
		Name: "queue-default", Path: localQueuePath, Optional: true, Writes: true, AfterUpgrade: true, When: "object.spec.?default.orValue(false) == true",
		Operations: onWrite, Group: v1alpha1.GroupVersion.Group, Version: v1alpha1.GroupVersion.Version, Resources: []string{"localqueues"},
	})
	cronJobs := route.Hook{Mutating: true, Optional: true, Operations: onWrite, Group: batchv1.GroupName, Resources: []string{"cronjobs"}}
	cronJobs.Name, cronJobs.Path, cronJobs.ObjectLabel = "queue-cronjob-kueue", kueueCronJobPath, v1alpha1.KueueQueueLabel
	table.Require(optedIn, cronJobs)
	cronJobs.Name, cronJobs.Path, cronJobs.ObjectLabel = "queue-cronjob-label", cronJobPath, v1alpha1.QueueLabel
	table.Require(nil, cronJobs, route.Hook{
		Name: "queue-resumed", Path: resumedPath, Mutating: true, Optional: true, ObjectLabel: v1alpha1.QueueLabel, When: resuming,
		Operations: []registrationv1.OperationType{registrationv1.Update}, Group: batchv1.GroupName, Resources: []string{"jobs/status"},
	})
}

func routeKind(table *route.Table, kind *jobkind.Kind, unclaimed string) {
	// Entries are called in the order of their names: Kueue's annotation becomes its label, and that the fleet's.
	add := func(namespaces route.Selector, suffix string, hook route.Hook) {
		resource := kind.GroupVersionResource()
		hook.Name = fmt.Sprintf("queue-%.40s-%s", strings.ToLower(kind.Kind), suffix)
		hook.Group, hook.Version, hook.Resources = resource.Group, resource.Version, []string{resource.Resource}
		table.Require(namespaces, hook)
	}
	add(optedIn, "annotation", route.Hook{Path: annotationPath, Mutating: true, Operations: onCreate,
		When: lacksLabel(v1alpha1.KueueQueueLabel) + " && " + lacksLabel(v1alpha1.QueueLabel) + " && " + hasKey("metadata.?annotations", v1alpha1.KueueQueueLabel)})
	add(withDefault, "default", route.Hook{Path: defaultPath, Mutating: true, AfterUpgrade: true, Operations: onCreate, When: unclaimed})
	add(optedIn, "kueue", route.Hook{Path: kueuePath, Mutating: true, Operations: onWrite, ObjectLabel: v1alpha1.KueueQueueLabel, When: relevant})
	add(nil, "label", route.Hook{Path: queuePath, Mutating: true, Operations: onWrite, ObjectLabel: v1alpha1.QueueLabel, When: relevant})
	add(nil, "namespace", route.Hook{Path: namespacePath, Optional: true, Writes: true, Operations: onCreate, ObjectLabel: v1alpha1.BeforeQueueLabel})

	misplaced := hasKey("metadata.?annotations", v1alpha1.QueueLabel)
	if kind.PodLabelsPath != "" {
		misplaced += " || " + hasKey(kind.PodLabelsPath, v1alpha1.QueueLabel)
	}
	add(nil, "unqueued", route.Hook{Path: unqueuedPath, Optional: true, Operations: onCreate,
		When: lacksLabel(v1alpha1.QueueLabel) + " && !has(object.metadata.ownerReferences) && (" + misplaced + ")"})
}

// Register adds the handlers to server. They read cached, and turn to live for what is not there.
func Register(server webhook.Server, kinds jobkind.Registry, cached, live client.Reader) {
	for path, h := range map[string]admission.Handler{
		queuePath:        handler{kinds: kinds, cached: cached, live: live},
		kueuePath:        handler{kinds: kinds, cached: cached, live: live, kueue: true},
		defaultPath:      admission.HandlerFunc(handler{kinds: kinds, cached: cached, live: live}.labelWithDefault),
		annotationPath:   handle.Object(labelFromAnnotation),
		unqueuedPath:     admission.HandlerFunc(warnUnqueued),
		resumedPath:      handle.Object(dropResumed),
		cronJobPath:      cronJobHandler(v1alpha1.QueueLabel),
		kueueCronJobPath: cronJobHandler(v1alpha1.KueueQueueLabel),
	} {
		server.Register(path, &admission.Webhook{Handler: h})
	}
}

// RegisterWriter adds the handlers that write, to a server that takes calls from the API server alone.
func RegisterWriter(server webhook.Server, cached client.Reader, hub client.Writer) {
	server.Register(namespacePath, &admission.Webhook{Handler: namespaceMarker{cached, hub}})
	server.Register(localQueuePath, &admission.Webhook{Handler: handle.Object(namespaceMarker{cached, hub}.markDefault)})
}
