package config

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
)

func takeover(f *fixture) {
	// The canary is not the one that a replica with no memory of it would choose, and the paused
	// target's spec is not what is in force.
	f.label(0, "{region: us}")
	f.label(1, "{region: eu}")
	f.eventually("the swap", f.levels("info", "error"))
	eu := f.log("eu", inEurope+"config: {level: trace}, rollout: {canary: 1}")
	f.eventually("the canary", f.levels("info", "trace"))
	f.label(0, "{region: eu}")
	everywhere := f.log("default", "config: {level: fatal}, rollout: {paused: true}")
	f.eventually("the stable revision", f.levels("error", "trace"), f.counts(eu, 1, 2), f.says(everywhere, "RolledOut", "Paused", ""))
	held := f.workersUnchanged()

	release := make(chan struct{})
	lists := f.hubFront.on(http.MethodGet, "/logconfigs", func(r *http.Request, _ int64) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	// One replica restarts after a crash, and then takes everything from the other.
	owner := f.Settle().Owner(keyof.Config("logging"))
	running := f.Running()
	first := slices.IndexFunc(running, func(r *fleet.Replica) bool { return r.Name == owner })
	running[1-first].Kill()
	f.Launch(running[1-first].ReplicaSpec)
	f.Settle()
	f.Stop(running[first])
	heir := f.Settle().Owner(keyof.Config("logging"))

	f.eventually("the slow list", atLeast(1, "lists", lists))
	f.consistently("no change while the list is slow", held, f.levels("error", "trace"))
	close(release)
	f.eventually("the new owner", func(ctx context.Context) error {
		var status v1alpha1.CustomConfigStatus
		if _, err := f.status(ctx, f.registration, &status); err != nil || status.Shard == heir {
			return err
		}
		return fmt.Errorf("the shard is %s", status.Shard)
	})
	f.consistently("an idle fleet to write nothing", held, f.unchanged(f.Hub.Client, eu), f.unchanged(f.Hub.Client, f.registration),
		f.unchanged(f.Hub.Client, &v1alpha1.ConfigPlan{ObjectMeta: metav1.ObjectMeta{Name: logType}}))

	f.delete(eu)
	f.eventually("what was in force before the pause", f.levels("info", "info"))
	f.log("default", "config: {level: fatal}")
	f.eventually("the end of the pause", f.levels("fatal", "fatal"))
}

func deletion(f *fixture) {
	const sameType = "targetType: {group: example.com, version: v1, resource: logconfigs}"
	held := f.workersUnchanged()
	duplicate := f.own("CustomConfig", "duplicate", sameType)
	f.eventually("the overlap", f.says(duplicate, "Valid", "TargetTypeOverlap", `"logging"`), f.says(f.registration, "Valid", "Normal", ""))
	f.delete(duplicate, f.registration)
	f.eventually("the finalizer", f.gone(duplicate), f.says(f.registration, "Valid", "Terminating", `"default"`))

	// Someone else writes first, each time that the fleet first tries to add or remove the finalizer.
	conflict := func() func() int64 {
		return f.hubFront.on(http.MethodPatch, "/customconfigs/successor", func(r *http.Request, nth int64) {
			if nth > 1 {
				return
			}
			patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"touched": %q}}}`, rand.Text())
			successor := &v1alpha1.CustomConfig{ObjectMeta: metav1.ObjectMeta{Name: "successor"}}
			if err := f.Hub.Client.Patch(r.Context(), successor, client.RawPatch(types.MergePatchType, patch)); err != nil {
				f.t.Error(err)
			}
		})
	}
	attempts := conflict()
	successor := f.own("CustomConfig", "successor", sameType)
	f.eventually("the succession", f.gone(f.registration), f.says(successor, "Valid", "Normal", ""), atLeast(2, "attempts", attempts))
	f.delete(successor)
	f.eventually("the finalizer", f.says(successor, "Valid", "Terminating", `"default"`))
	must(f.t, held(f.t.Context()))

	attempts = conflict()
	f.delete(f.object("example.com/v1", "LogConfig", "default", ""))
	f.eventually("everything to go", f.gone(successor), atLeast(2, "attempts", attempts), f.levels("", ""),
		f.gone(&v1alpha1.ConfigPlan{ObjectMeta: metav1.ObjectMeta{Name: logType}}))
}

func flagsAndClock(f *fixture) {
	restart := func(hubAddr string, flags ...string) {
		replica := f.Running()[0]
		replica.Kill()
		spec := replica.ReplicaSpec
		spec.HubAddr, spec.Flags = hubAddr, flags
		f.Launch(spec)
	}
	restart(f.Hub.Addr, "--config-dry-run")
	f.apply(f.registration)
	incident := f.log("incident", "override: {clusters: [worker-2], duration: 30m}, config: {level: debug}")
	f.eventually("the dry run", f.says(incident, "RolledOut", "DryRun", "would change: 1"))
	f.consistently("no delivery", f.levels("", ""))

	// By this replica's clock, the override ended long ago.
	restart(proxy.Skewed(f.t, f.Hub, time.Hour))
	f.eventually("the override", f.levels("", "debug"), f.says(incident, "RolledOut", "Complete", ""))

	held := f.unchanged(f.Workers[1].Client, configMap(logType))
	restart(f.Hub.Addr, "--config-namespace=elsewhere")
	f.eventually("the missing permission", f.fails("worker-2", logType, `cannot list and watch ConfigMaps in "elsewhere"`), held)
}
