package jobkind

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// maxIndexBytes is more than the API server lets a list of indexes take, and leaves a Workload room for it.
const maxIndexBytes = 600 << 10

// ProgressOf returns the completions of a copy on a worker, or nil if no other copy could go on from
// them. Only a batch/v1 Job keeps its progress in its status alone.
func ProgressOf(workerCopy Job, worker string) *v1alpha1.Progress {
	b, ok := workerCopy.(batchJob)
	if !ok || b.job.Spec.Completions == nil || b.succeeded() <= 0 || len(b.job.Status.CompletedIndexes) > maxIndexBytes {
		return nil
	}
	return &v1alpha1.Progress{Cluster: worker, Succeeded: b.succeeded(), CompletedIndexes: b.job.Status.CompletedIndexes}
}

// ProgressFor returns as much of an earlier copy's progress as holds for a new copy on a worker, or nil.
// What pods have written to one cluster's volumes is not on another.
func ProgressFor(workerCopy Job, worker string, earlier *v1alpha1.Progress) *v1alpha1.Progress {
	b, ok := workerCopy.(batchJob)
	if !ok || earlier == nil || earlier.Cluster != worker && slices.ContainsFunc(b.job.Spec.Template.Spec.Volumes, staysInCluster) {
		return nil
	}
	if earlier.CompletedIndexes == "" {
		return earlier
	}
	// The Job may have been scaled down since.
	kept := &v1alpha1.Progress{Cluster: earlier.Cluster}
	var runs []string
	for first, last := range indexRuns(earlier.CompletedIndexes) {
		if last = min(last, ptr.Deref(b.job.Spec.Completions, 0)-1); first > last {
			continue
		}
		run := strconv.Itoa(int(first))
		if first < last {
			run += "-" + strconv.Itoa(int(last))
		}
		runs, kept.Succeeded = append(runs, run), kept.Succeeded+last-first+1
	}
	if kept.CompletedIndexes = strings.Join(runs, ","); len(runs) == 0 {
		return nil
	}
	return kept
}

func staysInCluster(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.HostPath != nil }

// ReadyBeyond is PodsReady for a copy that began with some completions, which do not count as its own.
func ReadyBeyond(workerCopy Job, carried int32) bool {
	if b, ok := workerCopy.(batchJob); ok && carried > 0 {
		left := ptr.Deref(b.job.Spec.Completions, math.MaxInt32) - carried
		return ptr.Deref(b.job.Status.Ready, 0)+b.done()-carried >= min(b.count(), left)
	}
	return workerCopy.PodsReady()
}

// ProgressStatus returns the status from which the Job controller goes on with some progress.
func ProgressStatus(progress *v1alpha1.Progress) batchv1.JobStatus {
	return batchv1.JobStatus{Succeeded: progress.Succeeded, CompletedIndexes: progress.CompletedIndexes}
}

func (b batchJob) succeeded() int32 {
	uncounted := ptr.Deref(b.job.Status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{})
	return b.job.Status.Succeeded + int32(len(uncounted.Succeeded)) //nolint:gosec // The Job controller lists a few hundred at most.
}

// done counts the completions that will not be tried again.
func (b batchJob) done() int32 {
	done := b.succeeded()
	for first, last := range indexRuns(ptr.Deref(b.job.Status.FailedIndexes, "")) {
		done += last - first + 1
	}
	return done
}

// indexRuns yields the ends of each run in a list such as "1,3-5".
func indexRuns(text string) iter.Seq2[int32, int32] {
	return func(yield func(first, last int32) bool) {
		for run := range strings.SplitSeq(text, ",") {
			from, to, _ := strings.Cut(run, "-")
			first, errFirst := strconv.ParseInt(from, 10, 32)
			last, errLast := strconv.ParseInt(cmp.Or(to, from), 10, 32)
			if errFirst == nil && errLast == nil && !yield(int32(first), int32(last)) {
				return
			}
		}
	}
}
