package dispatch

import (
	"testing"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
)

// TestDispatch shares one hub, two workers and one replica among all that needs no burst.
func TestDispatch(t *testing.T) {
	f := start(t, 2, "--start-backoff=100ms", "--worker-probe-interval=1s", "--collect-interval=0")
	for _, cluster := range []*controlplane.Cluster{f.Hub, f.Workers[0]} {
		must(t, cluster.StartOperators(t.Context(), controlplane.JobSet, controlplane.Training))
	}
	f.LaunchN(1)
	link := proxy.NewTCP(t, f.Workers[0].Addr)
	f.join(f.Workers[0], link.Addr)
	f.join(f.Workers[1], f.Workers[1].Addr)

	f.run("healthy", func(f *fixture) {
		for name, test := range map[string]func(*fixture){
			"a Job runs once and keeps its logs":          testSuccess,
			"an Indexed Job reports its indexes":          testIndexed,
			"a failed Job is kept for its retention":      testFailure,
			"a deadline is reported":                      testDeadline,
			"a TTL on the hub ends retention":             testTTL,
			"a second attempt keeps status valid":         testSecondAttempt,
			"suspend, resume, edit and delete":            testUserChanges,
			"a Job is made again under its name":          testSameName,
			"a namesake is not touched":                   testNamesake,
			"a denied start is a rejection":               testDeniedStart,
			"a Job that is not ready goes elsewhere":      testStartTimeout,
			"a worker's warning is repeated":              testWarnings,
			"a copy that vanishes does not run again":     testVanishedCopy,
			"a JobSet runs where its CRD is":              testJobSet,
			"an edit reaches the copy":                    testEditsReachTheCopy,
			"finished indexes free their room":            testFinishedIndexes,
			"a second attempt keeps the first's progress": testProgressIsKept,
			"a new default is no edit":                    testNewDefault,
			"a change on the worker is undone":            testCopyChangedOnWorker,
			"a worker's quota costs no attempt":           testWorkersQuota,
			"a failed job's other ranks are stopped":      testFailedRanks,
		} {
			f.run(name, func(f *fixture) {
				f.t.Parallel()
				test(f)
			})
		}
	})
	f.run("a CRD comes and goes", testCRDComesAndGoes)
	f.run("credentials rotate", func(f *fixture) { testRotation(f, link) })
	f.run("a worker hangs", func(f *fixture) { testHungWorker(f, link) })
	f.run("a worker is lost", func(f *fixture) { testLostWorker(f, link) })
	f.run("a worker leaves", func(f *fixture) { testDeletionPolicies(f, link) })
	f.run("a kind is disabled", testDisabledKind)
	f.run("options", testOptions)
	f.judge()
}
