package bench

import (
	"context"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

const jobLength = 20 * time.Second

// BenchmarkUtilisation asks for one Job a second on average.
func BenchmarkUtilisation(b *testing.B) {
	opts := siteOptions{namespaces: 3, slots: 20, runJobs: true}
	b.Run("multikueue", func(b *testing.B) { startKueue(b, opts, 0).utilisation(b, opts.slots) })
	b.Run("shardfleet", func(b *testing.B) { startShardfleet(b, opts).utilisation(b, opts.slots) })
}

// utilisation counts a Job from when its worker has it unsuspended until it is complete there. The
// period begins at the first completion, and so leaves out the filling of the queue.
func (s *site) utilisation(b *testing.B, slots int) {
	completed := watchFor(b, &batchv1.Job{}, isComplete, s.Workers...)
	each(b, 10*slots, func(ctx context.Context, i int) error {
		job := s.job("job", i)
		job.Spec.Template.Annotations = map[string]string{"e2e.shardfleet.dev/run-for": jobLength.String()}
		return s.Hub.Client.Create(ctx, job)
	})
	_, from, err := completed.nth(b.Context(), 0)
	must(b, err)
	period := time.Duration(sized(3)) * jobLength
	time.Sleep(time.Until(from.Add(period)))

	b.ReportMetric(meanRunning(s.started, completed, from, period)/float64(slots), "of-quota")
}

func isComplete(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobComplete && c.Status == corev1.ConditionTrue
	})
}

// meanRunning returns how many Jobs had started and not completed, over a period.
func meanRunning(started, completed *arrivals, from time.Time, period time.Duration) float64 {
	// A Job adds all the time from its start on, and takes away all from its end on.
	onwards := func(a *arrivals) (total time.Duration) {
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, at := range a.at {
			total += period - min(max(at.Sub(from), 0), period)
		}
		return total
	}
	return (onwards(started) - onwards(completed)).Seconds() / period.Seconds()
}
