package chaos

import (
	"math/rand/v2"
	"slices"
	"time"
)

// A Kind is a kind of fault.
type Kind string

// The kinds of fault.
const (
	Kill            Kind = "kill"
	KillCoordinator Kind = "kill-coordinator"
	KillInHandover  Kind = "kill-in-handover"
	Freeze          Kind = "freeze"
	ScaleUp         Kind = "scale-up"
	ScaleDown       Kind = "scale-down"
	RollingRestart  Kind = "rolling-restart"
	CutFromHub      Kind = "cut-from-hub"
	CutFromLease    Kind = "cut-from-lease"
	CutFromWorker   Kind = "cut-from-worker"
	SlowLinks       Kind = "slow-links"
	LateWrites      Kind = "late-writes"
	LateGrants      Kind = "late-grants"
	LateDeletions   Kind = "late-deletions"
	LostAnswers     Kind = "lost-answers"
	Throttling      Kind = "throttling"
	HubRestart      Kind = "hub-restart"
	Compaction      Kind = "compaction"
	WorkerLost      Kind = "worker-lost"
	Rotation        Kind = "rotation"
	NodeLeaves      Kind = "node-leaves"
	ForeignPod      Kind = "foreign-pod"
	CohortChange    Kind = "cohort-change"
	QuotaLowered    Kind = "quota-lowered"
)

// meanGap is less than most faults last, so about three are in force at a time.
const meanGap = 1600 * time.Millisecond

// A fault is one entry of a schedule. What its kind has no use for is drawn all the same.
type fault struct {
	kind Kind
	// at is from the start of the run.
	at, lasts time.Duration
	// replica and worker are indexes. A kind that aims at a role, such as the coordinator's, finds its
	// holder when the time comes.
	replica, worker int
	// variant chooses between two forms of a kind, such as a link that hangs and one that refuses.
	variant bool
}

// schedule is a pure function of its arguments. It deals the kinds like cards, shuffling after each
// round, and closes up the first round if need be, so that even a short run has every kind.
func schedule(seed uint64, duration time.Duration, kinds []Kind) []fault {
	random := rand.New(rand.NewPCG(seed, 0))
	gap := min(meanGap, duration/time.Duration(len(kinds)))
	var faults []fault
	for deck := slices.Clone(kinds); ; {
		random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for _, kind := range deck {
			slot := gap * time.Duration(len(faults))
			if gap <= 0 || slot+gap > duration {
				return faults
			}
			faults = append(faults, fault{
				kind:    kind,
				at:      slot + time.Duration(random.Int64N(int64(gap))),
				lasts:   injectors[kind].atLeast + time.Duration(random.Int64N(int64(3*time.Second))),
				replica: random.IntN(standingReplicas),
				worker:  random.IntN(workers),
				variant: random.IntN(2) == 0,
			})
		}
	}
}
