package room

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/workload"
)

const full = "needs"

func evict(q *queued) { workload.Evict(q, v1alpha1.EvictionPreempted, "") }

func topology(annotation string) func(*queued) {
	return func(q *queued) { q.Spec.PodSets[0].Template.Annotations = map[string]string{annotation: "rack"} }
}

func TestWhatAPodTakes(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*corev1.Pod)
		want int64
	}{
		"bound":       {func(*corev1.Pod) {}, 2000},
		"terminating": {func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }, 2000},
		"pending":     {func(p *corev1.Pod) { p.Spec.NodeName = "" }, 0},
		"nominated":   {func(p *corev1.Pod) { p.Spec.NodeName, p.Status.NominatedNodeName = "", "n0" }, 2000},
		"overhead":    {func(p *corev1.Pod) { p.Spec.Overhead = amounts("cpu=1") }, 3000},
		"shrinking": {func(p *corev1.Pod) {
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", AllocatedResources: amounts("cpu=5"), Resources: &corev1.ResourceRequirements{Requests: amounts("cpu=5")}}}
		}, 5000},
	} {
		w, pod := newWorld(t, 1), newPod("p", "", "n0", amounts("cpu=2"))
		c.edit(pod)
		if w.pods.Put(pod); w.survey().usage.used["cpu"] != c.want {
			t.Errorf("%s: got %v, want %d", name, w.survey().usage.used, c.want)
		}
	}
}

func TestNothingIsDecidedBeforeTheLists(t *testing.T) {
	w := newWorld(t, 1)
	w.pods.settled = false
	w.expect(ErrNotListed.Error(), "a", 1, 1)
	if _, err := w.Hold(w.state.workloads[0]); !errors.Is(err, ErrNotListed) || w.survey() != nil {
		t.Errorf("got %v, or a survey", err)
	}
}

func TestAcceptedPodsTakeRoomOnce(t *testing.T) {
	w := newWorld(t, 3)
	w.pods.Put(newPod("foreign", "", "n0", gpus(5)))
	w.expect("n1 n2", "gang", 2, 8)
	w.expect("needs a node with 4 free a.io/gpu; w has none", "late", 1, 4)
	w.expectUsage(21, 0, 3)

	w.pods.Put(newPod("gang-0", "gang", "n1", gpus(8)))
	w.expectUsage(21, 0, 3)
	w.handOver()
	w.expectAgain(full, "late")

	// Between two of its pods, a Job keeps the room.
	w.pods.Put(newPod("gang-1", "gang", "n2", gpus(8)))
	w.expectUsage(21, 0, 3)
	w.deletePod("gang-0")
	w.expectAgain(full, "late")
	if unfit := w.survey().offer.Unfit; len(unfit) != 1 {
		t.Fatalf("the offer lists %v as unfit, want one shape", unfit)
	}

	w.edit("gang", func(q *queued) {
		q.Status.Assignment.PodSets = []v1alpha1.PodSetAssignment{{Name: "main", Count: new(int32(1))}}
	})
	if unfit := w.survey().offer.Unfit; unfit != nil {
		t.Fatalf("the offer still lists %v", unfit)
	}
	w.expectAgain("n1", "late")
}

func TestPodsAreToldApartByWhatTheyRequest(t *testing.T) {
	w := newWorld(t, 2)
	w.expect("n0", "job", 1, 8, func(q *queued) {
		q.Spec.PodSets = append([]v1alpha1.PodSet{{Name: "launcher", Count: 1, Requests: amounts("cpu=1")}}, q.Spec.PodSets...)
	})
	w.pods.Put(newPod("worker", "job", "n0", amounts(gpu+"=8 cpu=100m")))
	w.expectUsage(8, 0, 8)
}

