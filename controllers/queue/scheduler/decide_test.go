package scheduler

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/order"
	"github.com/shardfleet/shardfleet/internal/kube/events"
)

type (
	wl   = v1alpha1.QueuedWorkload
	want = map[string]string
)

const (
	noRoom    = events.ReasonWaitingForRoom
	preempted = v1alpha1.EvictionPreempted
)

type planCase struct {
	// flavors defaults to "f", with cpu 4.
	flavors []v1alpha1.Flavor
	jobs    []builder
	edit    func(*scene)
	want    want
	// says is part of the last waiter's message.
	says string
}

func runPlans(t *testing.T, cases map[string]planCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if c.flavors == nil {
				c.flavors = flavors(flavorOf("f", "cpu=4"))
			}
			v := snapshotOf(c.flavors, c.jobs...)
			if c.edit != nil {
				c.edit(v)
			}
			p := v.conclude()
			got := verdicts(p)
			for _, w := range v.Workloads {
				if wait := w.Status.QuotaWait; wait != nil && wait.Preempting && wait.RoomSince == nil && wait.Message == "" {
					got[w.Name] += "asks for " + wait.Flavors["set0"]
				} else if hold := w.Status.Hold; hold != nil && !hold.Preempting {
					got[w.Name] += " holding " + hold.Cluster.Name
				}
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			var message string
			for _, w := range p.Waiting {
				message = w.Message()
			}
			if !strings.Contains(message, c.says) {
				t.Errorf("the message is %q, want it to hold %q", message, c.says)
			}
		})
	}
}

func strict(v *scene)     { v.Queue.Spec.QueueingStrategy = v1alpha1.StrictFIFO }
func preempting(v *scene) { v.Queue.Spec.Preemption.WithinQueue = v1alpha1.PreemptLowerPriority }

func workers(clusters ...v1alpha1.RemoteCluster) func(*scene) {
	return func(v *scene) { v.Clusters = clusters }
}

func TestOrder(t *testing.T) {
	runPlans(t, map[string]planCase{
		"priority comes before age, and age before name": {
			jobs: jobs(job("z", "cpu=2"), job("a", "cpu=2"), job("urgent", "cpu=2").priority(1)),
			want: want{"urgent": "f@w", "z": "f@w", "a": noRoom},
			says: `waiting for ClusterQueue "q": needs cpu 2 in flavor "f", 0 of 4 free`,
		},
		"BestEffortFIFO lets a small Job pass": {
			jobs: jobs(job("a", "cpu=3"), job("b", "cpu=3"), job("c", "cpu=1")),
			want: want{"a": "f@w", "b": noRoom, "c": "f@w"},
		},
		"StrictFIFO does not": {
			jobs: jobs(job("a", "cpu=3"), job("b", "cpu=3"), job("c", "cpu=1")), edit: strict,
			want: want{"a": "f@w", "b": noRoom, "c": noRoom}, says: "a Job ahead of this one",
		},
		"a Job that waits for anything but room blocks nobody": {
			jobs: jobs(
				job("huge", "cpu=5"), job("gpu", "gpu=1"), job("nowhere", "cpu=1").selecting("region=mars"),
				job("suspended", "cpu=4").with(func(w *wl) { w.Spec.Suspended = true }),
				job("backoff", "cpu=4").with(func(w *wl) { w.Status.NotBefore = &metav1.Time{Time: epoch.Add(2 * time.Hour)} }),
				job("quota", "cpu=4").with(func(w *wl) { w.Status.QuotaWait = &v1alpha1.QuotaWait{} }),
				job("unknown", "cpu=4").with(func(w *wl) { w.Spec.LocalQueue = "unknown" }),
				job("last", "cpu=4")),
			edit: strict,
			want: want{"huge": events.ReasonInadmissible, "gpu": events.ReasonInadmissible, "nowhere": events.ReasonNoWorker, "last": "f@w"},
		},
		"a Job is back once its backoff has ended or its ClusterQuota has room": {
			jobs: jobs(
				job("backoff", "cpu=1").with(func(w *wl) { w.Status.NotBefore = &metav1.Time{Time: epoch} }),
				job("quota", "cpu=1").with(func(w *wl) { w.Status.QuotaWait = &v1alpha1.QuotaWait{RoomSince: &metav1.Time{Time: epoch}} })),
			want: want{"backoff": "f@w", "quota": "f@w"},
		},
		"a finished Job holds nothing": {
			jobs: jobs(job("done", "cpu=4").running("f", "w").with(func(w *wl) { w.Status.Outcome = &v1alpha1.Outcome{} }), job("a", "cpu=4")),
			want: want{"a": "f@w"},
		},
		"no namespace selector selects none": {
			jobs: jobs(job("a", "cpu=1")), edit: func(v *scene) { v.Queue.Spec.NamespaceSelector = nil },
			want: want{"a": events.ReasonNamespaceNotSelected}, says: `does not select namespace "team"`,
		},
		"a queue on the hub needs no worker": {
			jobs: jobs(job("a", "cpu=1")), edit: func(v *scene) { v.Queue.Spec.RunOn, v.Clusters = v1alpha1.RunOnHub, nil },
			want: want{"a": "f"},
		},
	})
}

