// Package forecast says where a pool's waiting Jobs stand, and when they should start. It runs package scheduler
// forward, and plays the owners of the workers and of the namespaces itself.
//
// It supposes that no more Jobs come, that each runs for its maximum run time, and that what is not the pool's stays as it is.
package forecast

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// These count the rounds since a Job last started or ended.
const (
	// maxAnswers is how many may pass at one instant, as the owners answer each other.
	maxAnswers = 8
	// maxIdle is how many may pass before the scheduler's own timers are ignored.
	maxIdle = 32
)

// Of returns a forecast for each of a pool's queues. It looks no further ahead once ctx has ended. It changes nothing
// but the snapshot's Backlog, which need not be in sync.
func Of(ctx context.Context, s scheduler.Snapshot, workloads []*v1alpha1.QueuedWorkload) map[string]v1alpha1.Forecast {
	s.Promised = nil // Their Jobs are simply admitted again.
	s.Backlog.Sync(workloads)
	lines, awaited := scheduler.Lines(s), map[types.UID]bool{}
	for _, line := range lines {
		for _, w := range line {
			awaited[w.UID] = true
		}
	}
	starts, gap := map[types.UID]v1alpha1.ForecastStart{}, v1alpha1.ForecastGap("")
	if len(awaited) > 0 {
		pool := newWorld(s, workloads)
		pool.started = func(w *v1alpha1.QueuedWorkload) {
			if awaited[w.UID] && len(starts) < v1alpha1.MaxForecastStarts {
				delete(awaited, w.UID)
				starts[w.UID] = v1alpha1.ForecastStart{Time: metav1.NewTime(pool.Now.Truncate(time.Second)), Untimed: pool.untimed && pool.Now.After(s.Now)}
			}
		}
		gap = pool.run(func() bool { return len(awaited) > 0 && len(starts) < v1alpha1.MaxForecastStarts && ctx.Err() == nil })
	}

	forecasts := make(map[string]v1alpha1.Forecast, len(s.Queues))
	for _, q := range s.Queues {
		line := lines[q.Name]
		f := v1alpha1.Forecast{Waiting: int32(len(line))}
		for i, w := range line[:min(len(line), v1alpha1.MaxForecastLine)] {
			f.Line = append(f.Line, workload.Ticket(w))
			if start, known := starts[w.UID]; known {
				start.Position = int32(i + 1)
				f.Starts = append(f.Starts, start)
			} else {
				f.Unknown = gap
			}
		}
		forecasts[q.Name] = f
	}
	return forecasts
}

// run goes from one event to the next while more is wanted, and returns why the Jobs that still wait do.
func (p *world) run(wanted func() bool) v1alpha1.ForecastGap {
	for idle := 0; wanted(); idle++ {
		p.progressed = false
		next := p.endDue()
		p.answer()
		d := p.decide()
		if p.progressed {
			idle = 0
		}
		if p.changed && idle < maxAnswers {
			continue
		}
		// A timer that keeps leading nowhere, such as a poll, is followed ever more loosely.
		if due := p.Now.Add(max(d.Recheck, time.Millisecond<<idle)); d.Recheck > 0 && idle < maxIdle && (next.IsZero() || due.Before(next)) {
			next = due
		}
		switch {
		case !next.IsZero():
			p.Now = next
		case p.untimed:
			return v1alpha1.ForecastNoRunTime
		default:
			return v1alpha1.ForecastNoRoom
		}
	}
	return v1alpha1.ForecastTooFar
}
