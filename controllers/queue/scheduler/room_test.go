package scheduler

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/internal/kube/events"
)

// offering has the workers "w" and, if there is a second offer, "x".
func offering(offers ...*v1alpha1.Offer) func(*scene) {
	return func(v *scene) {
		v.Clusters, v.offers = nil, map[string]*v1alpha1.Offer{}
		for i, o := range offers {
			name := []string{"w", "x"}[i]
			v.Clusters, v.offers[name] = append(v.Clusters, cluster(name, "eu", "")), o
		}
	}
}

func edits(each ...func(*scene)) func(*scene) {
	return func(v *scene) {
		for _, edit := range each {
			edit(v)
		}
	}
}

func edited(o *v1alpha1.Offer, edit func(*v1alpha1.Offer)) *v1alpha1.Offer { edit(o); return o }

// after is a time that is so long after a scene's present.
func after(d time.Duration) *metav1.Time { return new(metav1.NewTime(epoch.Add(time.Hour + d))) }

func refused(cause v1alpha1.RefusalCause, until time.Duration) func(*wl) {
	return func(w *wl) {
		w.Status.Refusals = []v1alpha1.Refusal{{Cluster: "w", Cause: cause, Message: `worker "w" lacks a claim`, Until: *after(until)}}
	}
}

var ample = flavors(flavorOf("f", "gpu=100"))

