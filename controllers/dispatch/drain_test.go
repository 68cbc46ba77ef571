package dispatch

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func TestWhenADeletionAwaitsTheSweep(t *testing.T) {
	now := time.Now()
	longAgo := metav1.NewTime(now.Add(-time.Hour))
	since := func(ago time.Duration) metav1.Condition { return collecting(&v1alpha1.RemoteCluster{}, now.Add(-ago)) }
	for name, c := range map[string]struct {
		policy    v1alpha1.DeletionPolicy
		condition metav1.Condition
		want      bool
	}{
		"at first":                  {want: true},
		"however long its Jobs ran": {condition: metav1.Condition{Type: v1alpha1.RemoteClusterDrained, Status: metav1.ConditionFalse, LastTransitionTime: longAgo}, want: true},
		"for a while":               {condition: since(sweepPatience / 2), want: true},
		"but not for ever":          {condition: since(sweepPatience)},
		"nor for a lost worker":     {condition: metav1.Condition{Type: v1alpha1.RemoteClusterActive, Status: metav1.ConditionFalse, LastTransitionTime: longAgo}},
		"nor for an orphaned one":   {policy: v1alpha1.DeletionOrphan},
	} {
		cluster := &v1alpha1.RemoteCluster{}
		cluster.DeletionTimestamp, cluster.Spec.DeletionPolicy, cluster.Status.Conditions = &longAgo, c.policy, []metav1.Condition{c.condition}
		if awaitsSweep(cluster, now) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}
