package workers

import (
	"context"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
)

// nameOwnedBy returns a name for a RemoteCluster that falls in a replica's shard.
func nameOwnedBy(a fleet.Assignment, replica *fleet.Replica, prefix string) string {
	for i := 0; ; i++ {
		if name := fmt.Sprint(prefix, i); a.Owner(keyof.Cluster(name)) == replica.Name {
			return name
		}
	}
}

func TestRemoteClustersThatReachTheWrongCluster(t *testing.T) {
	t.Parallel()
	f := start(t, fleet.Options{ReplicaFlags: []string{"--worker-probe-interval=1s"}})
	replicas := f.LaunchN(2)
	shards := f.Settle()
	_, wanted := f.addWanted("wanted")

	f.run("of two on different replicas, the older serves the worker", func(f *fixture) {
		older, newer := nameOwnedBy(shards, replicas[0], "a-"), nameOwnedBy(shards, replicas[1], "b-")
		f.join(older, []byte("to come"))
		f.join(newer, f.kubeconfig(f.worker.Addr))
		f.await(newer, v1alpha1.ReasonConnected, "")

		link := proxy.NewTCP(f.t, f.worker.Addr)
		versions, err := f.Hub.Client.Watch(f.t.Context(), &v1alpha1.RemoteClusterList{})
		must(f.t, err)
		defer versions.Stop()
		f.join(older, f.kubeconfig(link.Addr))
		winner, loser := f.await(older, v1alpha1.ReasonConnected, ""), f.await(newer, v1alpha1.ReasonDuplicateCluster, older)
		for active := map[string]bool{}; !active[older]; {
			cluster, ok := (<-versions.ResultChan()).Object.(*v1alpha1.RemoteCluster)
			if !ok {
				f.t.Fatal("the watch ended")
			}
			if active[cluster.Name] = meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.RemoteClusterActive); active[older] && active[newer] {
				f.t.Error("both were Active at once")
			}
		}
		if id := clusterID(f.t, f.worker); string(winner.Status.ClusterID) != id || string(loser.Status.ClusterID) != id {
			f.t.Errorf("got the IDs %s and %s, want %s", winner.Status.ClusterID, loser.Status.ClusterID, id)
		}
		f.awaitGone(f.addOrphan("orphan"))

		// An outage does not pass the worker on, but leaving does.
		link.Refuse()
		link.Cut()
		f.await(older, v1alpha1.ReasonUnreachable, "")
		orphan := f.addOrphan("unserved")
		f.expectUnchanged(f.worker, orphan)
		f.leave(older)
		f.await(newer, v1alpha1.ReasonConnected, "")
		f.awaitGone(orphan)
		f.expectUnchanged(f.worker, wanted)
	})

	f.run("the hub is not its own worker", func(f *fixture) {
		// If this were a copy, it would be one of an earlier Job.
		job := f.addJob(f.Hub, "restored", f.copyLabels("earlier"))
		admin, err := clientcmd.Write(*f.Hub.Kubeconfig(f.Hub.Addr, f.Hub.Config.BearerToken))
		must(f.t, err)
		f.join("hub", admin)
		f.await("hub", v1alpha1.ReasonHubCluster, "")
		f.expectUnchanged(f.Hub, job)
	})
}

func TestAHandoverChangesOnlyTheShard(t *testing.T) {
	t.Parallel()
	f := start(t, fleet.Options{})
	replicas := f.LaunchN(2)
	shards := f.Settle()
	leaver, heir := replicas[0], replicas[1]
	healthy, dead := nameOwnedBy(shards, leaver, "healthy-"), nameOwnedBy(shards, leaver, "dead-")
	nowhere, err := f.Group.Port()
	must(t, err)
	f.join(healthy, f.kubeconfig(f.worker.Addr))
	f.join(dead, f.kubeconfig(nowhere.String()))
	before := []*v1alpha1.RemoteCluster{f.await(healthy, v1alpha1.ReasonConnected, ""), f.await(dead, v1alpha1.ReasonUnreachable, "")}
	heirRequests := func(resource string) map[string]int {
		evidence, err := audit.Collect(f.Fleet)
		must(t, err)
		counts := map[string]int{}
		for _, r := range evidence.Requests {
			// Every replica serves the webhooks, and so reads their certificates.
			if r.Replica == heir.Name && r.Worker == "" && r.Resource == resource && r.Name != "shardfleet-webhook-certificates" && (r.IsWrite() || resource == "secrets") {
				counts[r.Name]++
			}
		}
		return counts
	}
	if reads := heirRequests("secrets"); len(reads) > 0 {
		t.Errorf("%s read Secrets outside its shard: %v", heir.Name, reads)
	}

	f.Stop(leaver)
	f.awaitGone(f.addOrphan("orphan"))
	for _, old := range before {
		want := old.Status
		want.Shard = heir.Name
		var now *v1alpha1.RemoteCluster
		fleettest.Eventually(t, old.Name+" to name its new owner", func(context.Context) error {
			now = f.await(old.Name, meta.FindStatusCondition(want.Conditions, v1alpha1.RemoteClusterActive).Reason, "")
			if diff := cmp.Diff(want, now.Status); diff != "" {
				return fmt.Errorf("its status differs: %s", diff)
			}
			return nil
		})
		f.expectUnchanged(f.Hub, now)
	}
	if diff := cmp.Diff(map[string]int{healthy: 1, dead: 1}, heirRequests("remoteclusters")); diff != "" {
		t.Errorf("writes to status: %s", diff)
	}
	if reads := heirRequests("secrets"); len(reads) != 2 || reads[healthy] == 0 || reads[dead] == 0 {
		t.Errorf("got the reads %v, want only the two Secrets, by name", reads)
	}
}