func TestFlavors(t *testing.T) {
	gpuFirst := flavors(flavorOf("a100", "cpu=8 gpu=4"), flavorOf("plain", "cpu=2"))
	models := flavors(onModel(flavorOf("a", "cpu=4")), onModel(flavorOf("b", "cpu=4")))
	requiring := func(terms ...[]corev1.NodeSelectorRequirement) corev1.PodSpec {
		required := &corev1.NodeSelector{}
		for _, term := range terms {
			required.NodeSelectorTerms = append(required.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchExpressions: term})
		}
		return corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}}
	}
	notA := corev1.NodeSelectorRequirement{Key: "model", Operator: corev1.NodeSelectorOpNotIn, Values: []string{"a"}}
	zoned := corev1.NodeSelectorRequirement{Key: "zone", Operator: corev1.NodeSelectorOpExists}

	runPlans(t, map[string]planCase{
		"flavors fill in order": {
			flavors: models, jobs: jobs(job("1", "cpu=3"), job("2", "cpu=3"), job("3", "cpu=3")),
			want: want{"1": "a@w", "2": "b@w", "3": noRoom},
			says: `needs cpu 3 in flavor "a", 1 of 4 free; or cpu 3 in flavor "b", 1 of 4 free`,
		},
		"a CPU driver passes over a GPU flavor": {
			flavors: gpuFirst, jobs: jobs(job("train", "cpu=1").and(4, "cpu=1 gpu=1")), want: want{"train": "plain+a100@w"},
		},
		"and takes it as a last resort": {
			flavors: gpuFirst, jobs: jobs(job("train", "cpu=3").and(4, "cpu=1 gpu=1")), want: want{"train": "a100+a100@w"},
		},
		"a driver that costs nothing never does": {
			flavors: flavors(flavorOf("a100", "gpu=4")), jobs: jobs(job("train", "cpu=1").and(4, "gpu=1")), want: want{"train": "+a100@w"},
		},
		"all pod sets get flavors of one worker": {
			flavors: flavors(inRegion("us", flavorOf("us", "cpu=4")), inRegion("eu", flavorOf("eu", "cpu=4")), inRegion("eu", flavorOf("a100", "gpu=4"))),
			jobs:    jobs(job("train", "cpu=1").and(1, "gpu=1")), edit: workers(cluster("east", "us", bigNode), cluster("west", "eu", bigNode)),
			want: want{"train": "eu+a100@west"},
		},
		"pod sets of one flavor add up": {
			jobs: jobs(job("a", "cpu=3").and(1, "cpu=3")), want: want{"a": events.ReasonInadmissible}, says: "together",
		},
		"a node selector rules flavors out": {
			flavors: models,
			jobs: jobs(job("1", "cpu=1").pod(corev1.PodSpec{NodeSelector: map[string]string{"model": "b", "zone": "x"}}),
				job("2", "cpu=1").pod(corev1.PodSpec{NodeSelector: map[string]string{"model": "c"}})),
			want: want{"1": "b@w", "2": events.ReasonInadmissible}, says: "rules out every flavor",
		},
		"so does affinity, where every term does": {
			flavors: models,
			jobs: jobs(job("1", "cpu=1").pod(requiring([]corev1.NodeSelectorRequirement{notA, zoned})),
				job("2", "cpu=1").pod(requiring([]corev1.NodeSelectorRequirement{notA}, []corev1.NodeSelectorRequirement{zoned}))),
			want: want{"1": "b@w", "2": "a@w"},
		},
		"a flavor's taints must be tolerated": {
			flavors: models, edit: func(v *scene) {
				v.Queue.Spec.Flavors = flavors(models[0], models[1])
				v.Queue.Spec.Flavors[0].NodeTaints = []corev1.Taint{{Key: "spot", Effect: corev1.TaintEffectNoSchedule}}
			},
			jobs: jobs(job("1", "cpu=1"), job("2", "cpu=1").pod(corev1.PodSpec{Tolerations: []corev1.Toleration{{Key: "spot", Operator: corev1.TolerationOpExists}}})),
			want: want{"1": "b@w", "2": "a@w"},
		},
		"an unlisted resource is free": {jobs: jobs(job("a", "cpu=1 memory=50Gi gpu=0")), want: want{"a": "f@w"}},
		"unless it is extended": {
			jobs: jobs(job("a", "cpu=1 gpu=1")), want: want{"a": events.ReasonInadmissible}, says: "example.com/gpu, which no flavor lists",
		},
		"or a device claim": {
			jobs: jobs(job("a", "cpu=1").pod(corev1.PodSpec{ResourceClaims: []corev1.PodResourceClaim{{Name: "tpu"}}})),
			want: want{"a": events.ReasonInadmissible}, says: `device claim "tpu"`,
		},
		"a flavor has none of what only others list": {
			flavors: flavors(flavorOf("plain", "cpu=4"), flavorOf("a100", "gpu=4")), jobs: jobs(job("a", "cpu=1 gpu=1")),
			want: want{"a": events.ReasonInadmissible}, says: `cpu 1 in flavor "a100", whose quota is 0`,
		},
		"pods can be limited": {
			flavors: flavors(flavorOf("f", "pods=3")), jobs: jobs(job("a", "").times(2), job("b", "").times(2)), want: want{"a": "f@w", "b": noRoom},
		},
		"a cost too large for an integer does not wrap round": {
			flavors: flavors(flavorOf("f", "memory=1Ti")), jobs: jobs(job("a", "memory=4Ei").times(1 << 30)), want: want{"a": events.ReasonInadmissible},
		},
	})
}

