package audit

import (
	"strings"

	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
)

// admissionScope has the rules for the requests behind the webhooks, and reports false for others.
func admissionScope(r Request) (scope, bool) {
	if r.Worker != "" {
		return scope{}, false
	}
	own := func(resource, name string) bool {
		return r.Resource == resource && r.Namespace == fleet.Namespace && r.Name == name
	}
	switch {
	case strings.HasSuffix(r.Resource, "webhookconfigurations") && r.Name == fleet.Name,
		r.Resource == "apiservices" && r.Name == "v1alpha1.logs.shardfleet.dev",
		own("secrets", "shardfleet-webhook-certificates") && r.IsWrite(),
		own("configmaps", "shardfleet-coverage") && r.IsWrite():
		return anyOf(keyof.Webhooks()), true
	// Policies are few and belong to no key, so listing them again disturbs no partition.
	case strings.HasPrefix(r.Resource, "validatingadmissionpolic") && !r.IsWrite():
		return scope{}, true
	// Whichever replica serves a request checks it for room, and posts a demand.
	case r.Resource == "resourcequotas" && r.Verb == "get", own("configmaps", "shardfleet-demands"):
		return scope{}, true
	}
	return scope{}, false
}
