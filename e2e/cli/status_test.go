package cli

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
)

func testStatus(f *fixture) {
	through := func(addr string) string { return f.save(f.Hub.Kubeconfig(addr, f.Hub.Config.BearerToken)) }
	fast, slow := through(proxy.Skewed(f.t, f.Hub, time.Hour)), through(proxy.Skewed(f.t, f.Hub, -time.Hour))

	f.step("a healthy fleet, whatever the user's clock says", func(f *fixture) {
		f.await(f.admin, "status", 0, `Health: +Healthy`, `Coordinator: +shardfleet-0`, `shardfleet-0 +Active +\ds ago +1024 +100% +\d +1 +1 `, `Workers: +1 of 1 active`)
		var report inspect.Report
		must(f.t, json.Unmarshal([]byte(f.await(fast, "status -o json", 0)), &report))
		if report.Health != inspect.Healthy || report.Partitions.Owned != 1024 || !report.Quotas[0].Enforced {
			f.t.Errorf("got %+v", report)
		}
	})

	f.step("could not ask", func(f *fixture) {
		f.expect(f.tenant, "status", 1, `Health: +Unknown`, `RemoteClusters +forbidden`)
		f.expect(f.admin, "status --context worker-1", 1, `does not have Shardfleet installed`)
		f.expect(f.admin, "status --context worker-1 -n shardfleet-system", 1, `it is no hub`)
		f.expect(f.admin, "status -o wide", 1, `use json or yaml`)
		silent := proxy.NewTCP(f.t, f.Hub.Addr)
		silent.BlackHole()
		f.expect(through(silent.Addr), "status --request-timeout 200ms", 1, `^Error: looking for the fleet`)
	})

	f.step("unhealthy objects", func(f *fixture) {
		stopped := clusterQueue("stopped")
		stopped.Spec.StopPolicy = v1alpha1.StopHold
		f.Create(f.Hub, stopped, &v1alpha1.RemoteCluster{ObjectMeta: named("", "bare")}, &v1alpha1.CustomConfig{
			ObjectMeta: named("", "logs"),
			Spec:       v1alpha1.CustomConfigSpec{TargetType: v1alpha1.TargetType{Group: "example.com", Version: "v1", Resource: "logconfigs"}},
		})
		must(f.t, f.Hub.Client.Patch(f.t.Context(), namespace(team), controlplane.MergePatch(`{"metadata": {"labels": {"shardfleet.dev/bypass": "true"}}}`)))
		fleettest.Eventually(f.t, "a condition to be added", func(ctx context.Context) error {
			var worker v1alpha1.RemoteCluster
			if err := f.Hub.Client.Get(ctx, client.ObjectKey{Name: "worker-1"}, &worker); err != nil {
				return err
			}
			meta.SetStatusCondition(&worker.Status.Conditions, metav1.Condition{Type: "Vetted", Status: "False", Reason: "Odd", Message: "a\x1b[31mb\nc"})
			return f.Hub.Client.Status().Update(ctx, &worker)
		})
		out := f.await(f.admin, "status", 2, `Health: +Unhealthy`, `cluster/bare +BadKubeConfig`, `cluster/worker-1 +Odd +not Vetted: a\[31mb c\n`,
			`quota/team +Bypassed`, `queue/stopped +Stopped`, `config/logs +TargetTypeNotAllowed`)
		if out += f.expect(f.admin, "explain cluster/worker-1", 0, `Not Vetted: +Odd: a\[31mb c\n`); strings.Contains(out, "Error") {
			f.t.Errorf("an unhealthy fleet is no error of the command:\n%s", out)
		}
	})

	f.step("a dead fleet, whose ShardMap still looks fine", func(f *fixture) {
		f.Running()[0].Kill()
		f.await(slow, "status", 2, `fleet +NoReplica`, `replica/shardfleet-0 +Dead`, `0 owned, 0 moving, 1024 unowned`)
		f.expect(f.admin, "explain job/train -n team", 0, `No live replica serves namespace/team`, `shardfleet-0 +Dead`)
	})
}