func TestPlacement(t *testing.T) {
	three := workers(cluster("x", "eu", "cpu=10"), cluster("y", "eu", "cpu=40"), cluster("z", "us", "cpu=10"))
	spoiled := func(spoil func(*v1alpha1.RemoteCluster), says string) planCase {
		return planCase{jobs: jobs(job("a", "cpu=1")), edit: func(v *scene) { spoil(&v.Clusters[0]) }, want: want{"a": events.ReasonNoWorker}, says: says}
	}
	runPlans(t, map[string]planCase{
		"load is relative to size": {
			flavors: flavors(flavorOf("f", "cpu=40")), edit: three,
			jobs: jobs(job("1", "cpu=2").running("f", "x"), job("2", "cpu=4").running("f", "y"), job("3", "cpu=3").running("f", "z"),
				job("a", "cpu=6"), job("b", "cpu=1")),
			want: want{"a": "f@y", "b": "f@x"},
		},
		"the flavor's selector and the Job's both apply": {
			flavors: flavors(inRegion("eu", flavorOf("eu", "cpu=4")), inRegion("us", flavorOf("us", "cpu=4"))), edit: three,
			jobs: jobs(job("a", "cpu=1").selecting("region!=eu")), want: want{"a": "us@z"},
		},
		"a Job without a flavor stays on the queue's workers": {
			flavors: flavors(inRegion("us", flavorOf("a100", "gpu=4"))), edit: three,
			jobs: jobs(job("a", "cpu=1"), job("b", "cpu=1"), job("c", "cpu=1").selecting("region=eu")),
			want: want{"a": "@z", "b": "@z", "c": events.ReasonNoWorker}, says: "has the flavors that it needs",
		},
		"a failed start leads elsewhere, even to a later flavor": {
			flavors: flavors(inRegion("eu", flavorOf("eu", "cpu=4")), inRegion("us", flavorOf("us", "cpu=4"))), edit: three,
			jobs: jobs(job("a", "cpu=1").avoiding("x", "y")), want: want{"a": "us@z"},
		},
		"and after all have failed, to the one that did longest ago": {
			edit: three, jobs: jobs(job("a", "cpu=1").avoiding("x", "z", "y", "x")), want: want{"a": "f@z"},
		},
		"only a worker with a node that is large enough will do": {
			flavors: flavors(flavorOf("f", "cpu=100")), edit: three, jobs: jobs(job("a", "cpu=11"), job("b", "cpu=41")),
			want: want{"a": "f@y", "b": events.ReasonNoWorker}, says: "y: needs a node with 41 free cpu; even when empty, it has none",
		},
		"not an unschedulable one": spoiled(func(c *v1alpha1.RemoteCluster) { c.Spec.Unschedulable = true }, "w: it is unschedulable"),
		"not an inactive one":      spoiled(func(c *v1alpha1.RemoteCluster) { c.Status.Conditions = nil }, "w: it is not Active"),
		"not a deleted one":        spoiled(func(c *v1alpha1.RemoteCluster) { c.DeletionTimestamp = &metav1.Time{} }, "w: it is being deleted"),
		"no worker at all":         {jobs: jobs(job("a", "cpu=1")), edit: workers(), want: want{"a": events.ReasonNoWorker}, says: "there is no RemoteCluster"},
		"a bad selector is not taken for none": {
			jobs: jobs(job("a", "cpu=1").selecting("region in")), want: want{"a": events.ReasonInadmissible}, says: "cluster selector is not valid",
		},
	})
}