func TestADisplacedJobGetsRoomThatReturnsBitByBit(t *testing.T) {
	w := newWorld(t, 1)
	w.run("n0", "job", 8)
	w.expectUsage(8, 0, 0)
	w.deletePod("job")
	w.pods.Put(newPod("foreign", "", "n0", gpus(4)))
	w.pods.Put(unschedulable(newPod("again", "job", "", gpus(8)), "Insufficient"))
	w.expect(full, "small", 1, 1)
	if u, _ := w.Unscheduled(w.state.workloads[0]); u.Why != "Insufficient" || !slices.Contains(w.woken, "job") {
		t.Errorf("got %+v, and woke %v", u, w.woken)
	}

	w.cordon(0, true)
	w.expectUsage(0, 0, 0)
	w.cordon(0, false)
	w.expectAgain(full, "small")

	w.cordon(0, true)
	w.expectUsage(0, 0, 0)
	w.deletePod("foreign")
	w.cordon(0, false)
	w.expectAgain(full, "small")

	w.pods.Put(unschedulable(newPod("again", "job", "", gpus(8)), "0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims"))
	w.survey()
	if u, _ := w.Unscheduled(w.state.workloads[0]); u != (Unscheduled{}) {
		t.Errorf("a pod that awaits its volume is %+v", u)
	}
}

func TestWithoutPodsThePlansCount(t *testing.T) {
	w := newWorld(t, 2)
	w.pods.Put(newPod("unseen", "", "n0", gpus(8)))
	w.pods.failure = &worker.Error{}
	w.expect("n0", "a", 1, 8)
	w.expect("n1", "b", 1, 8)
	w.handOver()
	w.expect(full, "c", 1, 8)
	w.ask("[b]", "c", "b")
	w.edit("b", evict)
	w.expectAgain(full, "c")
	w.end("b")
	w.expectAgain("n1", "c")
}

func TestAWorkerThatTakesAll(t *testing.T) {
	for _, edit := range []func(*world){
		func(w *world) { w.state.autoscaling = true },
		func(w *world) { w.site = &worker.NodeSnapshot{Failure: &worker.Error{}} },
	} {
		w := newWorld(t, 1)
		edit(w)
		var template corev1.PodTemplateSpec
		w.expect("", "gang", 4, 8, topology(v1alpha1.RequiredTopologyAnnotation))["main"].Apply(&template)
		if term := template.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]; term.TopologyKey != "rack" || len(template.Labels) != 1 {
			t.Errorf("the pods are not kept together: %+v", template)
		}
		w.submit("next", 9, 8)
		w.ask("[]", "next", "gang")
	}
}

func TestSteeringOnlyNarrows(t *testing.T) {
	w := newWorld(t, 6)
	w.run("n0", "first", 7)
	w.submit("big", 1, 8)
	w.ask("[]", "big") // It holds n1.
	allowed := func(steering Steering, own *corev1.NodeSelector) (names []string) {
		template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: own}}}}
		steering["main"].Apply(&template)
		for _, node := range w.site.Items {
			if match, _ := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: template.Spec}).Match(node); match {
				names = append(names, node.Name)
			}
		}
		return names
	}
	small, gang := w.expect("n0", "small", 1, 1), w.expect("n2 n3", "gang", 2, 8, topology(v1alpha1.RequiredTopologyAnnotation))
	firstRack := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{}, {MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "rack", Operator: "In", Values: []string{"r0"}}}}}}
	if got, want := fmt.Sprint(allowed(small, nil), allowed(small, firstRack), allowed(gang, nil)), "[n0 n2 n3 n4 n5] [n0] [n2 n3]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPreemption(t *testing.T) {
	w := newWorld(t, 3)
	w.run("n0", "a", 4)
	w.run("n0", "b", 4)
	w.run("n1", "c", 8)
	w.run("n2", "d", 8)
	w.submit("gang", 2, 8)
	w.ask("refused", "gang", "a", "c")
	w.ask("[a b c]", "gang", "a", "b", "c")

	w.edit("a", evict)
	w.end("b")
	w.expectPlan("[a c]", "gang")
	w.handOver()
	w.expect(full, "thief", 1, 1)
	w.expectUsage(20, 4, 0)

	// The pod of a victim that the hub has released is no reason to choose another.
	w.edit("gang", func(q *queued) { q.Status.Hold.Candidates = []v1alpha1.Candidate{{UID: "c"}, {UID: "d"}} })
	w.edit("a", workload.Release)
	w.expectPlan("[c]", "gang")
	w.deletePod("a")
	w.end("c")
	w.expectPlan("[]", "gang")
	w.expectAgain("n0 n1", "gang")
	w.expectUsage(24, 0, 0)
}

