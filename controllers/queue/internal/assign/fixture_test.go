package assign

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler"
)

type wl = v1alpha1.QueuedWorkload

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func cpu(n int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(n, resource.DecimalSI)}
}

// emptyQueue has the flavors "a" and "b", and one worker that takes everything.
func emptyQueue() scheduler.Snapshot {
	return scheduler.Snapshot{
		Queue: &v1alpha1.ClusterQueue{
			ObjectMeta: metav1.ObjectMeta{Name: "q", UID: "q", ResourceVersion: "1"},
			Spec: v1alpha1.ClusterQueueSpec{
				NamespaceSelector: &metav1.LabelSelector{},
				Flavors:           []v1alpha1.Flavor{{Name: "a", Quota: cpu(simulated)}, {Name: "b", Quota: cpu(simulated)}},
			},
		},
		Namespaces:  map[string]labels.Set{"team": {}},
		LocalQueues: map[types.NamespacedName]*v1alpha1.LocalQueue{{Namespace: "team", Name: "local"}: {Spec: v1alpha1.LocalQueueSpec{ClusterQueue: "q"}}},
		Clusters: []v1alpha1.RemoteCluster{{
			ObjectMeta: metav1.ObjectMeta{Name: "w", UID: "w"},
			Spec:       v1alpha1.RemoteClusterSpec{Autoscaling: true},
			Status:     v1alpha1.RemoteClusterStatus{Conditions: []metav1.Condition{{Type: v1alpha1.RemoteClusterActive, Status: metav1.ConditionTrue}}},
		}},
		Now: epoch.Add(time.Hour),
	}
}

func newJob(name string, cpus int64, priority int32) *wl {
	return &wl{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name)},
		Spec: v1alpha1.QueuedWorkloadSpec{
			Job: v1alpha1.JobReference{Name: name, UID: types.UID(name)}, LocalQueue: "local", ClusterQueue: "q", Priority: priority,
			PodSets: []v1alpha1.PodSet{{Name: "main", Count: 1, Requests: cpu(cpus)}},
		},
	}
}
