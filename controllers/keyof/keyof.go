// Package keyof names the keys that the fleet's controllers own, beside namespaces. Their kinds decide
// the partitions in stored labels, and so never change.
package keyof

import "github.com/shardfleet/shardfleet/shard"

const (
	cluster = "cluster"
	cohort  = "cohort"
	config  = "config"
	queue   = "queue"
	quota   = "quota"
)

// These give the key of a request that names an object of each kind.
var (
	ClusterRequest = shard.ByName(cluster)
	CohortRequest  = shard.ByName(cohort)
	ConfigRequest  = shard.ByName(config)
	QueueRequest   = shard.ByName(queue)
	QuotaRequest   = shard.ByName(quota)
)

// Cluster returns the key of a RemoteCluster.
func Cluster(name string) shard.Key { return shard.Key{Kind: cluster, Name: name} }

// Cohort returns the key of a Cohort.
func Cohort(name string) shard.Key { return shard.Key{Kind: cohort, Name: name} }

// Pool returns the key whose owner schedules a ClusterQueue: its cohort's, or its own if that is empty.
func Pool(queue, cohort string) shard.Key {
	if cohort != "" {
		return Cohort(cohort)
	}
	return Queue(queue)
}

// Config returns the key of a CustomConfig.
func Config(name string) shard.Key { return shard.Key{Kind: config, Name: name} }

// Queue returns the key of a ClusterQueue.
func Queue(name string) shard.Key { return shard.Key{Kind: queue, Name: name} }

// Quota returns the key of a ClusterQuota.
func Quota(name string) shard.Key { return shard.Key{Kind: quota, Name: name} }

// Webhooks returns the key whose owner registers the webhooks.
func Webhooks() shard.Key { return shard.Key{Kind: "admission", Name: "webhooks"} }
