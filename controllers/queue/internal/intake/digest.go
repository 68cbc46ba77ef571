package intake

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/intern"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// maxTemplateBytes leaves a Workload room for its assignment. One that could not be written would
// keep its entry in the queue for ever.
const maxTemplateBytes = 256 << 10

// digest is what the caches keep of a Job of any kind. It is never changed.
type digest struct {
	metav1.PartialObjectMetadata

	// queue is empty if the Job names none, or is another controller's.
	queue string
	// runOn is empty unless the Job was made ready for its queue when it was created.
	runOn v1alpha1.RunOn

	// result is set once the end is decided, and then the fields below finished are not.
	result   v1alpha1.Result
	finished bool
	// ended is when a finished Job says that it did, if its pods can outlast it.
	ended time.Time
	// expiry, unless zero, is when a finished Job that no other controller would remove has outlived its TTL.
	expiry time.Time

	hash    string
	podSets []jobkind.PodSet
	choices jobkind.Choices
	// invalid says why the three fields above cannot be relied on.
	invalid error

	// deadline is zero unless the Job has one of its own.
	deadline time.Duration
	// priority and kueuePriority are what its two labels name.
	priority, kueuePriority string

	// revision and lastWorker are for a Job for workers, and needs for one on the hub.
	revision   string
	lastWorker *v1alpha1.ClusterReference
	needs      map[string]jobkind.Need

	held, suspended, ready, stopped bool
	// outlivedByPods means that its status can say that it has stopped while pods remain.
	outlivedByPods bool
	// unshown marks a Job for workers that names none, and whose status does not say why it waits.
	unshown bool
	// attempt is the last for which a Job on the hub was started, or released.
	attempt  int32
	released bool
}

func (d *digest) DeepCopyObject() runtime.Object { return new(*d) }

func digestOf(job jobkind.Job) *digest {
	obj := job.Object()
	d := &digest{outlivedByPods: !job.Kind().EndsAfterPods}
	d.ObjectMeta = metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion(),
		CreationTimestamp: obj.GetCreationTimestamp(), DeletionTimestamp: obj.GetDeletionTimestamp(),
	}
	d.SetGroupVersionKind(job.Kind().GroupVersionKind)
	d.result, d.finished = job.Outcome()
	if lingering, ok := job.(jobkind.Lingering); ok {
		d.ended = lingering.Ended()
	}
	switch {
	case jobkind.Dispatched(job):
		d.runOn = v1alpha1.RunOnWorkers
		if expiring, ok := job.(jobkind.Expiring); ok {
			d.expiry = expiring.Expiry()
		}
	case jobkind.OnHub(job):
		d.runOn = v1alpha1.RunOnHub
	case job.ManagedBy() != "", jobkind.LeftToKueue(job):
		return d
	}
	if d.queue = jobkind.QueueName(obj); d.runOn == "" || d.result != "" {
		return d
	}

	d.held, d.suspended, d.ready, d.stopped = jobkind.Held(job), job.Suspended(), job.PodsReady(), job.Stopped()
	d.unshown = d.runOn == v1alpha1.RunOnWorkers && obj.GetAnnotations()[v1alpha1.WorkerAnnotation] == "" && !jobkind.ShowsWaiting(job)
	if d.runOn == v1alpha1.RunOnWorkers {
		d.revision, d.lastWorker = jobkind.Revision(job), v1alpha1.LastWorker(obj)
	} else if !d.suspended {
		d.needs = jobkind.Needs(job)
	}
	d.attempt, d.released = jobkind.Injected(job)
	var errHash, errPodSets, errChoices error
	d.hash, errHash = jobkind.SpecHash(job)
	d.podSets, errPodSets = ownPodSets(job)
	d.choices, errChoices = jobkind.ChoicesOf(obj)
	d.deadline = jobkind.OwnDeadline(job)
	d.invalid = cmp.Or(errPodSets, errHash, errChoices, jobkind.CheckTopology(d.podSets, d.runOn == v1alpha1.RunOnHub))
	d.priority, d.kueuePriority = obj.GetLabels()[v1alpha1.PriorityLabel], obj.GetLabels()[v1alpha1.KueuePriorityLabel]
	return d
}

// ownPodSets returns the pod sets as the user wrote them, trimmed.
func ownPodSets(job jobkind.Job) ([]jobkind.PodSet, error) {
	job = jobkind.Clone(job)
	if err := jobkind.Restore(job); err != nil {
		return nil, err
	}
	sets, err := job.PodSets()
	size := 0
	for i := range sets {
		sets[i].Template = trim(sets[i].Template)
		sets[i].Template.Labels = workload.WithoutIdentity(sets[i].Template.Labels, v1alpha1.JobReference{Name: job.Object().GetName(), UID: job.Object().GetUID()})
		size += sets[i].Template.Size()
	}
	if size > maxTemplateBytes {
		return nil, fmt.Errorf("its pod templates' labels, annotations, amounts and placement take %d bytes, and the limit is %d", size, maxTemplateBytes)
	}
	return likePodSets.Of(sets), err
}

var likePodSets = intern.New[[]jobkind.PodSet]()

// trim returns the parts of a template that decide its pods' cost and place.
func trim(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	pod := quotaspec.Trim(&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
	spec := pod.Spec
	spec.Tolerations, spec.ResourceClaims = template.Spec.Tolerations, template.Spec.ResourceClaims
	if own := template.Spec.Affinity; own != nil && own.NodeAffinity != nil && own.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		spec.Affinity = cmp.Or(spec.Affinity.DeepCopy(), &corev1.Affinity{})
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: own.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
		}
	}
	return &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: spec}
}
