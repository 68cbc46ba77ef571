package chaos

import (
	"math"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// unawareFor is how long a replica may take to hear that a worker has lost room to others.
const unawareFor = 5 * time.Second

// room is what a replay keeps to judge P8.
type room struct {
	// shrunk is when each worker last lost a node, or had a foreign pod ask for room.
	shrunk map[string]time.Time
	// began is, by hub Job, when its latest attempt did.
	began map[types.UID]time.Time
	// roomless is the copies that have been found to have no room.
	roomless sets.Set[types.UID]
	// clearedUntil has, by queue and Workload, the last version at which a preemptor had nodes held where it would fit.
	clearedUntil map[string]map[types.UID]int64

	gpuStarts, gangStarts, evictions int
}

func holdsRoom(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

func copyOf(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.UID
	}
	return ""
}

// fits reports whether a worker's nodes have room for all of a shape, once the pods of some copies have gone.
func (s snapshot) fits(worker string, need shape, leaving sets.Set[types.UID]) bool {
	taken := map[string]int{}
	for _, pod := range on(s, worker, holdsRoom) {
		if !leaving.Has(copyOf(pod)) {
			taken[pod.Spec.NodeName] += gpusOf(pod)
		}
	}
	pods := 0
	for _, node := range on(s, worker, func(node *corev1.Node) bool { return !node.Spec.Unschedulable }) {
		pods += max(0, gpusIn(node.Status.Allocatable)-taken[node.Name]) / need.gpus
	}
	return pods >= need.pods
}

// disturbed reports whether a worker has lost room of which a decision at some time may not have known.
func (r *replay) disturbed(worker string, decided time.Time) bool {
	return r.shrunk[worker].After(decided.Add(-unawareFor))
}

func (r *replay) nodeChanged(c change, node *corev1.Node) {
	if c.Gone || node.Spec.Unschedulable {
		r.shrunk[c.Cluster] = c.Seen
	}
}

// workersPodChanged takes the scheduler's word that a pod has no room, unless that was only behind.
func (r *replay) workersPodChanged(c change, pod *corev1.Pod) {
	if c.Gone || pod.DeletionTimestamp != nil || gpusOf(pod) == 0 {
		return
	}
	job, ours := r.now[copyOf(pod)].Object.(*batchv1.Job)
	if pod.Namespace == bystanders {
		r.shrunk[c.Cluster] = c.Seen
	}
	unschedulable := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
	if !ours || !unschedulable || r.roomless.Has(job.UID) || r.now.fits(c.Cluster, shape{1, gpusOf(pod)}, nil) {
		return
	}
	if !r.disturbed(c.Cluster, r.began[types.UID(job.Labels[v1alpha1.JobUIDLabel])]) {
		r.roomless.Insert(job.UID)
		r.fail(RealRoom, c, "its Job has started, and no node has %d GPUs free for it", gpusOf(pod))
	}
}

func (r *replay) countStart(c change, job *batchv1.Job, hubUID types.UID) {
	if _, isTeams := teamOf(job.Namespace); isTeams && !r.disturbed(c.Cluster, r.began[hubUID]) {
		if r.gpuStarts++; *job.Spec.Parallelism > 1 {
			r.gangStarts++
		}
	}
}

// checkHold notes whether the Workload is a preemptor that fits, by a recount, once its victims have gone.
func (r *replay) checkHold(c change, t team, w *v1alpha1.QueuedWorkload) {
	if r.clearedUntil[t.name] == nil {
		r.clearedUntil[t.name] = map[types.UID]int64{}
	}
	cleared, hold := r.clearedUntil[t.name], w.Status.Hold
	if cleared[w.UID] > c.Version {
		cleared[w.UID] = c.Version
	}
	if c.Gone || hold == nil || !hold.Preempting || hold.Plan == nil {
		return
	}
	leaving := sets.New[types.UID]()
	for _, other := range on(r.now, hub, func(other *v1alpha1.QueuedWorkload) bool { return other.Status.Assignment != nil }) {
		if a := other.Status.Assignment; a.CopyUID != "" && (a.Eviction != nil || slices.Contains(hold.Plan.WaitsFor, other.UID)) {
			leaving.Insert(a.CopyUID)
		}
	}
	set := w.Spec.PodSets[0]
	if r.now.fits(hold.Cluster.Name, shape{int(set.Count), gpusIn(set.Requests)}, leaving) || r.disturbed(hold.Cluster.Name, c.Seen) {
		cleared[w.UID] = math.MaxInt64
	}
}

// checkEviction allows for a write that lands late: the preemptor may have fitted at any time in the victim's attempt.
func (r *replay) checkEviction(c change, w *v1alpha1.QueuedWorkload, e *v1alpha1.Eviction) {
	r.evictions++
	for _, until := range r.clearedUntil[e.Queue] {
		if until > r.assigned[w.UID] {
			return
		}
	}
	r.fail(RealRoom, c, "it is evicted for the queue %q, of which no Job would then fit", e.Queue)
}

// overran reports whether a hub Job's run time is up, which may fail it.
func (r *replay) overran(c change, job *batchv1.Job) bool {
	limit, err := time.ParseDuration(job.Annotations[v1alpha1.MaxRunTimeAnnotation])
	began, assigned := r.began[job.UID]
	return err == nil && assigned && c.Seen.Sub(began) >= limit
}
