package audit

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// readGrace is how long a replica may take to learn that it has lost a partition and close its
// watches. Writes get none.
const readGrace = 5 * time.Second

// OneOwner checks that the ShardMap never gave a partition to two replicas or took one from a live
// replica unasked, and that every write arrived while its sender held both the partition and its
// Lease. It returns how many writes it judged, and fails if there were none.
func (e *Evidence) OneOwner() (judged int, err error) {
	h, err := e.history()
	if err != nil {
		return 0, err
	}
	judged, err = e.judge(Request.IsWrite, h.mayWrite)
	return judged, errors.Join(h.checkHandovers(), err)
}

// OnlyItsShard checks that every read and watch was confined, by the server, to partitions that the
// reader owned or was warming. It returns how many it judged, and fails if there were none.
func (e *Evidence) OnlyItsShard() (judged int, err error) {
	h, err := e.history()
	if err != nil {
		return 0, err
	}
	return e.judge(func(r Request) bool { return !r.IsWrite() }, func(r Request, p int) error { return e.mayRead(h, r, p) })
}

// Authorized checks that RBAC refused nothing, since a replica may hide a refusal by retrying.
func (e *Evidence) Authorized() error {
	var found findings
	for _, r := range e.Requests {
		if r.Code == http.StatusForbidden {
			found.add(fmt.Errorf("%s: forbidden", r))
		}
	}
	return found.err()
}

func (e *Evidence) judge(selected func(Request) bool, rule func(Request, int) error) (judged int, err error) {
	var found findings
	for _, r := range e.Requests {
		if !selected(r) {
			continue
		}
		s, err := e.scope(r)
		if r.Replica == "" {
			err = errors.New("it came from no known replica")
		}
		if err == nil && len(s.partitions) > 0 {
			judged++
			err = s.check(func(p int) error { return rule(r, p) })
		}
		if err != nil {
			found.add(fmt.Errorf("%s: %w", r, err))
		}
	}
	if judged == 0 {
		found.add(errors.New("the logs hold nothing to judge"))
	}
	return judged, found.err()
}

func (h *history) mayWrite(r Request, p int) error {
	v := h.at(r.Start)
	shard := v.shards[r.Replica]
	if !shard.mayWrite(p) {
		return fmt.Errorf("it did not own partition %d in epoch %d", p, v.epoch)
	}
	if end, ended := h.ended[shard.incarnation]; ended && end.succeeded() && end.End.Before(r.Start) {
		return fmt.Errorf("it had lost its Lease, by %s", end)
	}
	return nil
}

func (e *Evidence) mayRead(h *history, r Request, p int) error {
	end := r.Start
	if r.Verb == "watch" {
		if end = r.End; end.IsZero() {
			end = e.Taken
		}
	}
	for _, gap := range h.gaps(r.Replica, p) {
		deadline := gap.from
		if resumed := e.Resumed[r.Replica]; !deadline.IsZero() && resumed.After(deadline) {
			deadline = resumed
		}
		deadline = deadline.Add(readGrace)
		// The part of the request that came after the deadline must not fall in the gap.
		if end.After(deadline) && (gap.to.IsZero() || gap.to.After(deadline) && gap.to.After(r.Start)) {
			return fmt.Errorf("it neither owned nor was warming partition %d", p)
		}
	}
	return nil
}

// A gap is a time in which a replica had no claim to a partition. A zero time is an open end.
type gap struct{ from, to time.Time }

func (h *history) gaps(replica string, p int) []gap {
	gaps, lacking := []gap{{}}, true
	for _, v := range h.versions {
		has := v.shards[replica].mayRead(p)
		if has && lacking {
			gaps[len(gaps)-1].to = v.since
		} else if !has && !lacking {
			gaps = append(gaps, gap{from: v.since})
		}
		lacking = !has
	}
	return gaps
}

func (h *history) checkHandovers() error {
	var found findings
	var previous version
	for _, v := range h.versions {
		if err := h.checkStep(previous, v); err != nil {
			found.add(fmt.Errorf("epoch %d: %w", v.epoch, err))
		}
		previous = v
	}
	return found.err()
}

func (h *history) checkStep(previous, next version) error {
	for p := range partition.Count {
		writer := ""
		for name, shard := range next.shards {
			if !shard.mayWrite(p) {
				continue
			}
			if writer != "" {
				return fmt.Errorf("both %s and %s hold partition %d", min(writer, name), max(writer, name), p)
			}
			writer = name
		}
		owner := previous.owner(p)
		if owner == "" || owner == writer {
			continue
		}
		if end, ended := h.ended[previous.shards[owner].incarnation]; !ended || end.Start.After(next.since) {
			return fmt.Errorf("partition %d was taken from %s, which held its Lease and had not been asked to release it", p, owner)
		}
	}
	return nil
}

// findings keeps the first few errors of what may be thousands.
type findings struct {
	first []error
	more  int
}

func (f *findings) add(err error) {
	if len(f.first) < 10 {
		f.first = append(f.first, err)
	} else {
		f.more++
	}
}

func (f *findings) err() error {
	err := errors.Join(f.first...)
	if f.more > 0 {
		return fmt.Errorf("%w\nand %d more", err, f.more)
	}
	return err
}
