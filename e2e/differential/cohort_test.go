package differential

import (
	"fmt"
	"math/rand/v2"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

const (
	gpu = "example.com/gpu"
	// poolLabel has each flavor's name on that flavor's nodes, and so in the pods that are given it.
	poolLabel = "example.com/pool"
	// taintKey is that of the last flavor's taint.
	taintKey = "example.com/spot"
)

// flavors is the ResourceFlavors of testdata/kueue.yaml, and classes its WorkloadPriorityClasses, lowest first.
var (
	flavors = []string{"reserved", "on-demand", "spot"}
	classes = []string{"low", "normal", "high"}
)

// A cohort's name is also that of the namespace that has its LocalQueues and Jobs. The exported fields fill in testdata/kueue.yaml.
type cohort struct {
	Name   string
	Room   []offer
	Queues []queue
	random *rand.Rand
}

type queue struct {
	Name, Strategy, Reclaim string
	Offers                  []offer
}

type offer struct {
	Flavor   string
	CPU, GPU quota
}

type quota struct {
	Nominal            int
	Borrowing, Lending *int
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// newCohort gives each queue one of the strategies and one of the reclaim policies.
func newCohort(name string, random *rand.Rand, strategies, reclaims []string) *cohort {
	c := &cohort{Name: name, random: random}
	for _, flavor := range flavors {
		if random.IntN(3) == 0 {
			c.Room = append(c.Room, offer{flavor, quota{Nominal: random.IntN(7)}, quota{Nominal: random.IntN(3)}})
		}
	}
	for i := range 3 + random.IntN(2) {
		q := queue{Name: fmt.Sprintf("%s-%d", name, i), Strategy: pick(random, strategies...), Reclaim: pick(random, reclaims...)}
		for _, f := range random.Perm(len(flavors))[:2+random.IntN(2)] {
			q.Offers = append(q.Offers, offer{flavors[f], c.newQuota(12), c.newQuota(5)})
		}
		// Import refuses the other order, since the fleet keeps GPUs for the pods that need them.
		slices.SortStableFunc(q.Offers, func(a, b offer) int { return min(a.GPU.Nominal, 1) - min(b.GPU.Nominal, 1) })
		c.Queues = append(c.Queues, q)
	}
	return c
}

func (c *cohort) newQuota(most int) quota {
	q := quota{Nominal: c.random.IntN(most + 1)}
	if c.random.IntN(3) == 0 {
		q.Borrowing = new(c.random.IntN(most + 1))
	}
	if c.random.IntN(3) == 0 {
		q.Lending = new(c.random.IntN(q.Nominal + 1))
	}
	return q
}

// A job is one pod set, and its amounts are each pod's.
type job struct {
	name, queue, class string
	pods, cpu, gpu     int
	// pool, if set, is in the pods' node selector.
	pool      string
	tolerates bool
}

func (c *cohort) newJob(n int, q queue) job {
	return job{
		name: fmt.Sprint("job-", n), queue: q.Name, class: pick(c.random, "", classes[0], classes[1], classes[2]),
		pods: pick(c.random, 1, 1, 2), cpu: 1 + c.random.IntN(3), gpu: pick(c.random, 0, 1, 1, 2),
		pool: pick(c.random, "", "", "", pick(c.random, flavors...)), tolerates: c.random.IntN(4) > 0,
	}
}

// manifest returns the Job as a user of Kueue writes it.
func (j job) manifest(namespace string) *batchv1.Job {
	amounts := corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(int64(j.cpu), resource.DecimalSI)}
	if j.gpu > 0 {
		amounts[gpu] = *resource.NewQuantity(int64(j.gpu), resource.DecimalSI)
	}
	pod := corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers:    []corev1.Container{{Name: "main", Image: "example.com/train", Resources: corev1.ResourceRequirements{Requests: amounts, Limits: amounts}}},
	}
	if j.pool != "" {
		pod.NodeSelector = map[string]string{poolLabel: j.pool}
	}
	if j.tolerates {
		pod.Tolerations = []corev1.Toleration{{Key: taintKey, Operator: corev1.TolerationOpExists}}
	}
	labels := map[string]string{v1alpha1.KueueQueueLabel: j.queue}
	if j.class != "" {
		labels["kueue.x-k8s.io/priority-class"] = j.class
	}
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: j.name, Labels: labels},
		Spec:       batchv1.JobSpec{Suspend: new(true), Parallelism: new(int32(j.pods)), Template: corev1.PodTemplateSpec{Spec: pod}},
	}
}
