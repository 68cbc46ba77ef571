package scheduler

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/events"
)

func TestAJobThatMayBeRunningGoesNowhereElse(t *testing.T) {
	const waits, a, b = events.ReasonRecovering, "f@a", "f@b"
	listed := func(c *v1alpha1.RemoteCluster) {
		c.Status.Collection = v1alpha1.CollectionStatus{UnclaimedCount: 1, Unclaimed: []string{"team/old"}}
	}
	for name, c := range map[string]struct {
		// edit changes the worker b. lastWorker and lastUID are what the Job "old" says.
		edit                func(*v1alpha1.RemoteCluster)
		lastWorker, lastUID string
		old, fresh          string
	}{
		"its copy is listed":              {listed, "", "", b, a},
		"the list is newer than the Job":  {listed, "a", "before", b, a},
		"its worker is unschedulable":     {func(c *v1alpha1.RemoteCluster) { listed(c); c.Spec.Unschedulable = true }, "", "", b, a},
		"its worker is lost":              {func(c *v1alpha1.RemoteCluster) { listed(c); c.Status.Conditions = nil }, "", "", waits, a},
		"the list is cut short":           {func(c *v1alpha1.RemoteCluster) { listed(c); c.Status.Collection.UnclaimedCount++ }, "", "", b, waits},
		"a worker is not surveyed":        {func(c *v1alpha1.RemoteCluster) { c.Annotations = map[string]string{v1alpha1.SurveyedAnnotation: "no"} }, "", "", waits, waits},
		"it names a restored worker":      {nil, "b", "before", b, a},
		"it names an unschedulable one":   {func(c *v1alpha1.RemoteCluster) { c.Spec.Unschedulable = true }, "b", "before", events.ReasonNoWorker, a},
		"it names one that is not back":   {nil, "c", "before", waits, a},
		"an exported Job prefers its own": {nil, "b", "b", b, a},
		"but does not wait for it":        {func(c *v1alpha1.RemoteCluster) { c.Spec.Unschedulable = true }, "b", "b", a, a},
	} {
		t.Run(name, func(t *testing.T) {
			old := job("old", "cpu=1")
			if c.lastWorker != "" {
				old.Spec.LastWorker = &v1alpha1.ClusterReference{Name: c.lastWorker, UID: types.UID(c.lastUID)}
			}
			// By load alone, both would go to a.
			v := snapshotOf(flavors(flavorOf("f", "cpu=100")), job("busy", "cpu=50").running("f", "b"), job("fresh", "cpu=1"), old)
			if v.Clusters = []v1alpha1.RemoteCluster{cluster("a", "eu", bigNode), cluster("b", "eu", bigNode)}; c.edit != nil {
				c.edit(&v.Clusters[1])
			}
			if diff := cmp.Diff(map[string]string{"old": c.old, "fresh": c.fresh}, verdicts(v.decide())); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestARunningJobGetsItsRoomFirst(t *testing.T) {
	v := snapshotOf(flavors(flavorOf("f", "cpu=1")), job("urgent", "cpu=1").priority(9), job("old", "cpu=1"))
	v.Clusters[0].Status.Collection = v1alpha1.CollectionStatus{UnclaimedCount: 1, Unclaimed: []string{"team/old"}}
	if diff := cmp.Diff(map[string]string{"old": "f@w", "urgent": events.ReasonWaitingForRoom}, verdicts(v.decide())); diff != "" {
		t.Error(diff)
	}
}
