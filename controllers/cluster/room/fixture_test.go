package room

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/workload"
)

const gpu = "a.io/gpu"

type queued = v1alpha1.QueuedWorkload

// amounts parses "cpu=4 memory=1Gi".
func amounts(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for pair := range strings.FieldsSeq(text) {
		name, amount, _ := strings.Cut(pair, "=")
		list[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

func gpus(count int) corev1.ResourceList { return amounts(fmt.Sprint(gpu, "=", count)) }

// world is a worker named w, with nodes n0, n1… of 8 GPUs, and the hub's Workloads for it.
type world struct {
	*Arbiter
	t     testing.TB
	time  time.Time
	site  *worker.NodeSnapshot
	state hubState
	woken []string
}

func newWorld(t testing.TB, nodes int) *world {
	w := &world{t: t, time: time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC), site: &worker.NodeSnapshot{}}
	for i := range nodes {
		name := fmt.Sprint("n", i)
		w.site.Items = append(w.site.Items, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, "rack": fmt.Sprint("r", i/2)}},
			Status:     corev1.NodeStatus{Allocatable: amounts(gpu + "=8 cpu=64 memory=512Gi pods=110")},
		})
	}
	w.handOver()
	return w
}

// handOver gives the worker a new arbiter, which knows only the pods.
func (w *world) handOver() {
	a := newArbiter("w", []string{batchv1.ControllerUidLabel})
	if a.pods.settled = true; w.Arbiter != nil {
		a.pods = w.pods
	}
	a.nodes, a.hub, a.now = func() *worker.NodeSnapshot { return w.site }, func() *hubState { return &w.state }, func() time.Time { return w.time }
	a.wake = func(key client.ObjectKey) { w.woken = append(w.woken, key.Name) }
	w.Arbiter = a
}

func (w *world) cordon(node int, cordoned bool) {
	items := slices.Clone(w.site.Items)
	items[node] = items[node].DeepCopy()
	items[node].Spec.Unschedulable = cordoned
	w.site = &worker.NodeSnapshot{Items: items}
}

func newPod(name, job, node string, requests corev1.ResourceList) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main"}}}}
	if pod.Spec.Containers[0].Resources.Requests = requests; job != "" {
		pod.Labels = map[string]string{batchv1.ControllerUidLabel: "copy-" + job}
	}
	return pod
}

func unschedulable(pod *corev1.Pod, message string) *corev1.Pod {
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: message}}
	return pod
}

func (w *world) deletePod(name string) { w.pods.Delete(newPod(name, "", "", nil)) }

// edit replaces a Workload, as the cache would.
func (w *world) edit(name string, change func(*queued)) *queued {
	i := slices.IndexFunc(w.state.workloads, func(q *queued) bool { return q.Name == name })
	q := w.state.workloads[i].DeepCopy()
	change(q)
	q.ResourceVersion += "+"
	w.state.workloads[i] = q
	return q
}

// submit adds a waiting Workload.
func (w *world) submit(name string, pods int32, each int, edits ...func(*queued)) {
	q := &queued{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
	q.Spec.Job.UID, q.Spec.PodSets = types.UID("job-"+name), []v1alpha1.PodSet{{Name: "main", Count: pods, Requests: gpus(each)}}
	for _, edit := range edits {
		edit(q)
	}
	w.state.workloads = append(w.state.workloads, q)
}

func runTime(d time.Duration) func(*queued) {
	return func(q *queued) { q.Spec.MaxRunTime = &metav1.Duration{Duration: d} }
}

// propose assigns a Workload, and records its copy or gives it back. It returns the preferred nodes, or the refusal.
func (w *world) propose(name string) (string, Steering) {
	w.time = w.time.Add(time.Second)
	q := w.edit(name, func(q *queued) {
		workload.Assign(q, &v1alpha1.Assignment{Time: metav1.NewTime(w.time), Cluster: &v1alpha1.ClusterReference{Name: "w"}, Charged: true})
	})
	steering, err := w.Admit(q)
	if err != nil {
		w.edit(name, workload.Release)
		return err.Error(), nil
	}
	uid := types.UID("copy-" + name)
	w.edit(name, func(q *queued) { workload.RecordCopy(q, uid, "", w.Record(q, uid), w.time) })
	var nodes []string
	for _, term := range steering["main"].preferred {
		nodes = append(nodes, term.Preference.MatchExpressions[0].Values...)
	}
	return strings.Join(nodes, " "), steering
}

// expect submits and proposes a Job.
func (w *world) expect(want, name string, pods int32, each int, edits ...func(*queued)) Steering {
	w.t.Helper()
	w.submit(name, pods, each, edits...)
	return w.expectAgain(want, name)
}

func (w *world) expectAgain(want, name string) Steering {
	w.t.Helper()
	got, steering := w.propose(name)
	if !strings.HasPrefix(got, want) || steering != nil && got != want {
		w.t.Fatalf("%s: got %q, want %q", name, got, want)
	}
	return steering
}

// run starts a Job of one pod, which must be steered to node.
func (w *world) run(node, name string, each int, edits ...func(*queued)) {
	w.t.Helper()
	w.expect(node, name, 1, each, edits...)
	w.pods.Put(newPod(name, name, node, gpus(each)))
}

func (w *world) end(name string) {
	w.deletePod(name)
	w.edit(name, workload.Release)
}

// ask has a Workload ask for a hold, by preemption if it names candidates, and checks the answer.
func (w *world) ask(want, name string, candidates ...types.UID) {
	w.t.Helper()
	w.edit(name, func(q *queued) {
		hold := &v1alpha1.Hold{Cluster: &v1alpha1.ClusterReference{Name: "w"}, Preempting: len(candidates) > 0}
		for _, uid := range candidates {
			hold.Candidates = append(hold.Candidates, v1alpha1.Candidate{UID: uid})
		}
		workload.HoldRoom(q, hold)
	})
	w.expectPlan(want, name)
}

func (w *world) expectPlan(want, name string) {
	w.t.Helper()
	got := "refused"
	if plan, err := w.Hold(w.edit(name, func(*queued) {})); err == nil {
		w.edit(name, func(q *queued) { workload.PlanHold(q, plan) })
		if got = fmt.Sprint(plan.WaitsFor); plan.Until != nil {
			got += plan.Until.Format(" 15:04")
		}
	} else {
		w.edit(name, workload.DropHold)
	}
	if got != want {
		w.t.Fatalf("the hold of %s: got %q, want %q", name, got, want)
	}
}

func (w *world) expectUsage(used, held, free int64) {
	w.t.Helper()
	u := w.survey().usage
	if got, want := [3]int64{u.used[gpu], u.held[gpu], u.free[gpu]}, [3]int64{used, held, free}; got != want {
		w.t.Fatalf("used, held and free GPUs are %v, want %v", got, want)
	}
}
