package dependencies

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
)

// plainTenant's Job names nothing.
const plainTenant = "plain"

// TestDependencies shares one hub, two workers and one replica.
func TestDependencies(t *testing.T) {
	env := fleettest.Start(t, fleet.Options{
		Hub:     controlplane.Options{Controllers: []string{"garbage-collector-controller"}},
		Worker:  controlplane.Options{Controllers: []string{"job-controller", "garbage-collector-controller"}, Nodes: 1},
		Workers: 2, ReplicaFlags: []string{"--start-backoff=300ms", "--collect-interval=1s"},
	})
	first, second := env.Workers[0], env.Workers[1]
	f := &fixture{Env: env, t: t, worker: first, front: proxy.NewFront(t, first.Addr, first.Cert, first.Key)}
	f.LaunchN(1)
	for worker, addr := range map[*controlplane.Cluster]string{first: f.front.Addr, second: second.Addr} {
		must(t, f.Join(t.Context(), worker.Name, f.Kubeconfig(worker, addr)))
		f.Patch(f.Hub, &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: worker.Name}}, `{"metadata":{"labels":{"name":%q}}}`, worker.Name)
	}

	f.run("together", func(f *fixture) {
		for name, test := range map[string]func(*fixture){
			"all that a Job names follows it, and no more":     testFollowing,
			"Jobs share an object, which each start updates":   testSharing,
			"what this hub did not make wins":                  testWorkersOwn,
			"another hub's Job keeps an object":                testAnotherHubsJob,
			"a Job that starts defeats a deletion":             testStartDuringCollection,
			"a Job names all that it lacks, and is steered":    testLacking,
			"nobody is evicted for a Job that lacks something": testNoEviction,
			"a Secret needs its label and the chart's consent": testSecrets,
			"the default account's pull secrets count":         testDefaultAccount,
			"a Job runs without a PriorityClass":               testPriorityClass,
			"nothing is made in a system namespace":            testSystemNamespace,
			"a namespace's Pod Security only rises":            testPodSecurity,
			"a Job that names nothing":                         testPlainJob,
		} {
			f.run(name, func(f *fixture) {
				f.t.Parallel()
				test(f)
			})
		}
	})
	f.run("an account of the last release", testOldAccount)
	f.run("another replica collects", testHandover)
	f.run("a worker that leaves keeps no Secret", testLeaving)
	f.judge()
}

func testPlainJob(f *fixture) {
	f.name = plainTenant
	f.tenant()
	f.apply(f.worker, `{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, f.name)
	f.apply(f.Hub, `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}`)
	f.start("plain", "")
}

// judge holds the audit logs against the promises, and against what may be asked about Secrets and for a plain Job.
func (f *fixture) judge() {
	for _, r := range f.Running() {
		r.Kill()
	}
	evidence, err := audit.Collect(f.Fleet)
	must(f.t, err)
	_, err = evidence.OneOwnerDespite(nil)
	must(f.t, err)
	_, err = evidence.OnlyItsShard()
	must(f.t, err)

	for _, r := range evidence.Requests {
		switch {
		case r.Resource == "secrets" && r.Verb == "watch" && (r.Worker != "" || r.Namespace != fleet.Namespace):
			f.t.Errorf("Secrets were watched: %s", r)
		case r.Worker == "" && r.Resource == "serviceaccounts" && r.Name == "default": // For its pull secrets.
		case r.Namespace == plainTenant && (slices.Contains([]string{"configmaps", "secrets", "services", "serviceaccounts"}, r.Resource) ||
			r.Resource == "namespaces" && r.Worker != ""):
			f.t.Errorf("a Job that names nothing cost %s", r)
		}
	}
	var events corev1.EventList
	must(f.t, f.Hub.Client.List(f.t.Context(), &events))
	said := events.String()
	for _, r := range f.Replicas() {
		said += r.Log()
	}
	if strings.Contains(said, password) || strings.Contains(said, base64.RawStdEncoding.EncodeToString([]byte(password))) {
		f.t.Error("a Secret's data is in a log or an Event")
	}
}
