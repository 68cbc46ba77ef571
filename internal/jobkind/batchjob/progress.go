package batchjob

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
	"github.com/shardfleet/shardfleet/internal/jobkind"
)

// maxIndexBytes is more than the API server lets a list of indexes take, and leaves a Workload room for it.
const maxIndexBytes = 600 << 10

func (b batchJob) Need(set jobkind.PodSet) jobkind.Need {
	need := jobkind.Need{Count: set.Count, ToRun: set.Count, Present: new(b.job.Status.Active + ptr.Deref(b.job.Status.Terminating, 0))}
	if completions := b.job.Spec.Completions; completions != nil {
		need.ToRun = max(0, min(set.Count, *completions-b.done()))
	} else if b.done() > 0 {
		need.ToRun = 0 // No pod is replaced after the first success.
	}
	return need
}

// Progress is nil without completions, as one success would then end the next copy.
func (b batchJob) Progress(worker string) *v1alpha1.Progress {
	if b.job.Spec.Completions == nil || b.succeeded() <= 0 || len(b.job.Status.CompletedIndexes) > maxIndexBytes {
		return nil
	}
	return &v1alpha1.Progress{Cluster: worker, Succeeded: b.succeeded(), CompletedIndexes: b.job.Status.CompletedIndexes}
}

func (b batchJob) Resume(worker string, earlier *v1alpha1.Progress) (*v1alpha1.Progress, any) {
	kept := b.keepable(worker, earlier)
	if kept == nil {
		return nil, nil
	}
	return kept, batchv1.JobStatus{Succeeded: kept.Succeeded, CompletedIndexes: kept.CompletedIndexes}
}

// keepable allows for what pods have written to one cluster's volumes, which is not on another.
func (b batchJob) keepable(worker string, earlier *v1alpha1.Progress) *v1alpha1.Progress {
	if earlier.Cluster != worker && slices.ContainsFunc(b.job.Spec.Template.Spec.Volumes, staysInCluster) {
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

func (b batchJob) ReadyBeyond(carried int32) bool {
	left := ptr.Deref(b.job.Spec.Completions, math.MaxInt32) - carried
	return ptr.Deref(b.job.Status.Ready, 0)+b.done()-carried >= min(b.count(), left)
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
