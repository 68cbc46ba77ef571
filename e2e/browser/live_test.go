package browser

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/process"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
)

const markup = `<img src="injected" onerror="document.title='injected'"><script>document.title='injected'</script> &amp; </li>`

func TestDashboard(t *testing.T) {
	b := startBrowser(t)
	b.step("a large fleet", testLargeFleet)
	b.step("a real fleet", testRealFleet)
}

// testRealFleet loads the administrator's page once, so every change that it sees is live.
func testRealFleet(t *testing.T, b *browser) {
	env := fleettest.Start(t, fleet.Options{
		Hub:          controlplane.Options{Controllers: []string{"clusterrole-aggregation-controller"}},
		Worker:       controlplane.Options{Controllers: []string{"job-controller"}, Nodes: 1},
		Workers:      1,
		ReplicaFlags: []string{"--lease-renew-interval=500ms", "--lease-write-deadline=2500ms", "--lease-duration=3s"},
	})
	must(t, env.JoinWorkers(t.Context()))
	replicas := env.LaunchN(2)
	link := proxy.NewTCP(t, env.Hub.Addr)
	server, url := startDashboard(t, env, "admin", link.Addr, env.Hub.Config.BearerToken)
	b.emulate(1280, 900, "light")
	b.step("a tenant", func(t *testing.T, b *browser) { testTenant(t, b, env.For(t)) })
	b.open(url + "#/shards")

	b.step("it shows the fleet", func(_ *testing.T, b *browser) {
		b.awaitText("#health", `^Healthy$`)
		b.awaitText("#where", `^hub / shardfleet-system$`)
		b.awaitText("#bands span", `^shardfleet-0\nshardfleet-1$`)
		b.awaitCount("#partitions :is(.hue-0, .hue-1)", 1024)
	})

	b.step("markup in a status stays text", func(t *testing.T, b *browser) {
		b.visit("#/workers")
		worker := &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: "odd"}}
		must(t, env.Hub.Client.Create(t.Context(), worker))
		b.awaitText("#workers", `odd\s+BadKubeConfig`)
		fleettest.Eventually(t, "a condition to be added", func(ctx context.Context) error {
			if err := env.Hub.Client.Get(ctx, client.ObjectKeyFromObject(worker), worker); err != nil {
				return err
			}
			meta.SetStatusCondition(&worker.Status.Conditions, metav1.Condition{Type: "Vetted", Status: "False", Reason: "Odd", Message: markup})
			return env.Hub.Client.Status().Update(ctx, worker)
		})
		b.awaitText("#findings", regexp.QuoteMeta(markup))
		b.awaitCount("main img, main script", 0)
		b.await("document.title", `^2 problems · Shardfleet$`)
		b.screenshot("problems")
		must(t, env.Hub.Client.Delete(t.Context(), worker))
		b.awaitText("#workers tbody tr", `^worker-1\s+Active\s+1 node\s+1 Job\s`)
	})

	b.step("a replica dies, and the other takes its partitions", func(_ *testing.T, b *browser) {
		b.visit("#/shards")
		replicas[0].Kill()
		b.awaitCount("#partitions .hue-1", 1024)
		b.awaitText("#shards tbody tr", `^shardfleet-1\s*coordinator\s+Active\s+1,024\s[^a-z]*$`)
		b.awaitText("#findings", `ReplicaLost\s+replica/shardfleet-0`)
		b.awaitText("#health", `^1 warning$`)
		b.screenshot("replica-lost")
	})

	b.step("the hub goes and comes back", func(_ *testing.T, b *browser) {
		replicas[1].Kill()
		link.Refuse()
		link.Cut()
		b.awaitText("#outage", `^The hub cannot be read.* as of `)
		b.awaitText("#health", `^Disconnected$`)
		b.screenshot("hub-gone")
		link.Restore()
		b.awaitText("#outage", `^$`)
	})

	b.step("the last replica is dead", func(_ *testing.T, b *browser) {
		b.awaitText("#findings", `NoReplica`)
		b.awaitCount("#partitions .unowned", 1024)
		b.visit("#/workers")
		b.awaitText("#workers tbody tr", `^worker-1\s+No owner`)
		b.awaitCount("#view .good", 0)
		b.visit("#/")
		b.awaitText("#jobs tbody tr", `No owner, was Waiting`)
		b.awaitCount("#view .good", 0)
		b.screenshot("dead")
		b.expectNoErrors()
	})

	b.step("the server stops", func(t *testing.T, b *browser) {
		ctx, cancel := context.WithTimeout(t.Context(), fleettest.Patience)
		defer cancel()
		if err := server.Terminate(ctx); err != nil {
			t.Errorf("%v:\n%s", err, server.Log())
		}
		b.awaitText("#outage", `^The dashboard's server does not answer`)
	})
}

func startDashboard(t *testing.T, env *fleettest.Env, user, hubAddr, token string, flags ...string) (server *process.Process, url string) {
	program, err := binaries.Local(t.Context(), os.Stderr, "cmd/shardfleet")
	kubeconfig := env.Group.StatePath(user + ".kubeconfig")
	must(t, errors.Join(err, clientcmd.WriteToFile(*env.Hub.Kubeconfig(hubAddr, token), kubeconfig)))
	cmd := exec.Command(program, append([]string{"dashboard", "--address=127.0.0.1:0"}, flags...)...)
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "GORACE=atexit_sleep_ms=0"}
	server, err = env.Group.Run(cmd, "dashboard-"+user)
	must(t, err)
	fleettest.Eventually(t, "the dashboard's URL", func(context.Context) error {
		if url = regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(server.Log()); url == "" {
			return errors.New("it has printed: " + server.Log())
		}
		return nil
	})
	return server, url
}
