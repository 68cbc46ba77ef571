package audit

import (
	"errors"
	"strings"
)

// logsScope has the rules for what a replica reads to answer a user's request for logs. Any replica may, but
// only of one Workload and its copy, and never by a watch.
func logsScope(r Request) (scope, error) {
	var allowed bool
	switch onHub := r.Worker == ""; r.Resource {
	case "configmaps":
		allowed = onHub && !r.IsWrite() && r.Namespace == "kube-system" && r.Name == "extension-apiserver-authentication"
	case "subjectaccessreviews":
		allowed = onHub
	case "queuedworkloads":
		allowed = onHub && r.Verb == "get"
	case "pods":
		ofOneJob := r.Verb == "list" && strings.Contains(r.Query.Get("labelSelector"), "uid in (")
		allowed = !onHub && r.Namespace != "" && (ofOneJob || r.Verb == "get" && r.Subresource == "log")
	case "events":
		allowed = !onHub && r.Namespace != "" && r.Verb == "list" && strings.HasPrefix(r.Query.Get("fieldSelector"), "involvedObject.uid=")
	}
	if !allowed {
		return scope{}, errors.New("no request for logs calls for it")
	}
	return scope{}, nil
}