func TestAPlanChangesOnlyWhenItMust(t *testing.T) {
	w := newWorld(t, 3)
	w.run("n0", "a", 8)
	w.run("n1", "b", 8)
	w.run("n2", "c", 8)
	w.submit("urgent", 1, 8)
	w.ask("[a]", "urgent", "a", "b", "c")
	w.edit("urgent", func(q *queued) { slices.Reverse(q.Status.Hold.Candidates) })
	w.expectPlan("[a]", "urgent")

	w.edit("a", evict)
	stuck := newPod("a", "a", "n0", gpus(8))
	stuck.DeletionTimestamp = new(metav1.NewTime(w.time.Add(-time.Hour)))
	w.pods.Put(stuck)
	w.expectPlan("[c]", "urgent")
	w.end("b")
	w.expectPlan("[]", "urgent")

	w.edit("urgent", workload.DropHold)
	w.expectUsage(16, 0, 8)
}

func TestTwoPreemptorsDoNotCountOnOneVictim(t *testing.T) {
	w := newWorld(t, 1)
	w.run("n0", "a", 4)
	w.run("n0", "b", 4)
	for _, name := range []string{"x", "y", "z"} {
		w.submit(name, 1, 4)
	}
	w.ask("[a]", "x", "a", "b")
	w.ask("[a b]", "y", "a", "b")
	w.ask("refused", "z", "a", "b")
	w.end("a")
	w.end("b")
	w.expectAgain("n0", "y")
	w.expectAgain("n0", "x")
}

func TestBackfill(t *testing.T) {
	w := newWorld(t, 3)
	w.run("n0", "endless", 8)
	w.run("n1", "long", 8, runTime(2*time.Hour))
	w.run("n2", "short", 4, runTime(time.Hour))
	w.submit("big", 1, 8)
	w.ask("[short] 13:00", "big")

	w.expect(full, "unlimited", 1, 1)
	w.expect(full, "slow", 1, 1, runTime(61*time.Minute))
	w.run("n2", "quick", 1, runTime(time.Minute))
	w.expectPlan("[quick short] 13:00", "big")

	w.submit("bigger", 2, 8)
	w.ask("[endless long]", "bigger")
}

// Pods are bound late and where they were steered, Jobs end, and the owner changes.
func TestNoNodeIsPromisedTwice(t *testing.T) {
	for seed := range uint64(100) {
		rng, w := rand.New(rand.NewPCG(seed, 0)), newWorld(t, 4)
		sizes, unbound := map[string]int{}, map[string]string{}
		var running []string
		for step := range 100 {
			switch name := fmt.Sprint(step); rng.IntN(6) {
			case 0, 1, 2:
				sizes[name] = 1 << rng.IntN(4)
				w.submit(name, 1, sizes[name])
				if node, steering := w.propose(name); steering != nil {
					unbound[name], running = node, append(running, name)
				} else if len(unbound) == 0 && slices.ContainsFunc(w.site.Items, func(n *corev1.Node) bool { return w.pods.index.on(n.Name)[gpu] <= int64(8-sizes[name]) }) {
					t.Fatalf("seed %d: %s was declined although it fits: %s", seed, name, node)
				}
			case 3:
				for name, node := range unbound {
					if w.pods.Put(newPod(name, name, node, gpus(sizes[name]))); w.pods.index.on(node)[gpu] > 8 {
						t.Fatalf("seed %d: %s is overfull", seed, node)
					}
				}
				if clear(unbound); rng.IntN(3) == 0 {
					w.handOver()
				}
			default:
				if len(running) > 0 {
					i := rng.IntN(len(running))
					w.end(running[i])
					delete(unbound, running[i])
					running = slices.Delete(running, i, i+1)
				}
			}
		}
		sum := int64(0)
		for _, name := range running {
			sum += int64(sizes[name])
		}
		w.expectUsage(sum, 0, 32-sum)
	}
}
