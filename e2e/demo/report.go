package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
	"github.com/shardfleet/shardfleet/shard"
)

// printOwners prints a row for each replica, with the keys that it owns.
func printOwners(ctx context.Context, f *fleet.Fleet, a fleet.Assignment) error {
	var (
		clusters v1alpha1.RemoteClusterList
		quotas   v1alpha1.ClusterQuotaList
		shares   v1alpha1.QuotaShareList
	)
	hub := f.Hub.Client
	if err := errors.Join(hub.List(ctx, &clusters), hub.List(ctx, &quotas), hub.List(ctx, &shares)); err != nil {
		return err
	}
	keys := sets.New[shard.Key]()
	for _, c := range clusters.Items {
		keys.Insert(keyof.Cluster(c.Name))
	}
	for _, q := range quotas.Items {
		keys.Insert(keyof.Quota(q.Name))
	}
	for _, s := range shares.Items {
		keys.Insert(shard.NamespaceKey(s.Namespace))
	}
	cell := func(replica string, key func(string) shard.Key) string {
		names := sets.New[string]()
		for k := range keys {
			if k == key(k.Name) && a.Owner(k) == replica {
				names.Insert(k.Name)
			}
		}
		return cmp.Or(strings.Join(sets.List(names), ","), "-")
	}

	fmt.Printf("\nWho owns what, in epoch %d, with %s as coordinator:\n\n", a.Epoch, a.Coordinator)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "  REPLICA\tPARTITIONS\tWORKERS\tQUOTAS\tNAMESPACES")
	for _, s := range a.Shards {
		owned := a.Owned[s.Name]
		fmt.Fprintf(table, "  %s\t%d\t%s\t%s\t%s\n", s.Name, owned.Len(),
			cell(s.Name, keyof.Cluster), cell(s.Name, keyof.Quota), cell(s.Name, shard.NamespaceKey))
	}
	return table.Flush()
}

func printTour(f *fleet.Fleet, dir, dashboard string) {
	file := func(name string) string { return shellQuote(filepath.Join(dir, name)) }
	fmt.Printf(`
In another terminal:

  export KUBECONFIG=%s PATH=%s:"$PATH"

  # See how the fleet is doing. "kubectl shardfleet" works too.
  shardfleet status
  shardfleet explain namespace/team-a-dev

  # See the workers, the quotas, and each namespace's share.
  kubectl get remoteclusters,clusterquotas
  kubectl get quotashares --all-namespaces

  # Add pods, and the total follows.
  kubectl --namespace team-a-dev scale deployment web --replicas 5
  kubectl get clusterquotas team-a --output yaml

  # Ask for more than the team's 20 pods, and the rest wait their turn.
  kubectl --namespace team-a-dev scale deployment web --replicas 18
  kubectl --namespace team-a-dev get pods

  # See one replica's metrics.
  curl --silent "$(cat %s)" | grep ^shardfleet_
`, file("hub.kubeconfig"), shellQuote(dir), file(fleet.ReplicaName(0)+".url"))
	printJobTour(f, dir)
	printGPUTour(f)
	printNodeTour(f)
	printConfigTour(f, file)
	if len(f.Replicas()) > 1 {
		fmt.Printf(`
  # Kill a replica, and watch the others take over, here and on the dashboard. Without -9 it hands over at once.
  kill -9 "$(cat %s)"
`, file(fleet.ReplicaName(0)+".pid"))
	}
	fmt.Printf("\nThe dashboard is at %s\nCtrl-C stops everything.\n", dashboard)
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// narrate reports each replica's exit and each new assignment, until ctx ends.
func narrate(ctx context.Context, f *fleet.Fleet, shown fleet.Assignment) {
	gone := sets.New[string]()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, r := range f.Replicas() {
			if !r.Running() && !gone.Has(r.Name) {
				gone.Insert(r.Name)
				fmt.Printf("\n%s has exited, and the demo does not restart it. Its log is %s.\n", r.Name, r.LogPath)
			}
		}
		// A paused replica is running, but does not answer and soon owns nothing.
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		a, err := f.Assignment(ctx)
		if err != nil || maps.Equal(a.Owned, shown.Owned) {
			return
		}
		// One that has exited may have been started again by hand, on the same ports.
		members := slices.DeleteFunc(f.Replicas(), func(r *fleet.Replica) bool { return a.Owned[r.Name] == partition.Set{} })
		if a, err = f.Settled(ctx, members); err == nil && printOwners(ctx, f, a) == nil {
			shown = a
		}
	}, 500*time.Millisecond)
}
