package install

import (
	"context"
	"testing"

	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// TestInstall follows one release through its life. Each step builds on those before it.
func TestInstall(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	step := func(name string, run func(*testing.T)) {
		if !t.Run(name, run) {
			t.FailNow()
		}
	}
	older, newer := s.pack(t, "1.0.0"), s.pack(t, "1.0.1")

	var replicas replicaSet
	step("the chart installs under the restricted profile", func(t *testing.T) {
		s.hub.addNamespace(t, releaseNamespace, "release")
		s.refusesUnrestrictedPods(t)
		replicas = s.release(t, 2, append([]string{"install", name, older, "--set=shards=2"}, s.values()...)...)
	})
	step("metrics are served only to readers", s.metricsNeedARole)

	step("a worker joins", s.join)
	step("a researcher needs only the hub", s.researcherNeedsOnlyTheHub)

	var job *runningJob
	step("a Job keeps running", func(t *testing.T) { job = s.startEndlessJob(t) })

	step("a quota is enforced", s.addQuota)
	tenant := s.watchTenant(t)
	step("the quota holds", func(t *testing.T) { s.quotaHolds(t, tenant) })

	// Upgrades come before the last scaling, as a lone replica cannot be replaced without a gap.
	for _, change := range []struct {
		name     string
		shards   int
		replaces bool
		helm     []string
	}{
		{"a rolling upgrade", 2, true, []string{"upgrade", name, newer, "--reuse-values", "--set=podAnnotations.release=newer"}},
		{"a rollback", 2, true, []string{"rollback", name}},
		{"going to 4 shards", 4, false, []string{"upgrade", name, older, "--reuse-values", "--set=shards=4"}},
		{"going to 1 shard", 1, false, []string{"upgrade", name, older, "--reuse-values", "--set=shards=1"}},
	} {
		step(change.name+" fails no pod create", func(t *testing.T) {
			before := replicas
			s.underLoad(t, tenant, func() { replicas = s.release(t, change.shards, change.helm...) })
			for pod, uid := range replicas {
				if old, existed := before[pod]; existed && (uid != old) != change.replaces {
					t.Errorf("%s went from UID %s to %s, and whether it should be replaced is %t", pod, old, uid, change.replaces)
				}
			}
			fleettest.Must(t, job.undisturbed(t.Context()))
			fleettest.Eventually(t, "logs to be served", func(ctx context.Context) error {
				return s.shardfleet(ctx, "logs", "job/training", "--through-hub", "--namespace="+researchNamespace)
			})
		})
	}

	step("uninstalling is clean", func(t *testing.T) { s.uninstall(t, tenant, job) })
}
