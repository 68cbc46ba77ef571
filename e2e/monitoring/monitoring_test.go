package monitoring

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// TestABusyFleet has one replica do all the work, so that one scrape shows every metric. Then a
// second takes over half of it.
func TestABusyFleet(t *testing.T) {
	t.Parallel()
	p := startPrometheus(t)
	worker := controlplane.Options{
		Nodes: 1, NodeSize: corev1.ResourceList{gpu: resource.MustParse("16"), corev1.ResourceCPU: resource.MustParse("128")},
		// A reclaimed copy is deleted in the foreground.
		Controllers: []string{"garbage-collector-controller"},
	}
	f := &fixture{t: t, prometheus: p, Env: fleettest.Start(t, fleet.Options{Workers: 1, Worker: worker})}
	first := f.launch(0)
	f.authorizePrometheus()
	f.joinWorkers()
	f.addSpecs()
	f.Settle()

	f.addWaiters()
	f.addCohort()
	f.addTenants(2)
	few := f.Scrape(first)
	f.addTenants(28)
	t.Run("series do not grow with namespaces or Jobs", func(t *testing.T) { testCardinality(t, few, f.Scrape(first)) })
	t.Run("promtool accepts the metrics", func(t *testing.T) { testConventions(t, first) })
	t.Run("the reference has exactly what is served", func(t *testing.T) { testReference(t, first) })

	f.launch(1, "--metrics-secure=true")
	p.await(t, `shardfleet_handover_duration_seconds_count{pod="shardfleet-0", phase="releasing"} > bool 0`, 1)
	p.await(t, `shardfleet_handover_duration_seconds_count{pod="shardfleet-1", phase="warming"} > bool 0`, 1)
	p.await(t, `sum(shardfleet_owned_partitions)`, 1024)
	t.Run("every query of the fleet's dashboard has data", func(t *testing.T) { testQueries(t, p, readDashboard(t, "fleet")) })
	t.Run("every query of the shard's dashboard has data", func(t *testing.T) { testQueries(t, p, readDashboard(t, "shard")) })
	t.Run("every query of the cohorts' dashboard has data", func(t *testing.T) { testQueries(t, p, readDashboard(t, "cohorts")) })
	t.Run("the cohort's figures are right", func(t *testing.T) { testCohort(t, p) })
	t.Run("the fleet's figures are right", func(t *testing.T) { testFigures(t, p) })
	t.Run("only the lost worker raises alerts", func(t *testing.T) {
		awaitAlerts(t, p, "ShardfleetWorkerLost "+lostWorker, "ShardfleetWorkerTokenRenewalFailing "+lostWorker)
	})

	f.Hub.APIServer.Pause()
	t.Run("a hub outage counts as down", func(t *testing.T) {
		p.await(t, `ALERTS{alertname="ShardfleetDown"}`, 1)
		p.await(t, `count(shardfleet_lease_age_seconds > 6 and shardfleet_lease_valid == 0)`, 2)
	})
}
