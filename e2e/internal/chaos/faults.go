package chaos

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// An injector applies a fault, and returns when it is over. It calls struck once the fault has begun.
type injector struct {
	inject  func(r *rig, ctx context.Context, f fault, struck striker) error
	atLeast time.Duration
}

// A striker puts a fault on the timeline, with a few words on its victim.
type striker func(format string, args ...any)

// pastLease is long enough for the others to revoke a Lease and take its partitions.
const pastLease = leaseDuration + time.Second

var injectors = map[Kind]injector{
	Kill:            {inject: (*rig).kill},
	KillCoordinator: {inject: (*rig).killCoordinator},
	KillInHandover:  {inject: (*rig).killInHandover},
	Freeze:          {(*rig).freeze, pastLease},
	ScaleUp:         {(*rig).scaleUp, 2 * time.Second},
	ScaleDown:       {(*rig).scaleDown, time.Second},
	RollingRestart:  {inject: (*rig).rollingRestart},
	CutFromHub:      {(*rig).cutFromHub, leaseDuration - time.Second},
	CutFromLease:    {(*rig).cutFromLease, pastLease},
	CutFromWorker:   {(*rig).cutFromWorker, 2 * time.Second},
	SlowLinks:       {(*rig).slowLinks, 2 * time.Second},
	LateWrites:      {(*rig).lateWrites, time.Second},
	LateGrants:      {(*rig).lateGrants, 2 * time.Second},
	LateDeletions:   {(*rig).lateDeletions, time.Second},
	LostAnswers:     {(*rig).lostAnswers, time.Second},
	Throttling:      {(*rig).throttle, time.Second},
	HubRestart:      {inject: (*rig).restartHub},
	Compaction:      {inject: (*rig).compact},
	WorkerLost:      {(*rig).loseWorker, 4 * time.Second},
	Rotation:        {inject: (*rig).rotateCredentials},
	NodeLeaves:      {(*rig).removeNode, unawareFor + time.Second},
	ForeignPod:      {(*rig).addForeignPod, unawareFor + time.Second},
	CohortChange:    {(*rig).changeCohort, pastLease},
	QuotaLowered:    {(*rig).lowerQuota, pastLease},
}

func allKinds() []Kind { return slices.Sorted(maps.Keys(injectors)) }

// inflict starts each fault at its time, and returns when all are over.
func (r *rig) inflict(ctx context.Context, faults []fault) {
	var running sync.WaitGroup
	defer running.Wait()
	start := time.Now()
	for _, f := range faults {
		if !notify.Sleep(ctx.Done(), time.Until(start.Add(f.at))) {
			return
		}
		running.Go(func() {
			over := func() {}
			err := injectors[f.kind].inject(r, ctx, f, func(format string, args ...any) {
				over = r.report.begin(f.kind, fmt.Sprintf(format, args...))
			})
			over()
			if err != nil {
				r.report.fail(Harness, fmt.Errorf("injecting %s: %w", f.kind, err))
			}
		})
	}
}

func (f fault) wait(ctx context.Context) { notify.Sleep(ctx.Done(), f.lasts) }

func (f fault) either(variant, otherwise string) string {
	if f.variant {
		return variant
	}
	return otherwise
}