func TestPreemption(t *testing.T) {
	eight := flavors(flavorOf("f", "cpu=8"))
	on := func(name, requests string, priority int32) builder {
		return job(name, requests).priority(priority).running("f", "w")
	}
	fullIn := func(flavor string, b builder) builder {
		return b.with(func(w *wl) { w.Status.QuotaWait = &v1alpha1.QuotaWait{FullFlavors: []string{flavor}} })
	}
	high := func(requests string) builder { return job("high", requests).priority(9).cleared() }
	runPlans(t, map[string]planCase{
		"it is off by default": {jobs: jobs(on("low", "cpu=4", 0), high("cpu=1")), want: want{"high": noRoom}},
		"nothing goes before the preemptor has room in its quotas": {
			edit: preempting, jobs: jobs(on("low", "cpu=4", 0), job("high", "cpu=1").priority(9)), want: want{"high": "asks for f"},
		},
		"a Job whose quota is full in one flavor takes free room in another, and preempts nothing": {
			flavors: flavors(flavorOf("f", "cpu=4"), flavorOf("g", "cpu=2")), edit: preempting,
			jobs: jobs(job("low", "cpu=1").running("g", "w"), fullIn("f", job("a", "cpu=1").priority(9)), fullIn("f", job("b", "cpu=1").priority(9))),
			want: want{"a": "g@w"},
		},
		"equals are safe": {edit: preempting, jobs: jobs(on("peer", "cpu=4", 9), high("cpu=1")), want: want{"high": noRoom}},
		"one large Job goes rather than several small": {
			flavors: eight, edit: preempting, jobs: jobs(on("large", "cpu=4", 0), on("s1", "cpu=2", 0), on("s2", "cpu=2", 0), high("cpu=4")),
			want: want{"large": preempted, "high": noRoom}, says: "their room is held for this one",
		},
		"unless those are of lower priority": {
			flavors: eight, edit: preempting, jobs: jobs(on("large", "cpu=4", 1), on("s1", "cpu=2", 0), on("s2", "cpu=2", 0), high("cpu=4")),
			want: want{"s1": preempted, "s2": preempted, "high": noRoom},
		},
		"a low priority whose room would not help is spared": {
			edit: preempting, jobs: jobs(on("small", "cpu=1", 0), on("large", "cpu=3", 1), high("cpu=3")),
			want: want{"large": preempted, "high": noRoom},
		},
		"of equals the newest goes": {
			edit: preempting, jobs: jobs(on("old", "cpu=2", 0), on("new", "cpu=2", 0), high("cpu=2")), want: want{"new": preempted, "high": noRoom},
		},
		"nothing goes if all would not be enough": {
			edit: preempting, jobs: jobs(on("low", "cpu=2", 0), on("peer", "cpu=2", 9), high("cpu=3")), want: want{"high": noRoom},
		},
		"free room in a later flavor comes first": {
			flavors: flavors(flavorOf("f", "cpu=4"), flavorOf("g", "cpu=4")), edit: preempting,
			jobs: jobs(on("low", "cpu=4", 0), high("cpu=4")), want: want{"high": "g@w"},
		},
		"an eviction under way is waited for, and not repeated": {
			edit: preempting, jobs: jobs(on("leaving", "cpu=2", 0).evicted(), on("low", "cpu=2", 0), high("cpu=2")), want: want{"high": noRoom},
		},
		"what is free meanwhile is held, but no more than is needed": {
			flavors: eight, edit: preempting, jobs: jobs(on("leaving", "cpu=4", 0).evicted(), high("cpu=7").holding("f", true, v1alpha1.HoldPlan{}), job("two", "cpu=2"), job("one", "cpu=1")),
			want: want{"high": noRoom, "two": noRoom, "one": "f@w"},
		},
		"two preemptors do not count on one victim": {
			edit: preempting, jobs: jobs(on("a", "cpu=2", 0), on("b", "cpu=2", 0), high("cpu=2"), job("next", "cpu=2").priority(5).cleared(), job("third", "cpu=2").priority(5).cleared()),
			want: want{"a": preempted, "b": preempted, "high": noRoom, "next": noRoom, "third": noRoom},
		},
		"a Job on a lost worker is no victim": {
			edit: preempting, jobs: jobs(on("low", "cpu=2", 1), job("lost", "cpu=2").running("f", "gone"), high("cpu=2")),
			want: want{"low": preempted, "high": noRoom},
		},
		"a Job with nowhere to run preempts nothing": {
			edit: preempting, jobs: jobs(on("low", "cpu=4", 0), high("cpu=2").selecting("region=mars")), want: want{"high": events.ReasonNoWorker},
		},
	})
}