func TestRealRoom(t *testing.T) {
	gang := func() builder { return job("gang", "gpu=8").times(2) }
	accepted := func(n int64) func(*wl) { return func(w *wl) { w.Status.Assignment.Accepted = n } }
	runPlans(t, map[string]planCase{
		"a gang goes where all of it fits": {flavors: ample, edit: offering(offer(8, 7), offer(8, 8)), jobs: jobs(gang()), want: want{"gang": "f@x"}},
		"or waits, and is told what is missing": {
			flavors: ample, edit: offering(offer(0, 0), offer(8, 7)), jobs: jobs(gang()), want: want{"gang": noRoom},
			says: "needs 2 nodes with 8 free example.com/gpu; x has 1; w has none",
		},
		"one that is larger than any worker stands in nobody's way": {
			flavors: ample, edit: edits(strict, offering(offer(8), offer(8))), jobs: jobs(gang(), job("small", "gpu=8").avoiding("x")),
			want: want{"gang": events.ReasonNoWorker, "small": "f@w"}, says: "even when empty, it has 1",
		},
		"nor does one that others' pods keep out": {
			flavors: ample, jobs: jobs(gang(), job("small", "gpu=1")), want: want{"gang": noRoom, "small": "f@w"}, says: "the fleet did not place",
			edit: edits(strict, offering(edited(offer(8, 4), func(o *v1alpha1.Offer) { o.Groups[0].Levels[1].Usable = o.Groups[0].Levels[1].Free }))),
		},
		"small Jobs leave whole nodes": {
			flavors: ample, edit: offering(offer(8), offer(8, 8, 2)), jobs: jobs(job("a", "gpu=1"), job("b", "gpu=1"), job("c", "gpu=8")),
			want: want{"a": "f@x", "b": "f@x", "c": "f@w"},
		},
		"what the offer does not count yet is taken off": {
			flavors: ample, edit: offering(edited(offer(4), func(o *v1alpha1.Offer) { o.Accepted = 5 })),
			jobs: jobs(job("counted", "gpu=4").running("f", "w").with(accepted(5)), job("new", "gpu=2").running("f", "w").with(accepted(6)), job("a", "gpu=2"), job("b", "gpu=1")),
			want: want{"a": "f@w", "b": noRoom},
		},
		"a flavor finds its nodes by their labels": {
			flavors: flavors(onModel(flavorOf("h100", "gpu=100"))), jobs: jobs(job("a", "gpu=1")), want: want{"a": "h100@x"},
			edit: offering(edited(offer(1), func(o *v1alpha1.Offer) { o.Labels = map[string]string{"model": "l4"} }),
				edited(offer(8), func(o *v1alpha1.Offer) { o.Groups[0].Labels = map[string]string{"model": "h100"} })),
		},
		"many pod sets all find the flavor that has nodes": {
			flavors: flavors(onModel(flavorOf("l4", "gpu=100")), onModel(flavorOf("h100", "gpu=100"))), want: want{"a": strings.Repeat("h100+", 11) + "h100@w"},
			edit: offering(edited(offer(8, 8), func(o *v1alpha1.Offer) { o.Labels = map[string]string{"model": "h100"} })),
			jobs: jobs(job("a", "gpu=1").with(func(w *wl) {
				for range 11 {
					builder{w}.and(1, "gpu=1")
				}
			})),
		},
		"a taint keeps a Job off": {
			flavors: ample, jobs: jobs(job("a", "gpu=1")), want: want{"a": events.ReasonNoWorker}, says: "selectors and tolerations",
			edit: offering(edited(offer(8), func(o *v1alpha1.Offer) {
				o.Groups[0].Taints = []corev1.Taint{{Key: "k", Effect: corev1.TaintEffectNoSchedule}}
			})),
		},
		"a worker must serve the kind": {
			flavors: ample, want: want{"a": events.ReasonNoWorker}, says: "does not serve ray.io/v1 RayJob",
			edit: offering(edited(offer(8), func(o *v1alpha1.Offer) { o.MissingKinds = []string{"RayJob.ray.io"} })),
			jobs: jobs(job("a", "gpu=1").with(func(w *wl) { w.Spec.Job.APIVersion, w.Spec.Job.Kind = "ray.io/v1", "RayJob" })),
		},
		"a declined shape is not proposed again": {
			flavors: ample, jobs: jobs(job("a", "gpu=2"), job("b", "gpu=1")), want: want{"a": noRoom, "b": "f@w"}, says: "it would not fit",
			edit: offering(edited(offer(8), func(o *v1alpha1.Offer) {
				shape := fit.JobOf(job("", "gpu=2").QueuedWorkload, []v1alpha1.PodSetAssignment{{Name: "set0"}}, nil).Shape()
				o.Unfit = []v1alpha1.UnfitShape{{Shape: shape, Message: "it would not fit"}}
			})),
		},
		"a refusal rests one worker": {
			flavors: ample, edit: offering(offer(1), offer(8)), want: want{"a": "f@x", "b": "f@w"},
			jobs: jobs(job("a", "gpu=1").with(refused(v1alpha1.RefusedLacking, time.Second)), job("b", "gpu=1").with(refused(v1alpha1.RefusedLacking, 0))),
		},
		"and is the reason if there is no other": {
			flavors: ample, edit: offering(offer(8)), jobs: jobs(job("a", "gpu=1").with(refused(v1alpha1.RefusedLacking, time.Second))),
			want: want{"a": v1alpha1.ReasonDeclined}, says: "lacks a claim",
		},
		"a worker that autoscales takes what fits nowhere": {
			flavors: ample, edit: edits(offering(offer(), offer(8)), func(v *scene) { v.Clusters[0].Spec.Autoscaling = true }),
			jobs: jobs(job("a", "gpu=8"), job("b", "gpu=8")), want: want{"a": "f@x", "b": "f@w"},
		},
	})
}

func backfill(holdAfter time.Duration) func(*scene) {
	return func(v *scene) {
		for _, q := range v.Queues {
			q.Spec.QueueingStrategy, q.Spec.Backfill.HoldAfter = v1alpha1.Backfill, &metav1.Duration{Duration: holdAfter}
		}
	}
}

