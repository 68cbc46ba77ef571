// Package keyof names the keys that the fleet's controllers own, beside namespaces. Their kinds decide
// the partitions in stored labels, and so never change.
package keyof

import (
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/shard"
)

// Cluster returns the key of a RemoteCluster.
func Cluster(name string) shard.Key { return shard.Key{Kind: "cluster", Name: name} }

// Config returns the key of a CustomConfig.
func Config(name string) shard.Key { return shard.Key{Kind: "config", Name: name} }

// Queue returns the key of a ClusterQueue.
func Queue(name string) shard.Key { return shard.Key{Kind: "queue", Name: name} }

// Quota returns the key of a ClusterQuota.
func Quota(name string) shard.Key { return shard.Key{Kind: "quota", Name: name} }

// Webhooks returns the key whose owner registers the webhooks.
func Webhooks() shard.Key { return shard.Key{Kind: "admission", Name: "webhooks"} }

// Requests returns the key function of a controller whose requests bear the names of its keys.
func Requests(key func(name string) shard.Key) shard.KeyFunc {
	return func(req reconcile.Request) shard.Key { return key(req.Name) }
}