func TestChangedQueues(t *testing.T) {
	mixed := func() []builder {
		other := func(w *wl) { w.Spec.LocalQueue = "other" }
		return jobs(job("runs", "cpu=1").running("f", "w"), job("waits", "cpu=1"),
			job("runs2", "cpu=1").running("f", "w").with(other), job("waits2", "cpu=1").with(other))
	}
	stop := func(policy v1alpha1.StopPolicy) func(*scene) {
		return func(v *scene) { v.Queue.Spec.StopPolicy = policy }
	}
	stopLocal := func(policy v1alpha1.StopPolicy) func(*scene) {
		return func(v *scene) {
			v.LocalQueues[types.NamespacedName{Namespace: "team", Name: "local"}].Spec.StopPolicy = policy
		}
	}
	invalid := func(spoil func(*v1alpha1.Flavor), says string) planCase {
		return planCase{jobs: jobs(job("a", "")), edit: func(v *scene) { spoil(&v.Queue.Spec.Flavors[0]) }, want: want{"a": events.ReasonQueueInactive}, says: says}
	}
	const inactive, drained = events.ReasonQueueInactive, v1alpha1.EvictionQueueStopped
	runPlans(t, map[string]planCase{
		"Hold": {jobs: mixed(), edit: stop(v1alpha1.StopHold), want: want{"waits": inactive, "waits2": inactive}, says: "stopPolicy is Hold"},
		"HoldAndDrain": {
			jobs: mixed(), edit: stop(v1alpha1.StopHoldAndDrain), want: want{"runs": drained, "runs2": drained, "waits": inactive, "waits2": inactive},
		},
		"Hold on a LocalQueue": {jobs: mixed(), edit: stopLocal(v1alpha1.StopHold), want: want{"waits": inactive, "waits2": "f@w"}, says: `LocalQueue "local"`},
		"HoldAndDrain on a LocalQueue": {
			jobs: mixed(), edit: stopLocal(v1alpha1.StopHoldAndDrain), want: want{"runs": drained, "waits": inactive, "waits2": "f@w"},
		},
		"a deleted queue admits and evicts nothing": {
			jobs: mixed(), edit: func(v *scene) { v.Queue.DeletionTimestamp = &metav1.Time{} }, want: want{"waits": inactive, "waits2": inactive},
		},
		"nor does one that has shrunk below its use": {
			jobs: jobs(job("runs", "cpu=6").running("f", "w"), job("a", "cpu=1")), want: want{"a": noRoom}, says: "0 of 4 free",
		},
		"a newly limited resource counts for Jobs that already run": {
			flavors: flavors(flavorOf("f", "cpu=4 memory=4Gi")),
			jobs: jobs(job("runs", "cpu=1 memory=4Gi").running("f", "w").with(func(w *wl) { w.Status.Assignment.PodSets[0].Usage = list("cpu=1") }),
				job("a", "memory=1Gi")),
			want: want{"a": noRoom},
		},
		"a negative quota":                invalid(func(f *v1alpha1.Flavor) { f.Quota = list("cpu=-1") }, "spec.flavors[0].quota[cpu]"),
		"a limit on what the quota lacks": invalid(func(f *v1alpha1.Flavor) { f.BorrowingLimit = list("gpu=1") }, "borrowingLimit[example.com/gpu]: Forbidden"),
		"a bad taint":                     invalid(func(f *v1alpha1.Flavor) { f.NodeTaints = []corev1.Taint{{Key: "k"}} }, "nodeTaints[0].effect"),
		"a bad node label":                invalid(func(f *v1alpha1.Flavor) { f.NodeLabels = map[string]string{"a b": ""} }, "spec.flavors[0].nodeLabels"),
		"a bad toleration":                invalid(func(f *v1alpha1.Flavor) { f.Tolerations = []corev1.Toleration{{Key: "k", Effect: "Never"}} }, "tolerations[0].effect"),
		"a bad selector": invalid(func(f *v1alpha1.Flavor) {
			f.ClusterSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "k", Operator: "Near"}}}
		}, "spec.flavors[0].clusterSelector"),
	})
}

