package coordinator

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

const (
	// toleratedCrashes is how often a replica may die and still get partitions at once.
	toleratedCrashes = 2
	maxCrashRecords  = 64
)

// recordCrashes adds the incarnations that ended without handing their partitions over.
func recordCrashes(records []v1alpha1.CrashRecord, ended []handover.Shard) []v1alpha1.CrashRecord {
	records = slices.Clone(records)
	for _, shard := range ended {
		held := shard.Owned.Union(shard.Warming)
		if held.Empty() {
			continue
		}
		record := v1alpha1.CrashRecord{Name: shard.Name, Count: crashCount(records, shard.Name) + 1, Partitions: v1alpha1.PartitionSet(held.String())}
		records = append(slices.DeleteFunc(records, func(r v1alpha1.CrashRecord) bool { return r.Name == shard.Name }), record)
	}
	return records[max(0, len(records)-maxCrashRecords):]
}

func crashCount(records []v1alpha1.CrashRecord, name string) int32 {
	if i := slices.IndexFunc(records, func(r v1alpha1.CrashRecord) bool { return r.Name == name }); i >= 0 {
		return records[i].Count
	}
	return 0
}

// suspects returns the partitions with which the most replicas, and at least two, have died. A dead
// replica's partitions scatter, so each death narrows them down.
func suspects(records []v1alpha1.CrashRecord) (found partition.Set) {
	var deaths [partition.Count]int
	for _, record := range records {
		held, _ := partition.Parse(string(record.Partitions)) // A damaged record names no partitions.
		for p := range held.All() {
			deaths[p]++
		}
	}
	most := max(2, slices.Max(deaths[:]))
	for p, n := range deaths {
		if n == most {
			found.Add(p)
		}
	}
	return found
}

// hold is how long a replica must stay up before it gets partitions. It doubles with each crash.
func hold(crashes int32, renewInterval time.Duration) time.Duration {
	if crashes <= toleratedCrashes {
		return 0
	}
	return min(longestHold*renewInterval, firstHold*renewInterval<<min(crashes-toleratedCrashes-1, 8))
}

// holdBack decides which of the replicas that have no partitions yet must wait for them. At most
// half of the fleet does, or the rest might not bear the load.
func holdBack(replicas []replica, records []v1alpha1.CrashRecord, due func(r replica, crashes int32) bool) {
	var waiting []*replica
	spare := 0
	for i := range replicas {
		r := &replicas[i]
		if !r.leaving {
			spare++
		}
		if r.joining = r.joining || r.HeldBack; r.joining && !r.leaving && !due(*r, crashCount(records, r.Name)) {
			waiting = append(waiting, r)
		}
		r.HeldBack = false
	}
	slices.SortStableFunc(waiting, func(a, b *replica) int { return cmp.Compare(crashCount(records, b.Name), crashCount(records, a.Name)) })
	for _, r := range waiting[:min(len(waiting), spare/2)] {
		r.HeldBack, r.joining = true, false
	}
}
