package fleet

import (
	"context"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/await"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
	"github.com/shardfleet/shardfleet/shard"
)

// An Assignment is one version of the ShardMap.
type Assignment struct {
	v1alpha1.ShardMapSpec
	// Owned has each replica's partitions, by its name.
	Owned map[string]partition.Set
}

// Owner returns the name of the replica that owns a key, or "" if none does.
func (a Assignment) Owner(key shard.Key) string {
	for name, owned := range a.Owned {
		if owned.Has(key.Partition()) {
			return name
		}
	}
	return ""
}

// Assignment reads the ShardMap.
func (f *Fleet) Assignment(ctx context.Context) (Assignment, error) {
	var shardMap v1alpha1.ShardMap
	if err := f.Hub.Client.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: Name}, &shardMap); err != nil {
		return Assignment{}, err
	}
	a := Assignment{ShardMapSpec: shardMap.Spec, Owned: map[string]partition.Set{}}
	for _, s := range a.Shards {
		owned, err := partition.Parse(string(s.Owned))
		if err != nil {
			return Assignment{}, fmt.Errorf("the shard of %s: %w", s.Name, err)
		}
		a.Owned[s.Name] = owned
	}
	return a, nil
}

// Settled returns the assignment if exactly these replicas share all partitions, no handover is
// under way, and each is acting on its shard. Otherwise the error says what is amiss.
func (f *Fleet) Settled(ctx context.Context, replicas []*Replica) (Assignment, error) {
	a, err := f.Assignment(ctx)
	if err != nil {
		return a, err
	}
	if len(a.Shards) != len(replicas) {
		return a, fmt.Errorf("epoch %d has %d shards, want %d", a.Epoch, len(a.Shards), len(replicas))
	}
	if _, member := a.Owned[a.Coordinator]; !member {
		return a, fmt.Errorf("the coordinator, %q, has no shard", a.Coordinator)
	}
	total := 0
	for _, s := range a.Shards {
		if s.Warming != "" || s.Releasing != "" {
			return a, fmt.Errorf("%s is in a handover in epoch %d", s.Name, a.Epoch)
		}
		var lease coordinationv1.Lease
		if err := f.Hub.Client.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: s.Name}, &lease); err != nil {
			return a, err
		}
		if holder := ptr.Deref(lease.Spec.HolderIdentity, ""); holder != s.Incarnation {
			return a, fmt.Errorf("the shard of %s is for incarnation %q, but %q holds its Lease", s.Name, s.Incarnation, holder)
		}
		owned := a.Owned[s.Name]
		total += owned.Len()
	}
	if total != partition.Count {
		return a, fmt.Errorf("%d of %d partitions are owned in epoch %d", total, partition.Count, a.Epoch)
	}
	for _, r := range replicas {
		if err := r.serving(ctx, a.Owned[r.Name]); err != nil {
			return a, fmt.Errorf("%s: %w", r.Name, err)
		}
	}
	return a, nil
}

// AwaitSettled waits for Settled, and gives up if one of the replicas exits.
func (f *Fleet) AwaitSettled(ctx context.Context, replicas []*Replica) (Assignment, error) {
	var a Assignment
	err := await.Until(ctx, "the replicas to settle", func(ctx context.Context) (err error) {
		for _, r := range replicas {
			if err := r.Alive(); err != nil {
				return await.Final(fmt.Errorf("%s: %w", r.Name, err))
			}
		}
		a, err = f.Settled(ctx, replicas)
		return err
	})
	return a, err
}

func (r *Replica) serving(ctx context.Context, owned partition.Set) error {
	if err := r.Ready(ctx); err != nil {
		return err
	}
	metrics, err := r.Metrics(ctx)
	if err != nil {
		return err
	}
	if got := int(metrics.Named("shardfleet_owned_partitions").Sum()); got == 0 || got != owned.Len() {
		return fmt.Errorf("it reports %d partitions, and the ShardMap gives it %d", got, owned.Len())
	}
	return nil
}
