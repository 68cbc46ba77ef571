package bench

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/lease"
	"github.com/shardfleet/shardfleet/shard"
)

// BenchmarkFailover keeps three lanes busy, each with one Job after another, and strikes the coordinator
// or the leader. In the fleet, a lane's namespace, queue and worker all belong to one replica.
func BenchmarkFailover(b *testing.B) {
	var peer, hastyPeer float64
	b.Run("multikueue/kill", func(b *testing.B) { peer = kueueFailover(b, 0) })
	b.Run("multikueue/kill-with-our-lease", func(b *testing.B) { hastyPeer = kueueFailover(b, lease.DefaultDuration) })
	b.Run("shardfleet/kill", func(b *testing.B) {
		struck := fleetFailover(b, func(r *fleet.Replica) error { r.Kill(); return nil })
		b.ReportMetric(struck.resumed.Seconds(), "failover-s")
		compare(b, struck.resumed.Seconds(), peer, "of-peer")
		compare(b, struck.resumed.Seconds(), hastyPeer, "of-peer-with-our-lease")
	})
	b.Run("shardfleet/sigterm", func(b *testing.B) {
		struck := fleetFailover(b, func(r *fleet.Replica) error { return r.Terminate(b.Context()) })
		b.ReportMetric(struck.longest.Seconds(), "pause-s")
		compare(b, struck.longest.Seconds(), peer, "of-peer")
	})
}

func kueueFailover(b *testing.B, lease time.Duration) float64 {
	s := startKueue(b, siteOptions{namespaces: workers, slots: ample}, lease)
	s.warmUp(b)
	s.launchKueue(b, s.Hub, "standby-kueue", lease)
	awaitQuiet(b, s.Env, afterthought)

	// The peer is spared the load, since a Job that is under way as its leader dies may never start.
	s.controllers[0].Kill()
	struck := time.Now()
	each(b, workers, func(ctx context.Context, i int) error { return s.Hub.Client.Create(ctx, s.job("job", i)) })
	_, resumed, err := s.started.nth(b.Context(), len(s.namespaces))
	must(b, err)
	seconds := resumed.Sub(struck).Seconds()
	b.ReportMetric(seconds, "failover-s")
	return seconds
}

// fleetFailover returns the lane of the replica that it struck, and reports on the others.
func fleetFailover(b *testing.B, strike func(*fleet.Replica) error) lane {
	s := newFleetSite(b, start(b, fleet.Options{Workers: workers}), workers)
	assignment, replicas := s.Settle(), s.Running()
	workerOf := map[string]string{}
	for i, r := range replicas {
		owned := func(key func(string) shard.Key) string {
			for n := 0; ; n++ {
				if name := fmt.Sprint("lane-", n); assignment.Owner(key(name)) == r.Name {
					return name
				}
			}
		}
		namespace := owned(shard.NamespaceKey)
		s.join(b, owned(keyof.Cluster), s.Workers[i])
		s.addNamespace(b, namespace)
		s.addQueue(b, owned(keyof.Queue), ample, namespace)
		workerOf[namespace] = s.Workers[i].Name
	}
	enqueue := s.enqueue
	s.enqueue = func(job *batchv1.Job) {
		enqueue(job)
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, v1alpha1.ClusterSelectorAnnotation, workerLabel+"="+workerOf[job.Namespace])
	}
	s.awaitWebhook(b)
	s.warmUp(b)

	victim := slices.IndexFunc(replicas, func(r *fleet.Replica) bool { return r.Name == assignment.Coordinator })
	lanes := s.underLoad(b, func() error { return strike(replicas[victim]) })
	left, right := lanes[(victim+1)%workers], lanes[(victim+2)%workers]
	b.ReportMetric(max(left.longest, right.longest).Seconds(), "others-slowest-s")
	b.ReportMetric(max(left.usual, right.usual).Seconds(), "others-slowest-before-s")
	return lanes[victim]
}

// A lane is what the Jobs of one namespace went through.
type lane struct {
	// usual is the longest that one took before the fault, and longest the same from then on.
	usual, longest time.Duration
	// resumed is from the fault until that one started.
	resumed time.Duration
}

// underLoad runs the lanes from some seconds before a fault until each has started a Job some seconds after.
func (s *site) underLoad(b *testing.B, fault func() error) []lane {
	const lead, tail = 5 * time.Second, 12 * time.Second
	struck := time.Now().Add(lead)
	lanes := make([]lane, len(s.namespaces))
	running, ctx := errgroup.WithContext(b.Context())
	for i := range lanes {
		running.Go(func() error { return s.runLane(ctx, i, &lanes[i], struck, struck.Add(tail)) })
	}
	time.Sleep(time.Until(struck))
	must(b, fault())
	must(b, running.Wait())
	return lanes
}

func (s *site) runLane(ctx context.Context, i int, l *lane, struck, end time.Time) error {
	for ; time.Now().Before(end); i += len(s.namespaces) {
		took, err := s.run(ctx, s.job("job", i))
		switch since := time.Since(struck); {
		case err != nil:
			return err
		case since < 0:
			l.usual = max(l.usual, took)
		case took > l.longest:
			l.longest, l.resumed = took, since
		}
		notify.Sleep(ctx.Done(), 100*time.Millisecond)
	}
	return nil
}
