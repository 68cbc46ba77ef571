package chaos

import (
	"cmp"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/history"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
	"github.com/shardfleet/shardfleet/shard"
)

// hub is the name of the hub among the clusters.
const hub = "hub"

type (
	change   = history.Change
	snapshot history.Snapshot
)

func newRecorder(hub *controlplane.Cluster, workers []*controlplane.Cluster) *history.Recorder {
	r := &history.Recorder{}
	r.Keep(hub, &corev1.Pod{}, &batchv1.Job{}, &v1alpha1.QueuedWorkload{}, &v1alpha1.RemoteCluster{}, &v1alpha1.ClusterQueue{}, &v1alpha1.Cohort{})
	r.Track(hub, &v1alpha1.ShardMap{}, &v1alpha1.ClusterQuota{}, &v1alpha1.QuotaShare{}, &v1alpha1.LocalQueue{}, &v1alpha1.ClusterTuning{})
	for _, worker := range workers {
		r.Keep(worker, &batchv1.Job{}, &corev1.ConfigMap{}, &corev1.Secret{}, &corev1.Pod{}, &corev1.Node{})
	}
	return r
}

func (r *rig) now() snapshot { return snapshot(r.recorder.Now()) }

func (s snapshot) apply(c change) { history.Snapshot(s).Apply(c) }

// on returns a cluster's objects of one type that pass every filter, those that changed longest ago first.
func on[T client.Object](s snapshot, cluster string, filters ...func(T) bool) []T {
	var found []T
	for _, c := range s {
		if obj, ok := c.Object.(T); ok && c.Cluster == cluster && !slices.ContainsFunc(filters, func(keep func(T) bool) bool { return !keep(obj) }) {
			found = append(found, obj)
		}
	}
	slices.SortFunc(found, func(a, b T) int { return cmp.Compare(s[a.GetUID()].Version, s[b.GetUID()].Version) })
	return found
}

func (s snapshot) shardMap() v1alpha1.ShardMapSpec {
	for _, m := range on[*v1alpha1.ShardMap](s, hub) {
		return m.Spec
	}
	return v1alpha1.ShardMapSpec{}
}

// owner returns the replica that owns a key, or "".
func (s snapshot) owner(key shard.Key) string {
	for _, entry := range s.shardMap().Shards {
		if owned, err := partition.Parse(string(entry.Owned)); err == nil && owned.Has(key.Partition()) {
			return entry.Name
		}
	}
	return ""
}

// usage counts what some namespaces hold and want. Every pod and every Job costs one CPU.
type usage struct {
	// pods are past their gate, and gatedPods are not.
	pods, gatedPods int
	// jobs are on the hub, and neither finished nor suspended.
	jobs int
	// reserving and admitted are the fleet's own word on those Jobs.
	reserving, admitted int
	// running is their copies that have started, and are neither finished nor gone.
	running int
}

// usage leaves out the copies that the fleet has given up.
func (s snapshot) usage(selected func(namespace string) bool, givenUp sets.Set[types.UID]) (u usage) {
	count := func(n *int, counts bool) {
		if counts {
			*n++
		}
	}
	for _, c := range s {
		if !selected(c.Object.GetNamespace()) {
			continue
		}
		switch obj := c.Object.(type) {
		case *corev1.Pod:
			// A pod that is on no node has no grace period.
			live := c.Cluster == hub && obj.DeletionTimestamp == nil
			count(&u.pods, live && !gated(obj))
			count(&u.gatedPods, live && gated(obj))
		case *batchv1.Job:
			count(&u.jobs, c.Cluster == hub && underWay(obj))
			count(&u.running, c.Cluster != hub && underWay(obj) && !givenUp.Has(obj.UID))
		case *v1alpha1.QueuedWorkload:
			count(&u.reserving, obj.Reserving())
			count(&u.admitted, obj.Admitted())
		}
	}
	return u
}

func nameOf(obj client.Object) string { return client.ObjectKeyFromObject(obj).String() }

func gated(pod *corev1.Pod) bool { return len(pod.Spec.SchedulingGates) > 0 }

func has(job *batchv1.Job, kinds ...batchv1.JobConditionType) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && slices.Contains(kinds, c.Type)
	})
}

func finished(job *batchv1.Job) bool   { return has(job, batchv1.JobComplete, batchv1.JobFailed) }
func unfinished(job *batchv1.Job) bool { return !finished(job) }
func succeeded(job *batchv1.Job) bool  { return has(job, batchv1.JobComplete) }
func suspended(job *batchv1.Job) bool  { return ptr.Deref(job.Spec.Suspend, false) }
func underWay(job *batchv1.Job) bool   { return !suspended(job) && !finished(job) }

// result is how a Job has ended or is bound to, or "".
func result(job *batchv1.Job) v1alpha1.Result {
	switch {
	case has(job, batchv1.JobComplete, batchv1.JobSuccessCriteriaMet):
		return v1alpha1.ResultSucceeded
	case has(job, batchv1.JobFailed, batchv1.JobFailureTarget):
		return v1alpha1.ResultFailed
	}
	return ""
}
