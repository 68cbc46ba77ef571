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
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/place"
)

type wl = v1alpha1.QueuedWorkload

// simulated is a queue's quota of cpu, in each of two flavors.
const simulated = 6

var (
	epoch       = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	flavorNames = []string{"a", "b"}
	cohortNames = []string{"", "x", "y"}
)

func cpu(n int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(n, resource.DecimalSI)}
}

func cpuOf(list corev1.ResourceList) int64 { return list.Cpu().Value() }

func costOf(job *wl) int64 { return cpuOf(job.Spec.PodSets[0].Requests) }

func newQueue(name string) *v1alpha1.ClusterQueue {
	q := &v1alpha1.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Generation: 1}}
	q.Spec.NamespaceSelector, q.Spec.Preemption.Reclaim = &metav1.LabelSelector{}, v1alpha1.ReclaimAny
	for _, flavor := range flavorNames {
		q.Spec.Flavors = append(q.Spec.Flavors, v1alpha1.Flavor{Name: flavor, Quota: cpu(simulated)})
	}
	return q
}

// surroundings has a LocalQueue named after each queue, and one worker that takes everything.
func surroundings(queues ...string) scheduler.Snapshot {
	s := scheduler.Snapshot{
		Namespaces: map[string]labels.Set{"team": {}}, LocalQueues: map[types.NamespacedName]*v1alpha1.LocalQueue{},
		Clusters: []v1alpha1.RemoteCluster{{
			ObjectMeta: metav1.ObjectMeta{Name: "w", UID: "w"},
			Status:     v1alpha1.RemoteClusterStatus{Conditions: []metav1.Condition{{Type: v1alpha1.RemoteClusterActive, Status: metav1.ConditionTrue}}},
		}},
		Offers: map[string]*place.Offer{"w": place.NewOffer(&v1alpha1.Offer{Cluster: "w", Blind: true})},
		Now:    epoch.Add(time.Hour),
	}
	for _, name := range queues {
		s.LocalQueues[types.NamespacedName{Namespace: "team", Name: name}] = &v1alpha1.LocalQueue{Spec: v1alpha1.LocalQueueSpec{ClusterQueue: name}}
	}
	return s
}

func newJob(name, queue string, cpus int64, priority int32) *wl {
	return &wl{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name)},
		Spec: v1alpha1.QueuedWorkloadSpec{
			Job: v1alpha1.JobReference{Name: name, UID: types.UID(name)}, LocalQueue: queue, ClusterQueue: queue, Priority: priority,
			PodSets: []v1alpha1.PodSet{{Name: "main", Count: 1, Requests: cpu(cpus)}},
		},
	}
}
