package inspect

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/workload"
)

func gpus(count int64) corev1.ResourceList {
	return corev1.ResourceList{"nvidia.com/gpu": *resource.NewQuantity(count, resource.DecimalSI)}
}

func waiting(name, queue, reason string, pods int32, each int64) *v1alpha1.QueuedWorkload {
	return &v1alpha1.QueuedWorkload{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name)},
		Spec: v1alpha1.QueuedWorkloadSpec{
			Job: v1alpha1.JobReference{Kind: "Job", Name: name}, LocalQueue: "main", ClusterQueue: queue, Created: metav1.NewTime(now.Add(-time.Hour)),
			PodSets: []v1alpha1.PodSet{{Name: "main", Count: pods, Requests: gpus(each)}},
		},
		Status: v1alpha1.QueuedWorkloadStatus{Reason: reason},
	}
}

// live takes a Workload through an attempt on a worker, which end then ends, if it is not nil.
func live(w *v1alpha1.QueuedWorkload, worker string, end func()) {
	workload.Assign(w, &v1alpha1.Assignment{Time: metav1.NewTime(now), Cluster: &v1alpha1.ClusterReference{Name: worker}, Charged: true})
	workload.RecordCopy(w, "copy", "", 1, now)
	if workload.MarkStarted(w); end != nil {
		end()
	}
}

func metered(w *v1alpha1.QueuedWorkload, change func(*v1alpha1.QueuedWorkload)) {
	before := w.DeepCopy()
	change(w)
	workload.Meter(before, w, now)
}

func TestJobsComeInQueueOrder(t *testing.T) {
	a, b, fresh, runs := waiting("a", "q", "WaitingForRoom", 2, 4), waiting("b", "q", "WaitingForRoom", 1, 1), waiting("0", "q", "", 1, 1), waiting("z", "q", "", 1, 8)
	live(runs, "east", nil)
	f := Facts{Workloads: []*v1alpha1.QueuedWorkload{fresh, a, b, runs}, Forecasts: map[string]*v1alpha1.QueueForecast{"q": {Forecast: v1alpha1.Forecast{
		Waiting: 4, Line: []string{"another's", workload.Ticket(b), "another's too", workload.Ticket(a)}, Unknown: v1alpha1.ForecastNoRunTime,
		Starts: []v1alpha1.ForecastStart{{Position: 1}, {Position: 2, Time: metav1.NewTime(now.Add(90 * time.Second))}},
	}}}}
	var rows []string
	jobs := Jobs(f)
	for _, j := range jobs {
		rows = append(rows, strings.Join(JobTable{}.Row(j, now), " "))
	}
	if diff := cmp.Diff([]string{
		"job/z main Running 8 0 east - - - 60m",
		"job/b main Waiting 1 0 - 2/4 in 90s WaitingForRoom 60m",
		"job/a main Waiting 8 0 - 4/4 - WaitingForRoom 60m",
		"job/0 main Waiting 1 0 - - - - 60m",
	}, rows); diff != "" {
		t.Error(diff)
	}
	if text := jobs[2].Estimate.Text(now); !strings.Contains(text, "not known: it may be waiting for Jobs that declare no run time") {
		t.Errorf("got %q", text)
	}
	live(b, "east", func() { workload.Release(b) })
	if got := NewLine(f.Forecasts["q"]).Find(b); got.Position != 0 || got.Estimate.Start != nil {
		t.Errorf("a Job that came back found its old place: %+v", got)
	}
}

func TestHistory(t *testing.T) {
	w := waiting("a", "q", "", 1, 1)
	live(w, "east", func() {
		workload.Preempt(w, v1alpha1.EvictionReclaimed, "", "lender")
		metered(w, workload.Release)
	})
	live(w, "west", func() {
		metered(w, func(w *v1alpha1.QueuedWorkload) {
			workload.Finish(w, v1alpha1.Outcome{Result: v1alpha1.ResultSucceeded})
		})
		metered(w, workload.Release)
	})
	var got []string
	for _, s := range History(w) {
		got = append(got, strings.TrimSpace(s.What+" "+s.Detail))
	}
	if diff := cmp.Diff([]string{
		"Created", "Admitted attempt 1", "Placed on worker east", "Reclaimed on worker east, by ClusterQueue lender",
		"Admitted attempt 2", "Placed on worker west", "Succeeded on worker west",
	}, got); diff != "" {
		t.Error(diff)
	}

	w = waiting("b", "q", "", 1, 1)
	for range 20 {
		live(w, "east", func() { metered(w, workload.Release) })
	}
	if past := w.Status.History; len(past) != v1alpha1.MaxHistory || past[len(past)-1].Attempt != 20 {
		t.Errorf("got %+v", past)
	}
}

func TestTopSaysWhyGPUsAreIdle(t *testing.T) {
	for want, edit := range map[string]func(*Facts){
		"": func(f *Facts) { f.Workloads = nil },
		"a pod needs more than the 3 that one node has idle (1 Job)": func(f *Facts) { f.Workloads[0].Spec.PodSets[0].Requests = gpus(4) },
		"all pods together need more than 6 (1 Job)":                 func(f *Facts) { f.Workloads[0].Spec.PodSets[0].Count = 4 },
		"queue q is at its quota (1 Job)":                            func(f *Facts) { f.Queues[0].Spec.Flavors[0].Quota = gpus(1) },
		"WaitingForQuota (1 Job)":                                    func(f *Facts) { f.Workloads[0].Status.Reason = "WaitingForQuota" },
		"the cluster selector leaves this worker out (1 Job)":        func(f *Facts) { f.Workloads[0].Spec.ClusterSelector = "region=eu" },
		"the worker is cordoned":                                     func(f *Facts) { f.Workers[0].Spec.Unschedulable = true },
		"queue q has no flavor for them (1 Job)":                     func(f *Facts) { f.Queues[0].Spec.Flavors[0].NodeLabels["model"] = "h100" },
		"an earlier Job comes first, or another resource is short (1 Job)": func(f *Facts) {
			f.Queues[0].Spec.Flavors[0].Quota, f.Queues[0].Status.Cohort = gpus(0), "all"
			f.Cohorts = []*v1alpha1.Cohort{{ObjectMeta: metav1.ObjectMeta{Name: "all"}, Spec: v1alpha1.CohortSpec{Flavors: []v1alpha1.CohortFlavor{{Name: "a100", Quota: gpus(8)}}}}}
		},
	} {
		f := healthy()
		f.Queues[0].Spec.Flavors = []v1alpha1.Flavor{{Name: "a100", NodeLabels: map[string]string{"model": "a100"}, Quota: gpus(32)}}
		f.Workloads = []*v1alpha1.QueuedWorkload{waiting("a", "q", "WaitingForRoom", 1, 2)}
		f.Offers = []*v1alpha1.WorkerOffer{{ObjectMeta: metav1.ObjectMeta{Name: "w"}, Offer: v1alpha1.Offer{Groups: []v1alpha1.NodeGroup{{
			Labels: map[string]string{"model": "a100"}, Allocatable: gpus(8),
			Levels: []v1alpha1.NodeLevel{{Nodes: 2, Free: gpus(3)}, {Nodes: 1, Free: gpus(4), Held: []v1alpha1.HeldRoom{{Amounts: gpus(8)}}}},
		}}}}}
		edit(&f)
		c := Top(f)
		if got := c.Workers[0].WhyIdle; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := fmt.Sprint(c.Totals[0].GPUCounts); got != "{24 14 4 6}" {
			t.Errorf("all, busy, held and idle are %s", got)
		}
	}
}
