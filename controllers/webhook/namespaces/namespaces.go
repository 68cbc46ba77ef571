// Package namespaces labels a new namespace that a quota selects by annotation, so that the other
// webhooks apply to it from its creation. The quota controller labels those that exist.
package namespaces

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/handle"
	"github.com/shardfleet/shardfleet/controllers/webhook/route"
	"github.com/shardfleet/shardfleet/controllers/webhook/selection"
)

const path = "/namespaces/label"

// maxKeyList keeps the condition well within the 100,000 characters that CEL parses.
const maxKeyList = 16 << 10

// Hooks returns what quotas need on every namespace. The hook is optional, since a policy refuses
// ungated pods for as long as the label is missing.
func Hooks(quotas []*quotaspec.Quota) []route.Hook {
	keys := sets.New[string]()
	for _, q := range quotas {
		if q.NeedsLabel() {
			for key := range q.Spec.Selector.Annotations {
				keys.Insert(strconv.QuoteToASCII(key)) // CEL reads Go's escapes.
			}
		}
	}
	if len(keys) == 0 {
		return nil
	}
	when := "has(object.metadata.annotations)"
	if list := strings.Join(sets.List(keys), ", "); len(list) <= maxKeyList {
		when += fmt.Sprintf(" && [%s].exists(key, key in object.metadata.annotations)", list)
	}
	return []route.Hook{{
		Name: "namespace-label", Path: path, Mutating: true, Optional: true, When: when,
		Operations: []registrationv1.OperationType{registrationv1.Create},
		Resources:  []string{"namespaces"}, Scope: registrationv1.ClusterScope,
	}}
}

// Register adds the handler to server.
func Register(server webhook.Server, finder *selection.Finder) {
	server.Register(path, &admission.Webhook{Handler: handle.Object(labeler{finder}.label)})
}

type labeler struct{ finder *selection.Finder }

func (l labeler) label(ctx context.Context, _ admission.Request, namespace *metav1.PartialObjectMetadata) admission.Response {
	quotas, err := l.finder.Selecting(ctx, namespace)
	if err != nil {
		log.FromContext(ctx).Error(err, "Leaving a new namespace for the quota controller to label")
	}
	if !slices.ContainsFunc(quotas, (*quotaspec.Quota).NeedsLabel) {
		return admission.Allowed("")
	}
	return admission.Patched("", handle.LabelPatch(namespace, v1alpha1.GatedLabel, "true")...)
}
