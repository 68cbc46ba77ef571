package bench

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

const (
	gpu         = "nvidia.com/gpu"
	urgentClass = "urgent"
	// lastCall is how long after the last arrival a run ends, if some Jobs have still not started.
	lastCall = 14 * time.Minute
)

var gpuSite = siteOptions{namespaces: 1, slots: ample, runJobs: true, gpus: true}

// BenchmarkPlacement gives one mix of GPU Jobs to each system.
func BenchmarkPlacement(b *testing.B) {
	var peer, topologyPeer, strictPeer float64
	b.Run("multikueue", func(b *testing.B) { peer = placeOnKueue(b, "BestEffortFIFO", false) })
	b.Run("with-topology", func(b *testing.B) { topologyPeer = placeOnKueue(b, "BestEffortFIFO", true) })
	b.Run("and-strict", func(b *testing.B) { strictPeer = placeOnKueue(b, "StrictFIFO", true) })
	b.Run("shardfleet", func(b *testing.B) {
		wait := placeOnFleet(b)
		compare(b, wait, peer, "wait-of-peer")
		compare(b, wait, topologyPeer, "wait-of-topology-peer")
		compare(b, wait, strictPeer, "wait-of-strict-peer")
	})
}

// placeOnFleet leaves the strategy at the build's default.
func placeOnFleet(b *testing.B) float64 {
	opts := gpuSite.clusters()
	opts.ReplicaFlags = []string{"--start-backoff=1s"}
	s := newFleetSite(b, start(b, opts), 2)
	s.addNamespaces(b, gpuSite.namespaces)
	s.shapeWorkers(b)
	must(b, s.JoinWorkers(b.Context()))
	s.Create(s.Hub, &v1alpha1.ClusterQueue{ObjectMeta: named("", queue), Spec: v1alpha1.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{},
		Flavors:           []v1alpha1.Flavor{{Name: "default", Quota: corev1.ResourceList{gpu: amount(usableGPUs())}}},
		Preemption:        v1alpha1.Preemption{WithinQueue: v1alpha1.PreemptLowerPriority},
		Backfill:          v1alpha1.BackfillPolicy{HoldAfter: &metav1.Duration{Duration: holdAfter / time.Duration(*shrink)}},
		Start:             v1alpha1.StartPolicy{Timeout: &metav1.Duration{Duration: startTimeout}, MaxAttempts: ample},
	}}, &v1alpha1.LocalQueue{ObjectMeta: named(s.namespaces[0], queue), Spec: v1alpha1.LocalQueueSpec{ClusterQueue: queue}})
	s.awaitWebhook(b)
	return s.place(b)
}

// placeOnKueue gives each worker's queue the GPUs that are usable there. With topology, it also knows what
// is free on each node.
func placeOnKueue(b *testing.B, strategy string, topology bool) float64 {
	s := startKueue(b, gpuSite, 0)
	s.shapeWorkers(b)
	for i, cluster := range s.Clusters() {
		queue := struct {
			Namespace, Strategy string
			GPUs                int
			Worker, Topology    bool
		}{s.namespaces[0], strategy, usableGPUs(), i > 0, i > 0 && topology}
		if queue.Worker {
			queue.GPUs = gpuWorkers[i-1].usable()
		}
		must(b, cluster.ApplyFile(b.Context(), render(b, "gpus.yaml", queue)))
	}
	enqueue := s.enqueue
	s.enqueue = func(job *batchv1.Job) { enqueue(job); job.Labels[v1alpha1.KueueQueueLabel] = "gpus" }

	began := time.Now()
	wait, most := s.place(b), 0.0
	for _, worker := range s.Workers {
		most = max(most, throttledRequests(b, worker))
	}
	b.ReportMetric(most/time.Since(began).Seconds(), "throttled-requests/s")
	return wait
}

