package audit

import "github.com/shardfleet/shardfleet/shard"

// usageScope gives a namespace's ledger and its report to that namespace's owner.
func usageScope(r Request) (s scope, ok bool) {
	switch {
	case r.Resource == "usagereports":
		return anyOf(shard.NamespaceKey(r.Namespace)), r.Namespace != ""
	case r.Resource != "usageledgers":
		return scope{}, false
	case r.Verb == "list" || r.Verb == "watch":
		s, err := selectorScope(r.Query.Get("labelSelector"))
		return s, err == nil
	case r.Verb == "create" && r.Name == "":
		// A server that sheds load refuses it before it has read the name.
		return scope{}, !r.succeeded()
	}
	return anyOf(shard.NamespaceKey(r.Name)), r.Name != ""
}
