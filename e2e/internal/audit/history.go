package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// history is every version of the ShardMap, and the end of every incarnation.
type history struct {
	versions []version // by epoch
	// ended has, for an incarnation, the first write that took its Lease from it.
	ended map[string]Request
}

// A version counts from the arrival of the write that made it. That is the strictest reading for
// those who lose by it, since they had to stop before it was sent, and exact enough for those who
// gain, since they cannot learn of it sooner.
type version struct {
	epoch  int64
	since  time.Time
	shards map[string]entry
}

type entry struct {
	incarnation               string
	owned, warming, releasing partition.Set
}

func (e entry) mayWrite(p int) bool { return e.owned.Has(p) || e.releasing.Has(p) }
func (e entry) mayRead(p int) bool  { return e.mayWrite(p) || e.warming.Has(p) }

func (e *Evidence) history() (*history, error) {
	h := &history{ended: map[string]Request{}}
	stored, doubted := map[int64]version{}, map[int64]version{}
	holders := map[string]string{}
	// A map that is made again counts its epochs from the start, so they are stored above the last map's.
	var base int64
	for _, r := range e.Requests {
		if r.Worker != "" || !r.IsWrite() || r.Body == nil || (!r.succeeded() && !r.inDoubt()) {
			continue
		}
		switch r.Resource {
		case "shardmaps":
			v, err := parseVersion(r)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", r, err)
			}
			if r.Verb == "create" && r.succeeded() {
				base += 1 << 32
			}
			into := stored
			if r.inDoubt() {
				into = doubted
			}
			if _, repeated := into[base+v.epoch]; !repeated {
				into[base+v.epoch] = v
			}
		case "leases":
			var lease coordinationv1.Lease
			if err := json.Unmarshal(r.Body, &lease); err != nil {
				return nil, fmt.Errorf("%s: %w", r, err)
			}
			was, now := holders[r.Name], ptr.Deref(lease.Spec.HolderIdentity, "")
			if earlier, known := h.ended[was]; was != "" && was != now && (!known || earlier.inDoubt()) {
				h.ended[was] = r
			}
			if r.succeeded() {
				holders[r.Name] = now
			}
		}
	}
	// A write in doubt was stored if no other took its epoch and a later one built on it.
	for _, epoch := range slices.Backward(slices.Sorted(maps.Keys(doubted))) {
		_, taken := stored[epoch]
		if _, followed := stored[epoch+1]; followed && !taken {
			stored[epoch] = doubted[epoch]
		}
	}
	for _, epoch := range slices.Sorted(maps.Keys(stored)) {
		h.add(stored[epoch])
	}
	if len(h.versions) == 0 {
		return nil, errors.New("the log has no write of the ShardMap")
	}
	return h, nil
}

// add appends a version. The coordinator may ask a replica to release more than it had, as in a new
// map; that entitles the replica to nothing, so it is left out.
func (h *history) add(v version) {
	var previous version
	if n := len(h.versions); n > 0 {
		previous = h.versions[n-1]
	}
	for name, e := range v.shards {
		var had partition.Set
		if before := previous.shards[name]; before.incarnation == e.incarnation {
			had = before.owned.Union(before.releasing)
		}
		e.releasing = e.releasing.Intersect(had)
		v.shards[name] = e
	}
	h.versions = append(h.versions, v)
}

func parseVersion(r Request) (version, error) {
	var shardMap v1alpha1.ShardMap
	if err := json.Unmarshal(r.Body, &shardMap); err != nil {
		return version{}, err
	}
	v := version{epoch: shardMap.Spec.Epoch, since: r.Start, shards: map[string]entry{}}
	for _, s := range shardMap.Spec.Shards {
		owned, err1 := partition.Parse(string(s.Owned))
		warming, err2 := partition.Parse(string(s.Warming))
		releasing, err3 := partition.Parse(string(s.Releasing))
		if err := errors.Join(err1, err2, err3); err != nil {
			return version{}, err
		}
		v.shards[s.Name] = entry{incarnation: s.Incarnation, owned: owned, warming: warming, releasing: releasing}
	}
	return v, nil
}

// index returns the place of the version in force at t, or -1 if there was none yet.
func (h *history) index(t time.Time) int {
	return sort.Search(len(h.versions), func(i int) bool { return h.versions[i].since.After(t) }) - 1
}

// at returns the version in force at t, which is empty if there was none yet.
func (h *history) at(t time.Time) version {
	if i := h.index(t); i >= 0 {
		return h.versions[i]
	}
	return version{}
}

// during returns the versions that were in force at some time in a period.
func (h *history) during(from, to time.Time) []version {
	return h.versions[max(h.index(from), 0) : h.index(to)+1]
}

func (v version) owner(p int) string {
	for name, e := range v.shards {
		if e.owned.Has(p) {
			return name
		}
	}
	return ""
}
