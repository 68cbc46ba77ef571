package upgrade

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/history"
	"github.com/shardfleet/shardfleet/shard"
)

var must = fleettest.Must

// A fixture is a fleet that began as the release.
type fixture struct {
	*fleettest.Env
	t *testing.T
	// seen has every change to pods, Jobs and ConfigMaps, on all clusters.
	seen *history.Recorder
}

func TestUpgrade(t *testing.T) {
	ctx := t.Context()
	release, err := binaries.AtCommit(ctx, os.Stderr, binaries.Released)
	must(t, err)
	program, err := binaries.Local(ctx, os.Stderr, "cmd/shardfleet")
	must(t, err)
	manifests, err := fleet.Manifests()
	must(t, err)
	crds := readCRDs(t, release.Manifests)

	t.Log("The release runs, with work in every state")
	f := start(t, release)
	written := f.record(func(r *history.Recorder) { r.Keep(f.Hub, kindsOf(crds)...) })
	replicas := f.LaunchN(3)
	must(t, f.JoinWorkers(ctx))
	f.createGrowingQuota()
	f.createTenants()
	f.createStandingWork()
	f.beginRollout()
	load := f.startLoad()
	// Deferred, as the verdicts say why a wait has failed.
	defer f.judge(load)
	load.awaitProgress()
	stored := f.readStored(kindsOf(crds))
	// The API server ends these watches when a CRD changes.
	versions, err := written.Finish(ctx)
	must(t, err)
	f.verdict("the types hold all that the release wrote", judgeTypes(f.Hub.Client.Scheme(), versions))

	t.Log("The hub gets the new manifests, and the workers keep the release's")
	must(t, f.Hub.ApplyDir(ctx, filepath.Join(manifests, "hub")))
	load.awaitProgress()
	f.addNewcomer()

	// The webhooks' owner goes first, so that old replicas have to serve what a new one registers.
	registrar := f.Settle().Owner(keyof.Webhooks())
	first := slices.IndexFunc(replicas, func(r *fleet.Replica) bool { return r.Name == registrar })
	replicas[0], replicas[first] = replicas[first], replicas[0]

	var upgraded []string
	var sharedLimits, sharedWebhooks bool
	for _, old := range replicas {
		t.Logf("%s is replaced", old.Name)
		f.Stop(old)
		f.Launch(fleet.ReplicaSpec{Name: old.Name, Binary: program})
		upgraded = append(upgraded, old.Name)
		owners := f.Settle()
		sharedLimits = sharedLimits || sharedByVersions(owners, upgraded)
		sharedWebhooks = sharedWebhooks || len(upgraded) < len(replicas) && slices.Contains(upgraded, owners.Owner(keyof.Webhooks()))
		load.awaitProgress()
		f.addNewcomer()
	}
	if !sharedLimits || !sharedWebhooks {
		t.Errorf("the run shows too little: the two versions shared limits: %t, and the webhooks: %t", sharedLimits, sharedWebhooks)
	}
	_ = load.stop()

	t.Log("All is as it was, and goes on")
	f.awaitStored(kindsOf(crds), stored)
	f.expectStandingWork()
	f.finishRollout()
	f.finishWork()

	t.Log("A rollback begins")
	f.rollBackOne(filepath.Join(release.Manifests, "hub"))
}

// judge stops everything, so that the watches and the audit logs are complete.
func (f *fixture) judge(load *load) {
	t := f.t
	f.verdict("no request fails", load.stop())
	for _, r := range f.Running() {
		r.Kill()
	}
	changes, err := f.seen.Finish(t.Context())
	must(t, err)
	f.verdict("no limit is passed", judgeLimits(tenants, changes))
	f.verdict("no Job starts again", judgeStarts(changes))
	f.verdict("the rollout only moves forward", judgeRollout(changes))
	evidence, err := audit.Collect(f.Fleet)
	must(t, err)
	_, err = evidence.OneOwner()
	f.verdict("each partition has one owner", err)
	f.verdict("the workers' accounts suffice", judgeAccounts(evidence.Requests))
}

func start(t *testing.T, release binaries.Build) *fixture {
	worker := controlplane.Options{Controllers: []string{"job-controller", "garbage-collector-controller"}, Nodes: 1, NodeLabels: poolLabels}
	hub := worker
	hub.Controllers = append([]string{"resourcequota-controller", "clusterrole-aggregation-controller"}, worker.Controllers...)
	f := &fixture{t: t, Env: fleettest.Start(t, fleet.Options{
		Hub: hub, Worker: worker, Workers: 2, Binary: release.Program, Manifests: release.Manifests,
		ReplicaFlags: []string{"--enable-jobset", "--shutdown-delay=2s"},
	})}
	for _, cluster := range f.Clusters() {
		must(t, cluster.StartOperators(t.Context(), controlplane.JobSet))
	}
	f.seen = f.record(func(r *history.Recorder) {
		for _, cluster := range f.Clusters() {
			r.Keep(cluster, &corev1.Pod{}, &batchv1.Job{}, &corev1.ConfigMap{})
		}
	})
	return f
}

func (f *fixture) record(choose func(*history.Recorder)) *history.Recorder {
	r := &history.Recorder{}
	choose(r)
	f.t.Cleanup(r.Stop)
	must(f.t, r.Start(f.t.Context()))
	return r
}

func (f *fixture) verdict(promise string, err error) {
	f.t.Helper()
	if err != nil {
		f.t.Errorf("expected that %s, but:\n%.4000v", promise, err)
	}
}

// sharedByVersions reports whether the busy tenant's quota, and its queue, each belong to another version
// than one of its namespaces does.
func sharedByVersions(a fleet.Assignment, upgraded []string) bool {
	isNew := func(key shard.Key) bool { return slices.Contains(upgraded, a.Owner(key)) }
	split := func(limit shard.Key) bool {
		return slices.ContainsFunc(busy.namespaces(), func(namespace string) bool { return isNew(shard.NamespaceKey(namespace)) != isNew(limit) })
	}
	return split(keyof.Quota(busy.name)) && split(keyof.Queue(busy.name))
}

func TestSchemasKeepEveryReleasedField(t *testing.T) {
	release, err := binaries.AtCommit(t.Context(), os.Stderr, binaries.Released)
	manifests, errManifests := fleet.Manifests()
	must(t, errors.Join(err, errManifests))
	must(t, judgeCRDs(readCRDs(t, release.Manifests), readCRDs(t, manifests)))
}