func TestStatusCountsWhatIsSetAsideAndFlavorsThatAreGone(t *testing.T) {
	got := snapshotOf(flavors(flavorOf("f", "cpu=4 memory=1Gi")),
		job("runs", "cpu=1").running("f", "w"), job("old", "cpu=7").running("gone", "w"), job("next", "cpu=2"), job("waits", "cpu=2"),
	).decide()
	want := v1alpha1.QueueTotals{
		PendingWorkloads: 1, ReservingWorkloads: 3, AdmittedWorkloads: 2,
		FlavorsReservation: []v1alpha1.FlavorUsage{{Name: "f", Resources: list("cpu=3 memory=0")}, {Name: "gone", Resources: list("cpu=7")}},
		FlavorsUsage:       []v1alpha1.FlavorUsage{{Name: "f", Resources: list("cpu=1 memory=0")}, {Name: "gone", Resources: list("cpu=7")}},
	}
	if diff := cmp.Diff(want, got.Statuses["q"].QueueTotals); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestTheEarliestBackoffSetsTheRecheck(t *testing.T) {
	until := func(d time.Duration) func(*wl) {
		return func(w *wl) { w.Status.NotBefore = &metav1.Time{Time: epoch.Add(time.Hour + d)} }
	}
	p := snapshotOf(flavors(flavorOf("f", "")), job("a", "").with(until(time.Minute)), job("b", "").with(until(time.Second)), job("c", "").with(until(time.Hour))).decide()
	if p.Recheck != time.Second {
		t.Errorf("the recheck is in %s, want 1s", p.Recheck)
	}
}

// backlog is a queue with room for running Jobs, which are there, and more that wait.
func backlog(running, waiting, workers int) *scene {
	var all []builder
	for i := range running + waiting {
		b := job(fmt.Sprint("job-", i), "cpu=1 memory=1Gi")
		if i < running {
			b.running("f", fmt.Sprint("w", i%workers))
		}
		all = append(all, b)
	}
	v := snapshotOf(flavors(flavorOf("f", fmt.Sprintf("cpu=%d memory=1Pi", running))), all...)
	v.Clusters = nil
	for i := range workers {
		v.Clusters = append(v.Clusters, cluster(fmt.Sprint("w", i), "eu", bigNode))
	}
	return v
}

func TestABatchIsBoundedAndSpreadsEvenly(t *testing.T) {
	v := backlog(0, 200, 16)
	v.Queue.Spec.Flavors[0].Quota = list("cpu=1000")
	placed := map[string]int{}
	for _, entry := range v.decide().SetAside {
		placed[entry.Cluster.Name]++
	}
	for _, c := range v.Clusters {
		if placed[c.Name] != order.MaxEntries/16 {
			t.Fatalf("workers got %v, want %d each", placed, order.MaxEntries/16)
		}
	}
}
