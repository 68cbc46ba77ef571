package scheduler

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// BenchmarkStep has one Job of a full cohort end, and decides who gets its room.
func BenchmarkStep(b *testing.B) {
	for _, waiting := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint("waiting=", waiting), func(b *testing.B) {
			v := fullCohort(100, waiting)
			s, ending := v.snapshot(), v.Workloads[0]
			ended := ending.DeepCopy()
			ended.Status.Outcome = &v1alpha1.Outcome{Result: v1alpha1.ResultSucceeded}
			for b.Loop() {
				s.Backlog.Apply([]*v1alpha1.QueuedWorkload{ended}, nil)
				if d := Decide(s); d.Admitted != 1 {
					b.Fatalf("%d Jobs were admitted", d.Admitted)
				}
				s.Backlog.Apply([]*v1alpha1.QueuedWorkload{ending}, nil)
			}
		})
	}
}

// fullCohort has queues that each run one Job, and have an equal part of the waiting ones.
func fullCohort(queues, waiting int) *scene {
	quota, names := flavors(flavorOf("f", "cpu=1")), make([]string, queues)
	others := map[string][]v1alpha1.Flavor{}
	var running []builder
	for i := range names {
		names[i] = fmt.Sprint("q", i)
		others[names[i]], running = quota, append(running, job(names[i], "cpu=1").in(names[i]).running("f", "w"))
	}
	v := snapshotOf(flavors(flavorOf("f", "cpu=0")), running...)
	v.Queue.Spec.QueueingStrategy, v.Clusters = v1alpha1.Backfill, []v1alpha1.RemoteCluster{cluster("w", "eu", "cpu=1000 pods=1000")}
	v.join(others)
	pods := job("", "cpu=1").Spec.PodSets
	for i := range waiting {
		w := job(fmt.Sprint("job-", i), "").in(names[i%queues])
		w.Spec.PodSets, w.Spec.Created = pods, metav1.NewTime(epoch.Add(time.Duration(i)*time.Millisecond))
		v.Workloads = append(v.Workloads, w.QueuedWorkload)
	}
	return v
}
