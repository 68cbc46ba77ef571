package cluster

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func TestHolder(t *testing.T) {
	type clusters = []v1alpha1.RemoteCluster
	cluster := func(name string, created int64, id types.UID) v1alpha1.RemoteCluster {
		return v1alpha1.RemoteCluster{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(created, 0)},
			Status:     v1alpha1.RemoteClusterStatus{ClusterID: id},
		}
	}
	self := cluster("m", 5, "")
	for name, c := range map[string]struct {
		others clusters
		want   string
	}{
		"alone":                               {nil, "m"},
		"an older one reached another":        {clusters{cluster("a", 1, "other")}, "m"},
		"an older one has reached nothing":    {clusters{cluster("a", 1, "")}, "m"},
		"a newer one got there first":         {clusters{cluster("a", 9, "id")}, "m"},
		"the oldest of several":               {clusters{cluster("a", 3, "id"), cluster("z", 1, "id"), cluster("b", 2, "id")}, "z"},
		"the same second and an earlier name": {clusters{cluster("a", 5, "id")}, "a"},
		"the same second and a later name":    {clusters{cluster("z", 5, "id")}, "m"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := holder(&self, "id", append(c.others, self)); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestARivalsClaimHoldsActivationBack(t *testing.T) {
	cluster := func(name string, id types.UID, active metav1.ConditionStatus) v1alpha1.RemoteCluster {
		return v1alpha1.RemoteCluster{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     v1alpha1.RemoteClusterStatus{ClusterID: id, Conditions: []metav1.Condition{{Type: v1alpha1.RemoteClusterActive, Status: active}}},
		}
	}
	const yes, no, unknown = metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown
	for _, c := range []struct {
		self, rival metav1.ConditionStatus
		rivalID     types.UID
		want        bool
	}{
		{unknown, yes, "id", false}, {unknown, unknown, "id", false}, {no, no, "id", false},
		{unknown, no, "id", true}, {unknown, yes, "other", true}, {yes, unknown, "id", true},
	} {
		all := []v1alpha1.RemoteCluster{cluster("self", "id", c.self), cluster("rival", c.rivalID, c.rival)}
		if got := mayActivate(&all[0], "id", all); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