func TestBackfill(t *testing.T) {
	eight := flavors(flavorOf("f", "cpu=8"))
	// Jobs were assigned an hour ago, so this one has an hour left.
	timed := func(name, requests string) builder {
		return job(name, requests).running("f", "w").lasting(2 * time.Hour)
	}
	heldFor := func(uid types.UID, until *metav1.Time) func(*v1alpha1.Offer) {
		return func(o *v1alpha1.Offer) {
			o.Groups[0].Levels[0].Held = []v1alpha1.HeldRoom{{For: uid, Amounts: list("gpu=8"), Until: until}}
		}
	}
	runPlans(t, map[string]planCase{
		"a young Job is passed": {
			flavors: eight, edit: backfill(2 * time.Hour), jobs: jobs(timed("runs", "cpu=4"), job("large", "cpu=8"), job("small", "cpu=1")),
			want: want{"large": noRoom, "small": "f@w"},
		},
		"an old one only by Jobs that end in time": {
			flavors: eight, edit: backfill(0), says: "max-run-time",
			jobs: jobs(timed("runs", "cpu=4"), job("large", "cpu=8"), job("short", "cpu=1").lasting(50*time.Minute), job("long", "cpu=1").lasting(2*time.Hour), job("any", "cpu=1")),
			want: want{"large": noRoom, "short": "f@w", "long": noRoom, "any": noRoom},
		},
		"or that take what it will not need": {
			flavors: eight, edit: backfill(0), jobs: jobs(timed("runs", "cpu=4"), job("large", "cpu=7"), job("a", "cpu=1"), job("b", "cpu=1")),
			want: want{"large": noRoom, "a": "f@w", "b": noRoom},
		},
		"nobody can show that if a running Job has no limit": {
			flavors: eight, edit: backfill(0), jobs: jobs(job("runs", "cpu=4").running("f", "w"), job("large", "cpu=8"), job("short", "cpu=1").lasting(time.Second)),
			want: want{"large": noRoom, "short": noRoom},
		},
		"another flavor is not held": {
			flavors: flavors(flavorOf("f", "cpu=8"), flavorOf("g", "cpu=1")), edit: backfill(0),
			jobs: jobs(timed("runs", "cpu=4"), job("large", "cpu=8"), job("small", "cpu=1")), want: want{"large": noRoom, "small": "g@w"},
		},
		"nor does StrictFIFO block one": {
			flavors: flavors(flavorOf("f", "cpu=8"), flavorOf("g", "cpu=1")), edit: strict,
			jobs: jobs(timed("runs", "cpu=4"), job("large", "cpu=8"), job("small", "cpu=1")), want: want{"large": noRoom, "small": "g@w"},
		},
		"nodes are held where the most is free, for the first Job alone": {
			flavors: ample, edit: edits(backfill(0), offering(offer(1, 1), offer(4, 0))), jobs: jobs(job("first", "gpu=8"), job("second", "gpu=8")),
			want: want{"first": noRoom + " holding x", "second": noRoom},
		},
		"but not while its quota is lacking": {
			flavors: flavors(flavorOf("f", "gpu=8")), edit: edits(backfill(0), offering(offer(4, 4))),
			jobs: jobs(job("runs", "gpu=4").running("f", "w"), job("large", "gpu=8")), want: want{"large": noRoom}, says: "room is held for it",
		},
		"unless the Jobs on those nodes will free that too": {
			flavors: flavors(flavorOf("f", "gpu=8")), edit: edits(backfill(0), offering(offer(4))),
			jobs: jobs(job("runs", "gpu=4").running("f", "w"), job("large", "gpu=8")), want: want{"large": noRoom + " holding w"},
		},
		"held nodes take only Jobs that end in time": {
			flavors: ample, edit: edits(backfill(0), offering(edited(offer(4), heldFor("large", after(time.Hour))))),
			jobs: jobs(job("large", "gpu=8").holding("f", false, v1alpha1.HoldPlan{Until: after(time.Hour)}), job("any", "gpu=1"), job("short", "gpu=1").lasting(time.Minute)),
			want: want{"large": noRoom + " holding w", "any": noRoom, "short": "f@w"},
		},
		"or that come before": {
			flavors: ample, edit: edits(backfill(0), offering(edited(offer(4), heldFor("large", nil)))),
			jobs: jobs(job("large", "gpu=8").holding("f", false, v1alpha1.HoldPlan{}), job("urgent", "gpu=1").priority(1)),
			want: want{"large": noRoom + " holding w", "urgent": "f@w"},
		},
		"the holder takes them once they are free": {
			flavors: ample, edit: edits(backfill(0), offering(edited(offer(8), heldFor("large", nil)))),
			jobs: jobs(job("large", "gpu=8").holding("f", false, v1alpha1.HoldPlan{})), want: want{"large": "f@w holding w"},
		},
		"no quota is held for a Job that its worker could not hold nodes for": {
			flavors: eight, edit: backfill(0), want: want{"large": noRoom, "small": "f@w"},
			jobs: jobs(timed("runs", "cpu=4"), job("large", "cpu=8").with(refused(v1alpha1.RefusedNoHold, -time.Second)), job("small", "cpu=1")),
		},
		"but that is asked again": {
			flavors: eight, edit: backfill(0), want: want{"large": noRoom + " holding w", "small": noRoom},
			jobs: jobs(timed("runs", "cpu=4"), job("large", "cpu=8").with(refused(v1alpha1.RefusedNoHold, -time.Hour)), job("small", "cpu=1")),
		},
		"a hold ends with its strategy": {
			flavors: ample, edit: offering(offer(4)), jobs: jobs(job("large", "gpu=8").holding("f", false, v1alpha1.HoldPlan{})), want: want{"large": noRoom},
		},
	})
}

