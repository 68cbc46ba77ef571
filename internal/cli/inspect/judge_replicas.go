package inspect

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

const (
	wholeFleet = "fleet"
	// stuckAfter is many times the default --warm-timeout, after which a stalled handover goes ahead regardless.
	stuckAfter = 2 * time.Minute
)

func (r *Report) problem(object, reason, format string, args ...any) {
	r.Problems = append(r.Problems, Finding{object, reason, fmt.Sprintf(format, args...)})
}

func (r *Report) notice(object, reason, format string, args ...any) {
	r.Notices = append(r.Notices, Finding{object, reason, fmt.Sprintf(format, args...)})
}

func (r *Report) judgeReplicas(f Facts) {
	if f.MapErr == nil {
		r.Partitions = countPartitions(r.Replicas)
	}
	alive := count(r.Replicas, func(replica Replica) bool { return replica.State != ReplicaDead })
	switch {
	case alive == 0 && f.LeasesErr == nil && f.Operator:
		r.problem(wholeFleet, "NoReplica", "no replica is alive in namespace %s, so nothing is reconciled", f.Namespace)
	case alive == 0 && f.LeasesErr == nil:
		// With nobody to rewrite it, the ShardMap goes on saying that all is well.
		r.problem(wholeFleet, "NoReplica", "no replica is alive in namespace %s, so nothing is admitted or dispatched, and every status is stale", f.Namespace)
	case f.Map == nil && f.MapErr == nil:
		r.problem(wholeFleet, "NoShardMap", "namespace %s has no ShardMap, so no partition has an owner", f.Namespace)
	case f.Map != nil:
		r.judgeMap(f)
		r.judgeCrashes(f)
	}

	for _, replica := range r.Replicas {
		switch object := "replica/" + replica.Name; {
		case replica.Late:
			r.notice(object, "LateLease", "its Lease was last renewed %s ago, and it may have died", Age(f.Now, replica.Renewed.Time))
		case replica.State != ReplicaDead:
		case replica.Renewed == nil:
			r.problem(object, "Dead", "it holds no Lease")
		default:
			r.problem(object, "Dead", "its Lease was last renewed %s ago", Age(f.Now, replica.Renewed.Time))
		}
	}

	// Once its partitions have moved, a dead replica leaves no other lasting trace.
	wanted := 0
	for _, set := range f.StatefulSets {
		wanted += int(ptr.Deref(set.Spec.Replicas, 1))
	}
	if f.LeasesErr == nil && 0 < alive && alive < wanted {
		r.problem(wholeFleet, "MissingReplicas", "%d of the StatefulSet's %d replicas are in the fleet: see the pods in namespace %s", alive, wanted, f.Namespace)
	}
}

func (r *Report) judgeMap(f Facts) {
	if unowned := r.Partitions.Unowned; unowned > 0 {
		r.problem(wholeFleet, "UnownedPartitions", "%d of %d partitions have no live owner, and their keys are not served", unowned, partition.Count)
	}
	if !slices.ContainsFunc(r.Replicas, func(replica Replica) bool { return replica.Name == r.Coordinator && replica.State != ReplicaDead }) {
		r.problem(wholeFleet, "NoCoordinator", "the coordinator, %s, is not alive, and no partition moves until another replica takes the role", r.Coordinator)
	}
	switch moving, written := r.Partitions.Moving, lastWrite(f.Map, f.Now); {
	case moving == 0:
	case f.Now.Sub(written) > stuckAfter:
		r.problem(wholeFleet, "StuckHandover", "the handover of %s has made no progress for %s", Plural(moving, "partition"), Age(f.Now, written))
	default:
		r.notice(wholeFleet, "Handover", "handing over %s", Plural(moving, "partition"))
	}
}

func (r *Report) judgeCrashes(f Facts) {
	for _, entry := range f.Map.Spec.Shards {
		if entry.HeldBack {
			r.problem("replica/"+entry.Name, "HeldBack", "it keeps dying, and gets no partitions until it stays up")
		}
	}
	for _, crash := range f.Map.Spec.Crashes {
		r.notice("replica/"+crash.Name, "ReplicaLost", "it has lately died or lost its Lease, %s, and its partitions were moved", Plural(int(crash.Count), "time"))
	}
	suspects, err := partition.Parse(string(f.Map.Spec.Suspects))
	if err != nil || suspects.Len() == 0 {
		return
	}
	var keys []string
	for key := range f.Loads() {
		if suspects.Has(key.Partition()) {
			keys = append(keys, key.String())
		}
	}
	if slices.Sort(keys); len(keys) > 0 {
		r.notice(wholeFleet, "SuspectPartitions", "several replicas died with the same %s, where a key may be killing its owners: %s",
			Plural(suspects.Len(), "partition"), Some(keys))
	}
}

func countPartitions(replicas []Replica) *Partitions {
	var served, moving partition.Set
	for _, r := range replicas {
		if r.Serves() {
			served = served.Union(r.Owned).Union(r.Releasing)
			moving = moving.Union(r.Warming).Union(r.Releasing)
		}
	}
	moving = moving.Intersect(served)
	return &Partitions{Owned: served.Len() - moving.Len(), Moving: moving.Len(), Unowned: partition.Count - served.Len()}
}

func count[T any](items []T, matches func(T) bool) int {
	n := 0
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}
