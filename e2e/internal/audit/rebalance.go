package audit

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// Undisturbed checks that in a period no replica listed anything for a partition that it owned
// throughout. It fails unless the period holds both such a partition and a list for one that moved.
func (e *Evidence) Undisturbed(from, to time.Time) error {
	h, err := e.history()
	if err != nil {
		return err
	}
	versions := h.during(from, to)
	keeper, kept := [partition.Count]string{}, false
	for p := range keeper {
		owner := h.at(from).owner(p)
		if owner != "" && !slices.ContainsFunc(versions, func(v version) bool { return v.owner(p) != owner }) {
			keeper[p], kept = owner, true
		}
	}

	var found findings
	moved := false
	for _, r := range e.Between(from, to) {
		s, err := e.scope(r)
		if err != nil || !r.fetchesAll() {
			continue // OnlyItsShard reports a request that has no scope.
		}
		if i := slices.IndexFunc(s.partitions, func(p int) bool { return keeper[p] == r.Replica }); i >= 0 {
			found.add(fmt.Errorf("%s: partition %d had not moved", r, s.partitions[i]))
		} else if len(s.partitions) > 0 {
			moved = true
		}
	}
	if !kept || !moved {
		found.add(errors.New("the period holds no rebalance to judge"))
	}
	return found.err()
}

// fetchesAll reports whether the server sent every matching object, as it also does for a watch
// that names no version to start from.
func (r Request) fetchesAll() bool {
	from := r.Query.Get("resourceVersion")
	return r.Verb == "list" || r.Verb == "watch" && (from == "" || from == "0" || r.Query.Get("sendInitialEvents") == "true")
}

// Moves counts, for each partition, how often it went from one replica to another in a period.
func (e *Evidence) Moves(from, to time.Time) ([]int, error) {
	h, err := e.history()
	if err != nil {
		return nil, err
	}
	moves := make([]int, partition.Count)
	for p := range moves {
		last := ""
		for _, v := range h.during(from, to) {
			if owner := v.owner(p); owner != "" && owner != last {
				if last != "" {
					moves[p]++
				}
				last = owner
			}
		}
	}
	return moves, nil
}
