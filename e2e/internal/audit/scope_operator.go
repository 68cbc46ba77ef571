package audit

import (
	"errors"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/shard"
)

// CollectOperator reads the audit log of an operator that runs under shard.NewManager, with its fleet in namespace.
func CollectOperator(hub *controlplane.Cluster, namespace string, replicas []*fleet.Replica) (*Evidence, error) {
	e, err := Collect(&fleet.Fleet{Hub: hub})
	if err != nil {
		return nil, err
	}
	e.operatorNamespace = namespace
	names := map[string]string{}
	for _, r := range replicas {
		names[r.Credential] = r.Name
	}
	for i := range e.Requests {
		e.Requests[i].Replica = names[e.Requests[i].Credential]
	}
	return e, nil
}

// operatorScope is for an operator whose reconcilers stay within their objects' namespaces.
func (e *Evidence) operatorScope(r Request) (scope, error) {
	switch {
	case r.Namespace == e.operatorNamespace && (r.Resource == "leases" || r.Resource == "shardmaps"),
		r.Resource == "events" && r.IsWrite(),
		r.Resource == "namespaces" && !r.IsWrite():
		return scope{}, nil
	case r.Namespace == "":
		return scope{}, errors.New("it names no namespace")
	}
	return anyOf(shard.NamespaceKey(r.Namespace)), nil
}
