package place

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
)

func TestBestWorker(t *testing.T) {
	type wl = v1alpha1.QueuedWorkload
	for name, c := range map[string]struct {
		edit func(w *wl, busy *v1alpha1.RemoteCluster)
		want string
	}{
		"the least loaded":    {func(*wl, *v1alpha1.RemoteCluster) {}, "idle"},
		"the selected":        {func(w *wl, _ *v1alpha1.RemoteCluster) { w.Spec.ClusterSelector = "name=busy" }, "busy"},
		"not where it failed": {func(w *wl, _ *v1alpha1.RemoteCluster) { w.Status.AvoidClusters = []string{"idle"} }, "busy"},
		"where it ran before": {func(w *wl, _ *v1alpha1.RemoteCluster) { w.Spec.LastWorker = &v1alpha1.ClusterReference{UID: "busy"} }, "busy"},
		"where it has a copy": {func(_ *wl, c *v1alpha1.RemoteCluster) { c.Status.Collection.Unclaimed = []string{"team/job"} }, "busy"},
		"none that would take it": {func(w *wl, c *v1alpha1.RemoteCluster) {
			w.Spec.ClusterSelector, c.Spec.Unschedulable = "name=busy", true
		}, "waiting for a worker: busy: it is unschedulable"},
	} {
		t.Run(name, func(t *testing.T) {
			clusters := make([]v1alpha1.RemoteCluster, 2)
			for i, name := range []string{"busy", "idle"} {
				clusters[i].ObjectMeta = metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{"name": name}}
				clusters[i].Spec.Autoscaling = true
				clusters[i].Status.Conditions = []metav1.Condition{{Type: v1alpha1.RemoteClusterActive, Status: metav1.ConditionTrue}}
			}
			w := &wl{}
			w.Namespace, w.Spec.Job.Name, w.Spec.PodSets = "team", "job", []v1alpha1.PodSet{{Count: 1}}
			c.edit(w, &clusters[0])
			queue := &v1alpha1.ClusterQueue{Spec: v1alpha1.ClusterQueueSpec{Flavors: []v1alpha1.Flavor{{Name: "f"}}}}
			workers, options := NewWorkers(clusters, nil, time.Time{}), flavor.Options{{{Flavor: &queue.Spec.Flavors[0]}}}
			workers.Carry(w, &v1alpha1.Assignment{Cluster: &v1alpha1.ClusterReference{UID: "busy"}})

			job, err := workers.For(w, queue)
			if err != nil || job.FindHome() != nil {
				t.Fatalf("the Job cannot be placed: %v", err)
			}
			why, _ := job.WhyNoWorker(options, flavor.Amounts{})
			got := why()
			if spot, found := job.Find(options, flavor.Amounts{}); found {
				got = spot.Cluster.Name
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
