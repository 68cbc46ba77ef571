// Package handle has the steps with which the webhooks' handlers begin and end.
package handle

import (
	"context"
	"net/http"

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
