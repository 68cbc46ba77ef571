package shard

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// run replays the whole shard after a move that may have lost a request between keys. When a replica dies,
// nobody sees the deletions in its namespaces, and when this one loses a key, it drops the requests for it.
// The replay waits until the new owners are watching.
func (c *managerCache) run(ctx context.Context) {
	var (
		owned  partition.Set
		shards []v1alpha1.Shard
		due    time.Time
	)
	for notify.Sleep(ctx.Done(), timeoutCheck) {
		ownedBefore, shardsBefore := owned, shards
		owned = c.replica.tenures.partitions()
		if latest, _ := c.replica.view.Latest(); latest != nil {
			shards = latest.Spec.Shards
		}
		if !due.IsZero() && time.Now().After(due) {
			c.replay(owned, func(*cachedKind) bool { return true })
			due = time.Time{}
		}
		if !ownedBefore.Minus(owned).Empty() || ownerEnded(shardsBefore, shards) {
			due = time.Now().Add(c.replica.opts.WarmTimeout)
		}
	}
}

// ownerEnded reports whether an incarnation left the map without first handing its partitions over.
func ownerEnded(before, after []v1alpha1.Shard) bool {
	return slices.ContainsFunc(before, func(was v1alpha1.Shard) bool {
		return was.Owned != "" && !slices.ContainsFunc(after, func(is v1alpha1.Shard) bool { return is.Incarnation == was.Incarnation })
	})
}

// replay gives the objects in some partitions to their handlers again, as created.
func (c *managerCache) replay(partitions partition.Set, selected func(*cachedKind) bool) {
	kinds, _ := c.allKinds()
	for _, k := range kinds {
		if selected(k) {
			k.each(partitions, func(obj client.Object) { k.publish(objectEvent{after: obj, initial: true}) })
		}
	}
}
