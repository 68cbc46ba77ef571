// Package route decides which requests the API server sends to the fleet. It turns hooks, and the
// namespaces that need them, into as few entries of the webhook configurations as it can.
package route

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
)

// Hook is a kind of request, and the handler that it goes to.
type Hook struct {
	// Name begins the names of the hook's entries, which users see in errors.
	Name string
	// Path is where the handler is served.
	Path     string
	Mutating bool

	Operations []registrationv1.OperationType
	// Group and Version default to the core group and to v1.
	Group, Version string
	Resources      []string
	Scope          registrationv1.ScopeType
	// ObjectLabel, if set, must be on the object.
	ObjectLabel string
	// NamespaceLacks, if set, is a label that must not be on the namespace.
	NamespaceLacks string
	// When, if set, is a CEL condition that spares the fleet other requests.
	When string

	// Timeout, if set, is the seconds that the API server waits for an answer.
	Timeout int32
	// AfterUpgrade leaves the hook out until the endpoint has a token, and so every replica has its handler.
	AfterUpgrade bool
	// Optional lets a request pass, after a short wait, if the fleet does not answer.
	Optional bool
	// Writes says that the handler posts demands, which lapse by themselves. Its path then ends in the
	// endpoint's token. It must be Optional, or a failed call would show its URL to the user.
	Writes bool
}

// Seconds that the API server waits for an answer.
const (
	requiredTimeout = 10
	optionalTimeout = 3
)

// Endpoint is where the API server finds the replicas: at URL if there is one, or else at a Service.
type Endpoint struct {
	URL                *url.URL
	Namespace, Service string
	// Token, if set, is the secret by which a replica knows that a caller has read the configuration.
	Token string
}

// Host is the name that the certificate must bear.
func (e Endpoint) Host() string {
	if e.URL != nil {
		return e.URL.Hostname()
	}
	return e.Service + "." + e.Namespace + ".svc"
}

func (e Endpoint) clientConfig(path string, bundle []byte) registrationv1.WebhookClientConfig {
	config := registrationv1.WebhookClientConfig{CABundle: bundle}
	if e.URL != nil {
		config.URL = new(strings.TrimSuffix(e.URL.String(), "/") + path)
	} else {
		config.Service = &registrationv1.ServiceReference{Namespace: e.Namespace, Name: e.Service, Path: &path, Port: new(int32(443))}
	}
	return config
}

// entry sets every default, so that it equals what the API server stores.
func (h Hook) entry(name string, namespaces Selector, endpoint Endpoint, bundle []byte) registrationv1.ValidatingWebhook {
	var objects Selector
	if h.ObjectLabel != "" {
		objects = Selector{{Key: h.ObjectLabel, Operator: "Exists"}}
	}
	if h.NamespaceLacks != "" {
		namespaces = slices.Concat(namespaces, Selector{{Key: h.NamespaceLacks, Operator: "DoesNotExist"}})
	}
	path := h.Path
	if h.Writes && endpoint.Token != "" {
		path += "/" + endpoint.Token
	}
	entry := registrationv1.ValidatingWebhook{
		Name:         name,
		ClientConfig: endpoint.clientConfig(path, bundle),
		Rules: []registrationv1.RuleWithOperations{{
			Operations: h.Operations,
			Rule: registrationv1.Rule{
				APIGroups: []string{h.Group}, APIVersions: []string{cmp.Or(h.Version, "v1")}, Resources: h.Resources,
				Scope: new(cmp.Or(h.Scope, registrationv1.NamespacedScope)),
			},
		}},
		NamespaceSelector:       namespaces.labelSelector(),
		ObjectSelector:          objects.labelSelector(),
		MatchPolicy:             new(registrationv1.Equivalent),
		FailurePolicy:           new(registrationv1.Fail),
		TimeoutSeconds:          new(int32(requiredTimeout)),
		SideEffects:             new(registrationv1.SideEffectClassNone),
		AdmissionReviewVersions: []string{"v1"},
	}
	if h.When != "" {
		entry.MatchConditions = []registrationv1.MatchCondition{{Name: "relevant", Expression: h.When}}
	}
	if h.Optional {
		entry.FailurePolicy, entry.TimeoutSeconds = new(registrationv1.Ignore), new(int32(optionalTimeout))
	}
	if h.Timeout != 0 {
		entry.TimeoutSeconds = &h.Timeout
	}
	if h.Writes {
		entry.SideEffects = new(registrationv1.SideEffectClassNoneOnDryRun)
	}
	return entry
}

// mutating has the hook called again if a later webhook changes the object.
func mutating(e registrationv1.ValidatingWebhook) registrationv1.MutatingWebhook {
	return registrationv1.MutatingWebhook{
		Name: e.Name, ClientConfig: e.ClientConfig, Rules: e.Rules,
		NamespaceSelector: e.NamespaceSelector, ObjectSelector: e.ObjectSelector, MatchConditions: e.MatchConditions,
		MatchPolicy: e.MatchPolicy, FailurePolicy: e.FailurePolicy, TimeoutSeconds: e.TimeoutSeconds,
		SideEffects: e.SideEffects, AdmissionReviewVersions: e.AdmissionReviewVersions,
		ReinvocationPolicy: new(registrationv1.IfNeededReinvocationPolicy),
	}
}
