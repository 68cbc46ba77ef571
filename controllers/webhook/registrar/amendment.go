package registrar

import (
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/controllers/webhook/route"
)

// Managed hubs add terms to namespace selectors, to keep admission off their own namespaces. They add
// them again after every write, so the fleet leaves them, and works out what they exempt.

// amendment is the terms that someone has added to one of the fleet's namespace selectors.
type amendment struct {
	// entry is the name of a webhook entry. It is empty for a policy, which every quota needs.
	entry      string
	own, added route.Selector
}

type entry interface {
	registrationv1.MutatingWebhook | registrationv1.ValidatingWebhook
}

// fields points into an entry of either kind.
func fields[E entry](e *E) (name string, config *registrationv1.WebhookClientConfig, namespaces **metav1.LabelSelector) {
	if m, ok := any(e).(*registrationv1.MutatingWebhook); ok {
		return m.Name, &m.ClientConfig, &m.NamespaceSelector
	}
	v := any(e).(*registrationv1.ValidatingWebhook)
	return v.Name, &v.ClientConfig, &v.NamespaceSelector
}

// amend returns false unless stored is own, with no change but added terms.
func amend(entry string, stored, own *metav1.LabelSelector) (amendment, bool) {
	storedTerms, storedErr := route.NewSelector(stored)
	ownTerms, ownErr := route.NewSelector(own)
	added, narrows := storedTerms.Beyond(ownTerms)
	return amendment{entry, ownTerms, added}, narrows && storedErr == nil && ownErr == nil
}

// amendments has one for each entry, or is false if stored differs from own in more than added terms.
func amendments[E entry](stored, own []E) ([]amendment, bool) {
	if len(stored) != len(own) || len(own) == 0 {
		return nil, false
	}
	found := make([]amendment, len(own))
	for i, e := range stored {
		name, _, storedSelector := fields(&e)
		_, _, ownSelector := fields(&own[i])
		var narrows bool
		found[i], narrows = amend(name, *storedSelector, *ownSelector)
		if *storedSelector = *ownSelector; !narrows || !equality.Semantic.DeepEqual(e, own[i]) {
			return nil, false
		}
	}
	return found, true
}

// untouched reports whether stored is what some registrar wrote, but for added terms. If not, pods may
// have started without the gate. Of entries that have such terms, the seal alone cannot tell.
func untouched[E entry](stored []E, known ...[]E) bool {
	return sealed(stored) || slices.ContainsFunc(known, func(own []E) bool {
		_, same := amendments(stored, own)
		return same
	})
}

// merge returns the entries to store, given the fleet's own as they were last stored and as they are
// wanted. Added terms stay, so that a namespace does not count as covered until the hub adds them again.
func merge[E entry](stored, last, wanted []E) []E {
	if _, same := amendments(stored, wanted); same {
		return stored
	}
	before, _ := amendments(stored, last)
	merged := slices.Clone(wanted)
	for i := range merged {
		name, _, selector := fields(&merged[i])
		*selector = (*selector).DeepCopy()
		(*selector).MatchExpressions = append((*selector).MatchExpressions, inherited(name, before)...)
	}
	return merged
}

// inherited returns the terms that the entry had. A new entry gets those that all had, but for the probe.
func inherited(entry string, before []amendment) route.Selector {
	if i := slices.IndexFunc(before, func(a amendment) bool { return a.entry == entry }); i >= 0 {
		return before[i].added
	}
	if len(before) < 2 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(before[0].added), func(term metav1.LabelSelectorRequirement) bool {
		return slices.ContainsFunc(before[:len(before)-1], func(a amendment) bool { return !a.added.Has(term) })
	})
}
