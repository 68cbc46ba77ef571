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
	case "namespaces":
		// Whichever replica reviews a Job that has no LocalQueue marks its namespace.
		return scope{}, r.Query.Get("fieldManager") == "shardfleet-webhook"
	case "localqueues":
		return owner, r.IsWrite()
	case "jobs", "jobsets", "queuedworkloads":
		// A deletion takes no field manager.
		if r.Query.Get("fieldManager") == "shardfleet-namespace" || r.Resource != "jobs" && r.Verb == "delete" {
			return owner, true
		}
		// Whichever replica reviews a JobSet's Job reads the JobSet's metadata.
		if r.Resource == "jobsets" && r.Verb == "get" {
			return scope{}, true
		}
		return owner, !r.IsWrite() && r.Namespace != "" && r.Name == ""
	}
	return scope{}, false
}
