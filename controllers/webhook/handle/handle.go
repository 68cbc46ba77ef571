// Package handle has the steps with which the webhooks' handlers begin and end.
package handle

import (
	"context"
	"net/http"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Object decodes each request's object for answer.
func Object[T any](answer func(context.Context, admission.Request, *T) admission.Response) admission.HandlerFunc {
	return func(ctx context.Context, req admission.Request) admission.Response {
		var obj T
		if err := json.Unmarshal(req.Object.Raw, &obj); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		return answer(ctx, req, &obj)
	}
}

// Verdict allows a request unless there is a refusal.
func Verdict(refusal error) admission.Response {
	if refusal != nil {
		return admission.Denied(refusal.Error())
	}
	return admission.Allowed("")
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// LabelPatch returns what sets a label on obj, which is nothing if it is set already. Comparing a decoded
// object with the request would also remove the fields that this release does not know.
func LabelPatch(obj metav1.Object, key, value string) []jsonpatch.Operation {
	labels := obj.GetLabels()
	if current, ok := labels[key]; ok && current == value {
		return nil
	}
	if len(labels) == 0 {
		return []jsonpatch.Operation{jsonpatch.NewOperation("add", "/metadata/labels", map[string]string{key: value})}
	}
	return []jsonpatch.Operation{jsonpatch.NewOperation("add", "/metadata/labels/"+pointerEscaper.Replace(key), value)}
}