// A worker's own Kueue reads Workloads from its cache, and neither makes nor deletes those of the hub's Jobs.
var hubsRequests = regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="workloads".*verb="(?:GET|POST|DELETE)".*\} (\d+)$`)

// throttledRequests counts those that have passed the peer's busiest rate limit, which allows 5 a second.
func throttledRequests(b *testing.B, worker *controlplane.Cluster) (total float64) {
	metrics, err := worker.Clientset.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(b.Context())
	must(b, err)
	for _, match := range hubsRequests.FindAllSubmatch(metrics, -1) {
		n, err := strconv.ParseFloat(string(match[1]), 64)
		must(b, err)
		total += n
	}
	return total
}

func gpuPodSpec(gpus int) corev1.PodSpec {
	spec := podSpec()
	spec.Containers[0].Resources.Requests[gpu] = amount(gpus)
	spec.Containers[0].Resources.Limits = corev1.ResourceList{gpu: amount(gpus)}
	return spec
}

// shapeWorkers makes the workers unequal, and gives them their foreign load.
func (s *site) shapeWorkers(b *testing.B) {
	for _, cluster := range s.Clusters() {
		// Only queues evict, and not the workers' schedulers.
		s.Create(cluster, &schedulingv1.PriorityClass{ObjectMeta: named("", urgentClass), Value: 100, PreemptionPolicy: new(corev1.PreemptNever)})
	}
	for i, worker := range s.Workers {
		var nodes corev1.NodeList
		must(b, worker.Client.List(b.Context(), &nodes))
		for _, node := range nodes.Items[gpuWorkers[i].nodes:] {
			must(b, worker.Client.Delete(b.Context(), &node))
		}
		foreign := &corev1.Pod{ObjectMeta: named(metav1.NamespaceDefault, "foreign"), Spec: gpuPodSpec(gpuWorkers[i].foreign)}
		foreign.Spec.NodeName = nodes.Items[0].Name
		s.Create(worker, foreign)
	}
}

func (s *site) gpuJob(j gpuJob) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: named(s.namespaces[0], j.name)}
	s.enqueue(job)
	// Users ask for more time than they need.
	job.Annotations = map[string]string{v1alpha1.MaxRunTimeAnnotation: max(j.length*5/4, j.length+5*time.Second).Round(time.Second).String()}
	job.Spec.Parallelism, job.Spec.Completions = new(int32(j.pods())), new(int32(j.pods()))
	job.Spec.Template.Spec = gpuPodSpec(j.gpus / j.pods())
	if j.urgent {
		job.Spec.Template.Spec.PriorityClassName = urgentClass
	}
	if j.pods() == 1 {
		job.Spec.Template.Annotations = map[string]string{controlplane.RunFor: j.length.String()}
	}
	return job
}

func largest(j gpuJob) bool { return j.gpus == 16 }

// place runs the mix until no Job waits, and returns the largest Jobs' p95 wait in seconds. It measures busy
// GPUs from the end of the first deck to the last arrival.
func (s *site) place(b *testing.B) float64 {
	_, err := s.run(b.Context(), s.gpuJob(gpuJob{name: "first", gpus: 1, length: time.Millisecond}))
	must(b, err)
	awaitQuiet(b, s.Env, 2*time.Second)

	o := &sharedOccupancy{occupancy: occupancy{jobs: map[string]*occupant{}, now: time.Now()}}
	for _, worker := range s.Workers {
		background(b, func(ctx context.Context) {
			listwatch.Run(ctx, listwatch.Of(worker.Client, &corev1.Pod{}), podFeed{o, b, worker})
		})
	}
	jobs, due := mix(), time.Now()
	for i, j := range jobs {
		due = due.Add(j.gap)
		time.Sleep(time.Until(due))
		o.mu.Lock()
		o.submit(j, time.Now())
		o.measuring = i >= len(deck) && i < len(jobs)-1
		o.mu.Unlock()
		s.Create(s.Hub, s.gpuJob(j))
	}
	eventually(b, "every Job to start", func(context.Context) error {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.advance(time.Now()); o.waiting() > 0 && time.Since(due) < lastCall/time.Duration(*shrink) {
			return fmt.Errorf("%d wait", o.waiting())
		}
		return nil
	})
	for _, controller := range s.controllers {
		must(b, controller.Alive())
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	wait := o.wait(95, largest).Seconds()
	for unit, figure := range map[string]float64{
		"of-gpus":           o.busyGPUs() / float64(usableGPUs()),
		"backlog-s":         o.backlog.Seconds(),
		"partial-gang-s":    o.longestPartial.Seconds(),
		"evictions":         float64(len(o.evictions)),
		"futile-evictions":  float64(o.futileEvictions()),
		"largest-p95-s":     wait,
		"smallest-p95-s":    o.wait(95, func(j gpuJob) bool { return j.gpus == 1 }).Seconds(),
		"urgent-p95-s":      o.wait(95, func(j gpuJob) bool { return j.urgent }).Seconds(),
		"jobs-left-waiting": float64(o.waiting()),
	} {
		b.ReportMetric(figure, unit)
	}
	return wait
}

type sharedOccupancy struct {
	mu sync.Mutex // guards the rest
	occupancy
}

// A podFeed passes on one worker's pods. A gang does no work until it is whole, so only then are its pods told when to end.
type podFeed struct {
	*sharedOccupancy
	b      *testing.B
	worker *controlplane.Cluster
}

func (f podFeed) Put(pod *corev1.Pod)    { f.note(pod, false) }
func (f podFeed) Delete(pod *corev1.Pod) { f.note(pod, true) }

func (f podFeed) Replace(pods []*corev1.Pod, _ string) {
	for _, pod := range pods {
		f.Put(pod)
	}
}

func (f podFeed) note(pod *corev1.Pod, gone bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	gang := f.observe(f.worker.Name, pod, gone, time.Now())
	if gang == nil || gang.pods() == 1 {
		return
	}
	for _, pod := range gang.bound {
		err := f.worker.Client.Patch(f.b.Context(), pod.DeepCopy(), controlplane.MergePatch(`{"metadata": {"annotations": {%q: %q}}}`, controlplane.RunFor, gang.length))
		if client.IgnoreNotFound(err) != nil && !errors.Is(err, context.Canceled) {
			f.b.Error(err)
		}
	}
}
