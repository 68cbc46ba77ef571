package audit

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/shard"
)

// A scope is the partitions that entitle a replica to a request. It is empty if every replica is
// entitled.
type scope struct {
	partitions []int
	// either is set if one of the partitions is enough.
	either bool
}

func anyOf(keys ...shard.Key) scope {
	s := scope{either: true}
	for _, key := range keys {
		s.partitions = append(s.partitions, key.Partition())
	}
	return s
}

// check applies a rule for one partition to the whole scope.
func (s scope) check(rule func(p int) error) error {
	var first error
	for _, p := range s.partitions {
		switch err := rule(p); {
		case err == nil && s.either:
			return nil
		case first == nil:
			first = err
		}
	}
	return first
}

// scope states the product's rules a second time, so that a mistake there does not excuse itself. A
// request that no rule covers is an error: a new kind must be given a rule here.
func (e *Evidence) scope(r Request) (scope, error) {
	if e.operatorNamespace != "" {
		return e.operatorScope(r)
	}
	if r.ForLogs {
		return logsScope(r)
	}
	if s, ok := versionScope(r); ok {
		return s, nil
	}
	if s, ok := admissionScope(r); ok {
		return s, nil
	}
	if s, ok := e.dispatchScope(r); ok {
		return s, nil
	}
	if s, ok := e.dependencyScope(r); ok {
		return s, nil
	}
	if s, ok := e.configScope(r); ok {
		return s, nil
	}
	if s, ok := usageScope(r); ok {
		return s, nil
	}
	if s, ok := intakeScope(r); ok {
		return s, nil
	}
	switch {
	case r.Worker != "":
		return anyOf(keyof.Cluster(r.Worker)), nil
	case r.Resource == "nodes", r.Resource == "leases" && r.Namespace == "kube-node-lease":
		return virtualNodeScope(r)
	case r.Resource == "pods" && r.Namespace == fleet.Namespace && strings.HasPrefix(r.Name, "jobs-on-"):
		return anyOf(keyof.Cluster(strings.TrimPrefix(r.Name, "jobs-on-"))), nil
	case r.IsWrite():
		return e.writeScope(r)
	default:
		return e.readScope(r)
	}
}

// versionScope judges by its selector the list with which a quota's or a pool's owner learns the present version.
func versionScope(r Request) (s scope, ok bool) {
	if r.Verb != "list" || r.Namespace != "kube-system" || r.Resource != "quotashares" && r.Resource != "queuedworkloads" {
		return scope{}, false
	}
	s, err := selectorScope(r.Query.Get("labelSelector"))
	return s, err == nil
}

// virtualNodeScope lets a replica touch no hub Node, or node Lease, but those named after its workers.
func virtualNodeScope(r Request) (scope, error) {
	worker, virtual := strings.CutPrefix(r.Name, "shardfleet-")
	if !virtual {
		return scope{}, errors.New("it names no virtual node")
	}
	return anyOf(keyof.Cluster(worker)), nil
}

func (e *Evidence) writeScope(r Request) (scope, error) {
	if s, ok := e.queueWriteScope(r); ok {
		return s, nil
	}
	switch r.Resource {
	case "leases", "shardmaps", "events":
		return scope{}, nil
	case "pods", "resourcequotas", "resourceclaims":
		return anyOf(shard.NamespaceKey(r.Namespace)), nil
	case "namespaces":
		return anyOf(shard.NamespaceKey(r.Name)), nil
	case "secrets":
		// A renewed token. Tests name a worker's Secret after its RemoteCluster, as join does.
		if r.Verb == "update" && r.Namespace == fleet.Namespace {
			return anyOf(keyof.Cluster(r.Name)), nil
		}
	case "remoteclusters":
		return anyOf(keyof.Cluster(r.Name)), nil
	case "clusterquotas":
		return anyOf(keyof.Quota(r.Name)), nil
	case "quotashares":
		switch r.Query.Get("fieldManager") {
		case "shardfleet-namespace":
			return anyOf(shard.NamespaceKey(r.Namespace)), nil
		case "shardfleet-quota":
			return anyOf(keyof.Quota(r.Name)), nil
		}
		if r.Verb == "delete" { // It takes no field manager.
			return anyOf(shard.NamespaceKey(r.Namespace), keyof.Quota(r.Name)), nil
		}
	}
	return scope{}, errors.New("no replica may make this write")
}

func (e *Evidence) readScope(r Request) (scope, error) {
	if s, ok := queueReadScope(r); ok {
		return s, nil
	}
	switch r.Resource {
	case "leases", "shardmaps", "namespaces", "remoteclusters", "clusterquotas", "deviceclasses":
		return scope{}, nil
	case "secrets", "configmaps":
		if r.Namespace == fleet.Namespace {
			return scope{}, nil
		}
	case "pods", "resourcequotas", "resourceclaims":
		if r.Namespace != "" {
			return anyOf(shard.NamespaceKey(r.Namespace)), nil
		}
		return selectorScope(r.Query.Get("labelSelector"))
	case "jobs":
		var keys []shard.Key
		for _, worker := range e.Copies[types.NamespacedName{Namespace: r.Namespace, Name: r.Name}] {
			keys = append(keys, keyof.Cluster(worker))
		}
		if len(keys) > 0 {
			return anyOf(keys...), nil
		}
	case "quotashares":
		// A field selector on the name is logged as the name.
		switch {
		case r.Namespace != "" && r.Name != "":
			return anyOf(shard.NamespaceKey(r.Namespace), keyof.Quota(r.Name)), nil
		case r.Namespace != "":
			return anyOf(shard.NamespaceKey(r.Namespace)), nil
		case r.Name != "":
			return anyOf(keyof.Quota(r.Name)), nil
		}
		return selectorScope(r.Query.Get("labelSelector"))
	}
	if (r.Resource == "jobs" || r.Resource == "queuedworkloads") && r.Namespace != "" {
		return anyOf(shard.NamespaceKey(r.Namespace)), nil
	}
	return scope{}, errors.New("no replica may make this read")
}

func selectorScope(selector string) (scope, error) {
	requirements, err := labels.ParseToRequirements(selector)
	if err != nil {
		return scope{}, err
	}
	for _, req := range requirements {
		if !slices.Contains([]string{"shardfleet.dev/namespace-partition", "shardfleet.dev/quota-partition", "shardfleet.dev/queue-partition", "shardfleet.dev/cluster-partition", "shardfleet.dev/waiting"}, req.Key()) ||
			!slices.Contains([]selection.Operator{selection.In, selection.Equals}, req.Operator()) {
			continue
		}
		var s scope
		for _, value := range req.ValuesUnsorted() {
			p, err := strconv.Atoi(value)
			if err != nil {
				return scope{}, fmt.Errorf("the selector names partition %q", value)
			}
			s.partitions = append(s.partitions, p)
		}
		return s, nil
	}
	return scope{}, errors.New("the selector names no partitions")
}
