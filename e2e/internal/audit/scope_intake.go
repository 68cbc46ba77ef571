package audit

import "github.com/shardfleet/shardfleet/shard"

// intakeScope covers what a namespace's owner asks of the hub for its queued Jobs.
func intakeScope(r Request) (s scope, ok bool) {
	if r.Worker != "" {
		return scope{}, false
	}
	owner := anyOf(shard.NamespaceKey(r.Namespace))
	switch r.Resource {
	case "limitranges", "priorityclasses", "runtimeclasses":
		return scope{}, !r.IsWrite()
	case "selfsubjectaccessreviews":
		return scope{}, true
	case "clustertrainingruntimes", "trainingruntimes":
		// Whichever replica reviews a TrainJob reads its runtime.
		return scope{}, r.Verb == "get"
	case "namespaces":
		// Whichever replica reviews a Job that has no LocalQueue marks its namespace.
		return scope{}, r.Query.Get("fieldManager") == "shardfleet-webhook"
	case "localqueues":
		return owner, r.IsWrite()
	}
	kind := jobKindOf(r)
	switch {
	case kind == nil && r.Resource != "queuedworkloads":
		return scope{}, false
	case r.Query.Get("fieldManager") == "shardfleet-namespace":
		return owner, true
	case r.Verb == "delete" && (kind == nil || !kind.Native): // A deletion takes no field manager.
		return owner, true
	case r.Verb == "get" && kind != nil && kind.MakesJobs: // Whichever replica reviews a child Job reads its parent's metadata.
		return scope{}, true
	}
	return owner, !r.IsWrite() && r.Namespace != "" && r.Name == ""
}
