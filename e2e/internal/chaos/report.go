package chaos

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Promise is something that a run judges.
type Promise string

// The promises of docs/internals/reliability.md, and what else can fail.
const (
	OneOwner        Promise = "P1 One owner"
	OnlyItsShard    Promise = "P2 Only its shard"
	NeverOverLimit  Promise = "P3 Never over the limit"
	NoIdleCapacity  Promise = "P4 No idle capacity"
	OneRun          Promise = "P5 One run"
	OnlyOurGarbage  Promise = "P6 Only our garbage"
	FaultsStayLocal Promise = "P7 Faults stay local"
	RealRoom        Promise = "P8 Real room"
	GuaranteesHold  Promise = "P9 Guarantees hold"
	// Recovery is that in the end totals are right, Jobs have ended as their runs did, and workers are clean.
	Recovery Promise = "Recovery"
	// Harness is that the faults were injected and the evidence is whole.
	Harness Promise = "Harness"
)

var promises = []Promise{OneOwner, OnlyItsShard, NeverOverLimit, NoIdleCapacity, OneRun, OnlyOurGarbage, FaultsStayLocal, RealRoom, GuaranteesHold, Recovery, Harness}

const (
	// clock is how times are shown. It matches package audit's.
	clock = "15:04:05.000"
	// shownErrors bounds what is shown for one promise.
	shownErrors = 10
)

// A Report is what happened in a run, and what was found. It is safe for concurrent use.
type Report struct {
	mu       sync.Mutex // guards the fields below
	timeline []*episode
	grounds  map[Promise][]string
	errs     map[Promise][]error
}

// An episode is a fault, or with no kind a stage of recovery.
type episode struct {
	kind       Kind
	detail     string
	start, end time.Time
}

func newReport() *Report {
	return &Report{grounds: map[Promise][]string{}, errs: map[Promise][]error{}}
}

func (r *Report) begin(kind Kind, detail string) (end func()) {
	e := &episode{kind: kind, detail: detail, start: time.Now()}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timeline = append(r.timeline, e)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		e.end = time.Now()
	}
}

// fail ignores nil.
func (r *Report) fail(promise Promise, errs ...error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.errs[promise] = slices.DeleteFunc(append(r.errs[promise], errs...), func(err error) bool { return err == nil })
}

// judged notes how many things were held against a promise. None is a failure of the harness.
func (r *Report) judged(promise Promise, count int, things string, args ...any) {
	things = fmt.Sprintf(things, args...)
	if count == 0 {
		r.fail(Harness, fmt.Errorf("%s had nothing to judge: no %s", promise, things))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.grounds[promise] = append(r.grounds[promise], fmt.Sprint(count, " ", things))
}

// reached notes a stage of recovery.
func (r *Report) reached(promise Promise, what string) {
	r.begin("", "waited for "+what)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.grounds[promise] = append(r.grounds[promise], "waited for "+what)
}

// Broken returns what was found against a promise, or nil.
func (r *Report) Broken(promise Promise) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	errs := r.errs[promise]
	if len(errs) > shownErrors {
		errs = append(slices.Clone(errs[:shownErrors]), fmt.Errorf("and %d more", len(errs)-shownErrors))
	}
	return errors.Join(errs...)
}

// errPastLimit marks the findings of P9 that are about a limit, and not about a wait or an eviction.
var errPastLimit = errors.New("it is admitted past a limit")

// PastLimit returns the findings of P3, and those of P9 about limits, or nil.
func (r *Report) PastLimit() error {
	found := r.Broken(NeverOverLimit)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, err := range r.errs[GuaranteesHold] {
		if errors.Is(err, errPastLimit) {
			found = errors.Join(found, err)
		}
	}
	return found
}

// Err returns all that was found, or nil.
func (r *Report) Err() error {
	var errs []error
	for _, promise := range promises {
		if err := r.Broken(promise); err != nil {
			errs = append(errs, fmt.Errorf("%s:\n%w", promise, err))
		}
	}
	return errors.Join(errs...)
}

// faults counts those that struck, by kind.
func (r *Report) faults() (byKind map[Kind]int, total int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	byKind = map[Kind]int{}
	for _, e := range r.timeline {
		if e.kind != "" {
			byKind[e.kind]++
			total++
		}
	}
	return byKind, total
}

// Summary has a line for each promise, with the grounds of its verdict.
func (r *Report) Summary() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var text strings.Builder
	for _, promise := range promises {
		verdict := "kept"
		switch {
		case len(r.errs[promise]) > 0:
			verdict = "BROKEN"
		case len(r.grounds[promise]) == 0:
			verdict = "not judged"
		}
		fmt.Fprintf(&text, "%-24s %-10s %s\n", promise, verdict, strings.Join(r.grounds[promise], "; "))
	}
	return text.String()
}

// Timeline has a line for each fault and stage, in order.
func (r *Report) Timeline() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var text strings.Builder
	for _, e := range r.timeline {
		lasted := ""
		if !e.end.IsZero() {
			lasted = fmt.Sprintf("%.1fs", e.end.Sub(e.start).Seconds())
		}
		fmt.Fprintf(&text, "%s %6s  %-16s  %s\n", e.start.Format(clock), lasted, e.kind, e.detail)
	}
	return text.String()
}
