package bench

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/process"
)

const (
	workers = 3
	// queue names the ClusterQueue, and the LocalQueue in every namespace.
	queue = "main"
)

// A site is a hub and workers on which some system takes Jobs from one to the others. With no workers, the hub runs them.
type site struct {
	*fleettest.Env
	namespaces []string
	// controllers is every process of that system.
	controllers []*process.Process
	// enqueue marks a Job as that system's.
	enqueue func(*batchv1.Job)
	// started has the copies that are not suspended.
	started *arrivals
}

// siteOptions describes the work, which is the same for every system.
type siteOptions struct {
	namespaces int
	// slots is how many Jobs the queue has room for.
	slots int
	// runJobs gives workers a Job controller and nodes.
	runJobs bool
	// gpus gives each as many nodes with GPUs as the largest of gpuWorkers has.
	gpus bool
}

func (o siteOptions) clusters() fleet.Options {
	opts := fleet.Options{Workers: workers}
	if o.runJobs {
		opts.Worker = controlplane.Options{Controllers: []string{"job-controller", "garbage-collector-controller"}, Nodes: 1}
	}
	if o.gpus {
		opts.Worker.Nodes, opts.Worker.NodeSize = gpuWorkers[workers-1].nodes, corev1.ResourceList{gpu: amount(gpusPerNode)}
		opts.Worker.NodeLabels = map[string]string{"example.com/pool": "gpus"}
	}
	return opts
}

func newSite(b *testing.B, env *fleettest.Env) *site {
	runners := env.Workers
	if len(runners) == 0 {
		runners = env.Clusters()
	}
	return &site{Env: env, started: watchFor(b, &batchv1.Job{}, isStarted, runners...)}
}

func isStarted(job *batchv1.Job) bool { return !ptr.Deref(job.Spec.Suspend, false) }

func (s *site) addNamespace(b *testing.B, name string) {
	s.namespaces = append(s.namespaces, name)
	for _, cluster := range s.Clusters() {
		must(b, cluster.Client.Create(b.Context(), &corev1.Namespace{ObjectMeta: named("", name)}))
	}
}

func (s *site) addNamespaces(b *testing.B, n int) {
	for i := range n {
		s.addNamespace(b, fmt.Sprint("team-", i))
	}
}

// job returns the i-th of some Jobs that are dealt to the namespaces in turn.
func (s *site) job(prefix string, i int) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: named(s.namespaces[i%len(s.namespaces)], fmt.Sprint(prefix, "-", i))}
	job.Spec.Template.Spec = podSpec()
	s.enqueue(job)
	return job
}

// run submits a Job, and returns how long it took to start.
func (s *site) run(ctx context.Context, job *batchv1.Job) (time.Duration, error) {
	began := time.Now()
	if err := createPersistently(ctx, s.Hub.Client, job); err != nil {
		return 0, err
	}
	at, err := s.started.of(ctx, client.ObjectKeyFromObject(job))
	return at.Sub(began), err
}

// warmUp starts a Job from each namespace.
func (s *site) warmUp(b *testing.B) {
	each(b, len(s.namespaces), func(ctx context.Context, i int) error {
		_, err := s.run(ctx, s.job("first", i))
		return err
	})
	awaitQuiet(b, s.Env, 2*time.Second)
}

// startShardfleet runs two replicas with their defaults, webhooks and policies.
func startShardfleet(b *testing.B, opts siteOptions) *site {
	s := newFleetSite(b, start(b, opts.clusters()), 2)
	for _, worker := range s.Workers {
		s.join(b, worker.Name, worker)
	}
	s.addNamespaces(b, opts.namespaces)
	s.addQueue(b, queue, opts.slots, s.namespaces...)
	s.awaitWebhook(b)
	return s
}

func newFleetSite(b *testing.B, env *fleettest.Env, replicas int) *site {
	s := newSite(b, env)
	s.enqueue = func(job *batchv1.Job) { job.Labels = map[string]string{v1alpha1.QueueLabel: queue} }
	for _, r := range env.LaunchN(replicas) {
		s.controllers = append(s.controllers, r.Process)
	}
	return s
}

const workerLabel = "example.com/worker"

var ampleNode = corev1.ResourceList{corev1.ResourceCPU: amount(ample), corev1.ResourceMemory: resource.MustParse("1Pi"), corev1.ResourcePods: amount(ample)}

// join gives a worker that has no nodes one with ample room, on which nothing runs.
func (s *site) join(b *testing.B, name string, worker *controlplane.Cluster) {
	var nodes corev1.NodeList
	if must(b, worker.Client.List(b.Context(), &nodes)); len(nodes.Items) == 0 {
		s.Create(worker, &corev1.Node{ObjectMeta: named("", "ample"), Status: corev1.NodeStatus{
			Capacity: ampleNode, Allocatable: ampleNode, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}})
	}
	must(b, s.Join(b.Context(), name, s.Kubeconfig(worker, worker.Addr)))
	must(b, s.Hub.Client.Patch(b.Context(), &v1alpha1.RemoteCluster{ObjectMeta: named("", name)},
		controlplane.MergePatch(`{"metadata": {"labels": {%q: %q}}}`, workerLabel, worker.Name)))
}

func (s *site) addQueue(b *testing.B, name string, slots int, namespaces ...string) {
	must(b, s.Hub.Client.Create(b.Context(), &v1alpha1.ClusterQueue{ObjectMeta: named("", name), Spec: v1alpha1.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{},
		Flavors:           []v1alpha1.Flavor{{Name: "default", Quota: corev1.ResourceList{corev1.ResourceCPU: amount(slots)}}},
	}}))
	for _, namespace := range namespaces {
		must(b, s.Hub.Client.Create(b.Context(), &v1alpha1.LocalQueue{ObjectMeta: named(namespace, queue), Spec: v1alpha1.LocalQueueSpec{ClusterQueue: name}}))
	}
}

func (s *site) awaitWebhook(b *testing.B) {
	eventually(b, "the webhook to take Jobs", func(ctx context.Context) error {
		job := s.job("probe", len(s.namespaces)-1)
		if err := s.Hub.Client.Create(ctx, job, client.DryRunAll); err != nil || job.Spec.ManagedBy != nil || !isStarted(job) {
			return err
		}
		return errors.New("the Job is left to run")
	})
}
