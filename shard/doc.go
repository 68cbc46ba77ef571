// Package shard is a replica's side of a fleet: which keys it owns, caches that hold only those
// keys' objects, and clients that write only for them.
//
// To shard an operator by namespace, call [NewManager] in place of controller-runtime's.
//
// For other keys, use [New], and say which [Key] each request belongs to. [Replica.Reconciler] then runs
// a reconciler for owned keys alone and cancels it on loss, and the sources of a [Cache] or of
// [Replica.Source] replay a key's objects on gain. For a loop of your own, use [Replica.WhileOwner].
// Write with [Replica.Client], or with any client built from [Replica.Fence].
//
// The cache and client of a manager given to [New] know nothing of shards. Keep the cache for small
// kinds that every replica needs, do not write with the client, and leave leader election off.
package shard
