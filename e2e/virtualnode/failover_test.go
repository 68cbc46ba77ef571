package virtualnode

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

func TestReadyOutlivesItsOwners(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.addNode("a", "cpu=4", nil)
	must(t, f.JoinWorkers(t.Context()))
	f.setSpec(`{"virtualNode": {}}`)
	f.LaunchN(3)
	f.awaitReady(corev1.ConditionTrue, v1alpha1.ReasonConnected)
	before := await(f, node(virtualName), "the capacity", func(n *corev1.Node) error { return same(amounts("cpu=4"), n.Status.Allocatable) })
	f.awaitRenewal()

	changes, err := f.Hub.Client.Watch(t.Context(), &corev1.NodeList{}, client.MatchingFields{"metadata.name": virtualName})
	must(t, err)
	defer changes.Stop()
	// steady looks at every version that the Node has had, so that it misses no short lapse.
	steady := func(context.Context) error {
		for {
			select {
			case change := <-changes.ResultChan():
				n, ok := change.Object.(*corev1.Node)
				if !ok || change.Type == watch.Deleted {
					return fmt.Errorf("the watch gave %+v", change)
				}
				if err := same(before.Status, n.Status); err != nil {
					return err
				}
			default:
				return nil
			}
		}
	}

	f.step("a handover", func(f *fixture) {
		f.Stop(f.owner())
		f.Settle()
		f.awaitRenewal()
		must(f.t, steady(f.t.Context()))
	})
	f.step("kill -9", func(f *fixture) {
		f.owner().Kill()
		fleettest.Consistently(f.t, grace+aWhile, "the node to stay as it was", steady)
		f.t.Logf("the longest time between renewals was %s", f.longestRenewalGap().Round(100*time.Millisecond))
	})
	f.step("only its owner touches it", func(f *fixture) {
		evidence := f.evidence()
		_, err := evidence.OneOwner()
		must(f.t, err)
		_, err = evidence.OnlyItsShard()
		must(f.t, err)
		must(f.t, evidence.Authorized())
	})
	// This also shows that the steps above had something to survive.
	f.step("with no replica it turns Unknown, and recovers with one", func(f *fixture) {
		last := f.owner()
		last.Kill()
		f.awaitReady(corev1.ConditionUnknown, "NodeStatusUnknown")
		f.Launch(last.ReplicaSpec)
		if n := f.awaitReady(corev1.ConditionTrue, v1alpha1.ReasonConnected); len(n.Status.Conditions) != 1 {
			f.t.Errorf("got the conditions %+v, want only Ready", n.Status.Conditions)
		}
		f.awaitRenewal()
	})
}

func (f *fixture) owner() *fleet.Replica {
	f.t.Helper()
	name := f.Settle().Owner(keyof.Cluster(workerName))
	for _, replica := range f.Running() {
		if replica.Name == name {
			return replica
		}
	}
	f.t.Fatalf("the owner, %q, is not running", name)
	return nil
}

func (f *fixture) longestRenewalGap() (longest time.Duration) {
	f.t.Helper()
	var last time.Time
	for _, r := range f.evidence().Requests {
		if r.Namespace == corev1.NamespaceNodeLease {
			if !last.IsZero() {
				longest = max(longest, r.Start.Sub(last))
			}
			last = r.Start
		}
	}
	return longest
}
