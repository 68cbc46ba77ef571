package shard

import (
	"time"

	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// warming decides which of the partitions on their way to a replica it reports as warm.
type warming struct {
	timeout time.Duration

	partitions, reported partition.Set
	began                [partition.Count]time.Time
	// progressed is when a partition that was ready was last added to the report.
	progressed time.Time
}

func (w *warming) set(partitions partition.Set, now time.Time) {
	for p := range partitions.Minus(w.partitions).All() {
		w.began[p] = now
	}
	w.partitions, w.reported = partitions, w.reported.Intersect(partitions)
}

// report takes the partitions whose caches and tasks are ready. The others time out only once none has become
// ready for as long: until then they are waiting their turn, and their owner serves them meanwhile.
func (w *warming) report(ready partition.Set, now time.Time) (warm partition.Set, timedOut int) {
	warm = ready.Intersect(w.partitions)
	cold := w.partitions.Minus(warm)
	switch {
	case warm.Minus(w.reported).Empty():
	case !cold.Empty() && now.Sub(w.progressed) < gatherWarm:
		warm = warm.Intersect(w.reported)
	default:
		w.progressed = now
	}
	stalled := now.Sub(w.progressed) > w.timeout
	for p := range cold.All() {
		if now.Sub(w.began[p]) > w.timeout && (stalled || w.reported.Has(p)) {
			if warm.Add(p); !w.reported.Has(p) {
				timedOut++
			}
		}
	}
	w.reported = warm
	return warm, timedOut
}
