package shard

import (
	"github.com/cespare/xxhash/v2"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// Key is a unit of work that one replica owns, such as a namespace.
type Key struct {
	// Kind keeps equal names of different things apart. It holds no slash.
	Kind string
	Name string
}

// NamespaceKey returns the key of a namespace.
func NamespaceKey(name string) Key { return Key{Kind: "namespace", Name: name} }

// String returns "kind/name".
func (k Key) String() string { return k.Kind + "/" + k.Name }

// Partition returns a number from 0 to 1,023, the same in every release.
func (k Key) Partition() int { return int(xxhash.Sum64String(k.String()) % partition.Count) }

// KeyFunc says which key a request belongs to.
type KeyFunc func(reconcile.Request) Key

// ByNamespace gives a request to the owner of its namespace.
func ByNamespace(req reconcile.Request) Key { return NamespaceKey(req.Namespace) }

// ByName makes each object of a cluster-scoped kind a key of its own.
func ByName(kind string) KeyFunc {
	return func(req reconcile.Request) Key { return Key{Kind: kind, Name: req.Name} }
}