func TestPreemptionOnNodes(t *testing.T) {
	on := func(name, worker string) builder { return job(name, "gpu=4").running("f", worker) }
	high := func() builder { return job("high", "gpu=8").priority(9).cleared() }
	planned := func(uids ...types.UID) builder {
		b := high().holding("f", true, v1alpha1.HoldPlan{WaitsFor: uids})
		for _, uid := range uids {
			b.Status.Hold.Candidates = append(b.Status.Hold.Candidates, v1alpha1.Candidate{UID: uid})
		}
		return b
	}
	runPlans(t, map[string]planCase{
		"the Jobs on the planned nodes go, and no others": {
			flavors: ample, edit: edits(preempting, offering(offer(0, 0))), jobs: jobs(on("a", "w"), on("b", "w"), on("c", "w"), on("d", "w"), planned("a", "c")),
			want: want{"a": preempted, "c": preempted, "high": noRoom},
		},
		"another preemptor's victim, and one that has moved, are left alone": {
			flavors: ample, edit: edits(preempting, offering(offer(0), offer(4))), want: want{"a": preempted, "high": noRoom},
			jobs: jobs(on("a", "w"), on("theirs", "w"), on("moved", "x"), planned("a", "moved", "theirs").with(func(w *wl) { w.Status.Hold.Candidates = w.Status.Hold.Candidates[:2] })),
		},
		"more go only for quota": {
			flavors: flavors(flavorOf("f", "gpu=8")), edit: edits(preempting, offering(offer(4), offer(4))), jobs: jobs(on("a", "w"), on("b", "x"), planned("a")),
			want: want{"a": preempted, "b": preempted, "high": noRoom},
		},
		"nobody goes if one of them may not": {
			flavors: ample, edit: edits(preempting, offering(offer(0))), jobs: jobs(on("a", "w"), on("b", "w").priority(9), planned("a", "b")),
			want: want{"high": noRoom},
		},
		"a Job that has just started is safe": {
			edit: edits(preempting, func(v *scene) {
				v.Queue.Spec.Preemption.MinRunTime = &metav1.Duration{Duration: time.Hour - time.Second}
			}),
			jobs: jobs(job("old", "cpu=2").running("f", "w"), job("new", "cpu=2").running("f", "w"), job("high", "cpu=2").priority(9).cleared()),
			want: want{"old": preempted, "high": noRoom},
		},
		"an older Job may evict a newer equal": {
			edit: func(v *scene) { v.Queue.Spec.Preemption.WithinQueue = v1alpha1.PreemptLowerOrNewerEqualPriority },
			jobs: jobs(job("oldest", "cpu=2").running("f", "w"), job("old", "cpu=2").cleared(), job("new", "cpu=2").running("f", "w")),
			want: want{"new": preempted, "old": noRoom},
		},
	})

	v := snapshotOf(ample, on("a", "w"), on("b", "w"), on("c", "x"), high())
	edits(preempting, offering(offer(0), offer(4)))(v)
	if d := v.decide(); len(d.Evictions) > 0 || len(d.Holds) != 1 || d.Holds[0].Status.Hold.Cluster.Name != "x" || len(d.Holds[0].Status.Hold.Candidates) != 1 {
		t.Errorf("want only a hold on the worker that needs one victim, got %+v", d)
	}
	whole, gang := job("whole", "gpu=8").running("f", "x"), job("gang", "gpu=8").times(2).running("f", "w")
	v = snapshotOf(ample, on("a", "x"), on("b", "x"), whole, gang, high())
	edits(preempting, offering(offer(0, 0), offer(0, 0)))(v)
	if d := v.decide(); len(d.Holds) != 1 || d.Holds[0].Status.Hold.Cluster.Name != "x" {
		t.Errorf("want a hold on the worker whose one victim is the smaller, got %+v", d)
	}
}

