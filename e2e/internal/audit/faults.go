package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
)

// thaw is how long a resumed replica may take to send the writes that had passed its fence when it froze.
const thaw = 2 * time.Second

// A Freeze is a time for which a replica was paused.
type Freeze struct {
	Replica  string
	From, To time.Time
}

// Freezes is in order of time.
type Freezes []Freeze

// after returns when a replica had run for d since t.
func (fs Freezes) after(replica string, t time.Time, d time.Duration) time.Time {
	end := t.Add(d)
	for _, f := range fs {
		if f.Replica == replica && f.To.After(t) && f.From.Before(end) {
			end = f.To.Add(d)
		}
	}
	return end
}

// Sent returns when the request left its replica. That is before Start if a [proxy.Front] held it.
func (r Request) Sent() time.Time {
	if nanos, err := strconv.ParseInt(r.Query.Get(proxy.SentParameter), 10, 64); err == nil {
		return time.Unix(0, nanos)
	}
	return r.Start
}

func (r Request) isOwnLeaseWrite() bool {
	return r.Worker == "" && r.Resource == "leases" && r.Namespace == fleet.Namespace && r.Name == r.Replica && r.IsWrite()
}

// OneOwnerDespite is [Evidence.OneOwner] for a run in which writes land late. Each is judged as of when
// it was sent. One that a replica sent just after a freeze, and before it held its Lease again, may
// also be judged as of the freeze.
func (e *Evidence) OneOwnerDespite(freezes Freezes) (judged int, err error) {
	h, err := e.history()
	if err != nil {
		return 0, err
	}
	thawed := make([]time.Time, len(freezes))
	for i, f := range freezes {
		thawed[i] = freezes.after(f.Replica, f.To, thaw)
		for _, r := range e.Between(f.To, thawed[i]) {
			if r.Replica == f.Replica && r.isOwnLeaseWrite() && r.succeeded() && r.End.Before(thawed[i]) {
				thawed[i] = r.End
			}
		}
	}
	judged, err = e.judge(Request.IsWrite, func(r Request, p int) error {
		sent := r.Sent()
		r.Start = sent
		err := h.mayWrite(r, p)
		for i, f := range freezes {
			if r.Start = f.From; err != nil && f.Replica == r.Replica && sent.After(f.From) && sent.Before(thawed[i]) && h.mayWrite(r, p) == nil {
				return nil
			}
		}
		return err
	})
	return judged, errors.Join(h.checkHandovers(), err)
}

// OnlyItsShardDespite is [Evidence.OnlyItsShard] for a run in which replicas are cut off. A replica
// cannot act on a loss before it has heard of it, so its grace runs from the first write of its Lease
// that answers the ShardMap which says so, and not while it is frozen.
func (e *Evidence) OnlyItsShardDespite(freezes Freezes) (judged int, err error) {
	h, err := e.history()
	if err != nil {
		return 0, err
	}
	answers, err := e.answers()
	if err != nil {
		return 0, err
	}
	type claim struct {
		replica   string
		partition int
	}
	// forbidden has each gap without its grace.
	forbidden := map[claim][]gap{}
	return e.judge(func(r Request) bool { return !r.IsWrite() }, func(r Request, p int) error {
		gaps, known := forbidden[claim{r.Replica, p}]
		if !known {
			for _, g := range h.gaps(r.Replica, p) {
				if !g.from.IsZero() {
					epoch := h.at(g.from).epoch
					heard := slices.IndexFunc(answers[r.Replica], func(a answer) bool { return a.epoch >= epoch })
					if heard < 0 {
						continue
					}
					g.from = freezes.after(r.Replica, answers[r.Replica][heard].sent, readGrace)
				}
				if g.to.IsZero() || g.to.After(g.from) {
					gaps = append(gaps, g)
				}
			}
			forbidden[claim{r.Replica, p}] = gaps
		}

		start, end := r.Sent(), r.Sent()
		if r.Verb == "watch" {
			if end = r.End; end.IsZero() {
				end = e.Taken
			}
		}
		if slices.ContainsFunc(gaps, func(g gap) bool { return end.After(g.from) && (g.to.IsZero() || g.to.After(start)) }) {
			return fmt.Errorf("it neither owned nor was warming partition %d", p)
		}
		return nil
	})
}

// An answer is a replica's word that it has seen an epoch of the ShardMap.
type answer struct {
	epoch int64
	sent  time.Time
}

// answers returns, for each replica, its first answer to each epoch that was news to it.
func (e *Evidence) answers() (map[string][]answer, error) {
	answers, newest := map[string][]answer{}, map[string]int64{}
	for _, r := range e.Requests {
		if !r.isOwnLeaseWrite() || r.Body == nil || !r.succeeded() || r.Verb == "delete" {
			continue
		}
		var lease coordinationv1.Lease
		if err := json.Unmarshal(r.Body, &lease); err != nil {
			return nil, fmt.Errorf("%s: %w", r, err)
		}
		if epoch := handover.ParseReport(lease.Annotations["shardfleet.dev/report"]).Epoch; epoch > newest[r.Replica] {
			answers[r.Replica], newest[r.Replica] = append(answers[r.Replica], answer{epoch, r.Sent()}), epoch
		}
	}
	if len(answers) == 0 {
		return nil, errors.New("no Lease in the log answers the ShardMap")
	}
	return answers, nil
}
