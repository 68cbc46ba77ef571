package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

const (
	// soakPause is the time between one rebalance and the next.
	soakPause = 2 * time.Second
	// minSamples gives each fifth of a soak a median.
	minSamples = 15
)

// A gauge is a figure of the standing replicas, summed over them, that must not grow.
type gauge struct {
	name string
	// tolerance is by what fraction it may.
	tolerance float64
	samples   []float64
}

// Soak keeps four replicas under a light load while others join and leave, each under a new name. It
// returns a verdict on the promises and a table of the gauges, with an error if one of them grew.
func Soak(t *testing.T, duration time.Duration) (report *Report, table string, err error) {
	t.Helper()
	ctx := t.Context()
	report = newReport()
	r := newRig(t, "", report)
	stopLoad, err := r.startLoad(ctx, 1, time.Second)
	defer stopLoad()
	fleettest.Must(t, err)

	gauges := []*gauge{
		{name: "live heap, MiB", tolerance: 0.10},
		{name: "resident memory, MiB", tolerance: 0.15},
		{name: "goroutines", tolerance: 0.05},
		{name: "open files", tolerance: 0.10},
		{name: "connections to API servers", tolerance: 0.10},
		{name: "open requests", tolerance: 0.10},
	}
	rebalances := 0
	for end := time.Now().Add(duration); time.Now().Before(end); rebalances += 2 {
		newcomer, err := r.launchNewcomer(ctx)
		fleettest.Must(t, err)
		r.rest(t, newcomer)
		r.replicas.stop(ctx, newcomer)
		r.rest(t)

		sample, err := r.sample(ctx)
		fleettest.Must(t, err)
		for i, g := range gauges {
			g.samples = append(g.samples, sample[i])
		}
	}
	stopLoad()
	report.judged(Harness, rebalances, "rebalances")
	r.judge(ctx)
	table, err = judgeGauges(gauges)
	return report, table, err
}

// rest waits until the standing replicas and any others have their partitions, and a little longer.
func (r *rig) rest(t *testing.T, others ...*fleet.Replica) {
	t.Helper()
	for _, s := range r.seats {
		others = append(others, s.replica)
	}
	r.Settle(others...)
	notify.Sleep(t.Context().Done(), soakPause)
}

// sample returns a value for each gauge, in their order.
func (r *rig) sample(ctx context.Context) ([]float64, error) {
	const mebibyte = 1 << 20
	var metrics fleet.Metrics
	var heap float64
	for _, s := range r.seats {
		live, err := s.replica.LiveHeap(ctx)
		if err != nil {
			return nil, err
		}
		heap += live
		scraped, err := s.replica.Metrics(ctx)
		if err != nil {
			return nil, err
		}
		metrics = append(metrics, scraped...)
	}
	connections, requests := 0, 0
	for _, front := range r.fronts() {
		connections, requests = connections+front.Connections(), requests+front.Requests()
	}
	return []float64{
		heap / mebibyte,
		metrics.Named("process_resident_memory_bytes").Sum() / mebibyte,
		metrics.Named("go_goroutines").Sum(),
		metrics.Named("process_open_fds").Sum(),
		float64(connections),
		float64(requests),
	}, nil
}

// judgeGauges compares the median of each gauge's last fifth with that of its second. The first is
// left for caches and pools to fill.
func judgeGauges(gauges []*gauge) (table string, err error) {
	var text strings.Builder
	var errs []error
	fmt.Fprintf(&text, "%-28s the median of each fifth of the run\n", "")
	for _, g := range gauges {
		n := len(g.samples)
		if n < minSamples {
			return "", fmt.Errorf("%d samples are too few to judge: soak for longer", n)
		}
		var medians [5]float64
		for i := range medians {
			fifth := slices.Sorted(slices.Values(g.samples[i*n/5 : (i+1)*n/5]))
			medians[i] = fifth[len(fifth)/2]
		}
		fmt.Fprintf(&text, "%-28s %8.1f\n", g.name, medians)
		switch early, late := medians[1], medians[4]; {
		case early == 0:
			errs = append(errs, fmt.Errorf("%s: nothing was measured", g.name))
		case late > early*(1+g.tolerance):
			errs = append(errs, fmt.Errorf("%s: grew from %.1f to %.1f, which is more than %.0f%%", g.name, early, late, 100*g.tolerance))
		}
	}
	return text.String(), errors.Join(errs...)
}