// oneQuota is a ClusterQuota of CPUs over the namespace "team".
type oneQuota struct{ free string }

func (q oneQuota) Free(string) flavor.Amounts { return flavor.In("quota", list(q.free)) }
func (oneQuota) Cost(w *wl, _ map[string]string) flavor.Amounts {
	if w.Spec.LocalQueue == "other" {
		return nil
	}
	return flavor.In("quota", w.Spec.PodSets[0].Requests)
}

func TestATeamAtItsQuotaPreemptsItsOwn(t *testing.T) {
	full := func(freed *metav1.Time) builder {
		return job("high", "cpu=2").priority(9).with(func(w *wl) {
			if w.Status.QuotaWait = (&v1alpha1.QuotaWait{Message: "full"}); freed != nil {
				builder{w}.holding("f", true, v1alpha1.HoldPlan{}).Status.Hold.QuotaFreed = freed
			}
		})
	}
	on := func(name string, priority int32) builder {
		return job(name, "cpu=2").priority(priority).running("f", "w")
	}
	stranger := func() builder { return on("stranger", -1).with(func(w *wl) { w.Spec.LocalQueue = "other" }) }
	with := func(free string) func(*scene) {
		return edits(preempting, func(v *scene) { v.Tenants = oneQuota{free} })
	}
	big := flavors(flavorOf("f", "cpu=100"))
	runPlans(t, map[string]planCase{
		"its lowest priority goes, and no stranger": {flavors: big, edit: with("cpu=0"), jobs: jobs(stranger(), on("low", 0), on("mid", 1), full(nil)), want: want{"low": preempted}},
		"not if that would not be enough":           {flavors: big, edit: with("cpu=-1"), jobs: jobs(stranger(), on("low", 0), full(nil)), want: want{}},
		"not if the room is only held for others":   {flavors: big, edit: with("cpu=2"), jobs: jobs(on("low", 0), full(nil)), want: want{}},
		"not while a victim stops":                  {flavors: big, edit: with("cpu=0"), jobs: jobs(on("low", 0).evicted(), on("mid", 1), full(nil)), want: want{}},
		"not while its totals may lag":              {flavors: big, edit: with("cpu=0"), jobs: jobs(on("mid", 1), full(after(-time.Second))), want: want{}},
		"but again if another has had the room":     {flavors: big, edit: with("cpu=0"), jobs: jobs(on("mid", 1), full(after(-time.Minute))), want: want{"mid": preempted}},
	})
}

func TestAWorkerThatDoesNotAnswerHoldsNobodyUp(t *testing.T) {
	for ago, c := range map[time.Duration]struct{ smallStarts, abandoned bool }{0: {}, planExpected: {smallStarts: true}, planTimeout: {true, true}} {
		large := job("large", "gpu=8").holding("f", false, v1alpha1.HoldPlan{})
		large.Status.Hold.Plan, large.Status.Hold.Time = nil, *after(-ago)
		v := snapshotOf(ample, large, job("small", "gpu=1"))
		edits(backfill(0), offering(offer(4)))(v)
		d := v.decide()
		if abandoned := len(d.Holds) == 1 && len(d.Holds[0].Status.Refusals) == 1; (d.Admitted == 1) != c.smallStarts || abandoned != c.abandoned {
			t.Errorf("after %s, %d Jobs start and the hold is abandoned: %t", ago, d.Admitted, abandoned)
		}
	}
}
