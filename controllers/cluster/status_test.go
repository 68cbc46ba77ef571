package cluster

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func TestNextStatus(t *testing.T) {
	then, now := time.Unix(100, 0), time.Unix(200, 0)
	status := func(shard string, id types.UID, active metav1.ConditionStatus, reason string, generation int64, since time.Time) v1alpha1.RemoteClusterStatus {
		return v1alpha1.RemoteClusterStatus{Shard: shard, ClusterID: id, Conditions: []metav1.Condition{{
			Type: v1alpha1.RemoteClusterActive, Status: active, Reason: reason, ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(since),
		}}}
	}
	source := v1alpha1.KubeConfigSource{SecretName: "worker"}
	saw := func(id types.UID, reason string) *observation {
		return &observation{target{"uid", source}, "7", outcome{clusterID: id, reason: reason}}
	}
	connected := status("old", "id", metav1.ConditionTrue, v1alpha1.ReasonConnected, 1, then)
	handedOver := status("new", "id", metav1.ConditionTrue, v1alpha1.ReasonConnected, 1, then)
	unreachable := outcome{reason: v1alpha1.ReasonUnreachable}

	for name, c := range map[string]struct {
		before v1alpha1.RemoteClusterStatus
		seen   *observation
		want   v1alpha1.RemoteClusterStatus
	}{
		"a new worker is connecting": {
			want: status("new", "", metav1.ConditionUnknown, v1alpha1.ReasonConnecting, 2, now),
		},
		"a new owner that has seen nothing changes only the shard": {
			connected, nil, handedOver,
		},
		"a new owner that connects keeps the transition time": {
			connected, saw("id", v1alpha1.ReasonConnected), status("new", "id", metav1.ConditionTrue, v1alpha1.ReasonConnected, 2, then),
		},
		"a worker that answers is claimed before it is Active": {
			seen: saw("id", v1alpha1.ReasonConnected), want: status("new", "id", metav1.ConditionUnknown, v1alpha1.ReasonConnecting, 2, now),
		},
		"so is another cluster behind the same kubeconfig": {
			connected, saw("other", v1alpha1.ReasonConnected), status("new", "other", metav1.ConditionUnknown, v1alpha1.ReasonConnecting, 2, now),
		},
		"a claim without a rival becomes Active": {
			status("new", "id", metav1.ConditionUnknown, v1alpha1.ReasonConnecting, 2, then), saw("id", v1alpha1.ReasonConnected),
			status("new", "id", metav1.ConditionTrue, v1alpha1.ReasonConnected, 2, now),
		},
		"an outage keeps the cluster ID": {
			connected, saw("", v1alpha1.ReasonUnreachable), status("new", "id", metav1.ConditionFalse, v1alpha1.ReasonUnreachable, 2, now),
		},
		"a duplicate publishes the ID that it found": {
			connected, saw("other", v1alpha1.ReasonDuplicateCluster), status("new", "other", metav1.ConditionFalse, v1alpha1.ReasonDuplicateCluster, 2, now),
		},
		"what was seen through another source does not count": {
			connected, &observation{target{"uid", v1alpha1.KubeConfigSource{Path: "worker"}}, "", unreachable}, handedOver,
		},
		"what was seen of an earlier object does not count": {
			connected, &observation{target{"earlier", source}, "7", unreachable}, handedOver,
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := &v1alpha1.RemoteCluster{
				ObjectMeta: metav1.ObjectMeta{UID: "uid", Generation: 2},
				Spec:       v1alpha1.RemoteClusterSpec{KubeConfig: &source},
				Status:     c.before,
			}
			got := nextStatus(cluster, "new", c.seen, nil, now)
			got.Conditions[0].Message = ""
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
