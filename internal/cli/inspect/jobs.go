package inspect

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Job is a queued Job of any kind. Scripts read its JSON form, so fields are only ever added.
type Job struct {
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Kind       string `json:"kind"`
	APIVersion string `json:"apiVersion"`
	// Workload names its QueuedWorkload.
	Workload     string `json:"workload"`
	LocalQueue   string `json:"localQueue"`
	ClusterQueue string `json:"clusterQueue,omitempty"`
	Cohort       string `json:"cohort,omitempty"`

	State  v1alpha1.WorkloadPhase `json:"state"`
	Reason string                 `json:"reason,omitempty"`
	// Message is set if the Workload has one. A queue's are in Events.
	Message string `json:"message,omitempty"`

	// Pods and GPUs are for all the pods that run at one time.
	Pods     int   `json:"pods"`
	GPUs     int64 `json:"gpus"`
	Priority int32 `json:"priority"`
	// Worker is where it runs or ended, unless that is the hub.
	Worker  string      `json:"worker,omitempty"`
	Created metav1.Time `json:"created"`
	Standing
	History []Step `json:"history"`
}

// Jobs returns first those that hold room, then those that wait, by queue and position, and then the suspended and the ended.
func Jobs(f Facts) []Job {
	lines := map[string]Line{}
	for queue, forecast := range f.Forecasts {
		lines[queue] = NewLine(forecast)
	}
	type entry struct {
		*v1alpha1.QueuedWorkload
		Standing
		stage int
	}
	entries := make([]entry, len(f.Workloads))
	for i, w := range f.Workloads {
		stage := slices.Index([]bool{w.Reserving(), w.Pending(), w.Status.Outcome == nil, true}, true)
		entries[i] = entry{w, lines[w.Spec.ClusterQueue].Find(w), stage}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(a.stage-b.stage, cmp.Compare(a.Spec.ClusterQueue, b.Spec.ClusterQueue),
			cmp.Compare(cmp.Or(a.Position, math.MaxInt), cmp.Or(b.Position, math.MaxInt)), workload.Compare(a.QueuedWorkload, b.QueuedWorkload))
	})
	jobs := make([]Job, len(entries))
	for i, e := range entries {
		jobs[i] = jobOf(e.QueuedWorkload, e.Standing)
	}
	return jobs
}

func jobOf(w *v1alpha1.QueuedWorkload, standing Standing) Job {
	spec := &w.Spec
	job := Job{
		Namespace: w.Namespace, Name: spec.Job.Name, Kind: spec.Job.Kind, APIVersion: spec.Job.APIVersion, Workload: w.Name,
		LocalQueue: spec.LocalQueue, ClusterQueue: spec.ClusterQueue, Cohort: spec.Cohort,
		State: workload.PhaseOf(w), Reason: w.Status.Reason, Message: messageOf(w),
		Priority: spec.Priority, Worker: workload.Cluster(w), Created: spec.Created, Standing: standing, History: History(w),
	}
	if past := w.Status.History; w.Status.Outcome != nil && len(past) > 0 && past[len(past)-1].Attempt == w.Status.Attempt {
		job.Worker = past[len(past)-1].Worker
	}
	for _, set := range w.HeldPodSets() {
		job.Pods += int(set.Count)
		for name := range set.Requests {
			if isGPU(name) {
				job.GPUs = min(job.GPUs+devicesIn(set.Requests, name)*int64(set.Count), math.MaxInt32)
			}
		}
	}
	return job
}

func messageOf(w *v1alpha1.QueuedWorkload) string {
	switch status := &w.Status; {
	case status.Outcome != nil:
		return status.Outcome.Message
	case status.Assignment != nil && status.Assignment.Eviction != nil:
		return status.Assignment.Eviction.Message
	case status.Assignment != nil:
		return status.Assignment.Problem
	case w.Spec.Obstacle != nil:
		return w.Spec.Obstacle.Message
	case workload.WaitsForQuota(w):
		return status.QuotaWait.Message
	}
	return ""
}

// isGPU knows nvidia.com/gpu and its like, NVIDIA's MIG slices and Intel's gpu.intel.com/i915.
func isGPU(name corev1.ResourceName) bool {
	_, kind, _ := strings.Cut(string(name), "/")
	return kind == "gpu" || strings.HasPrefix(kind, "gpu.") || strings.HasPrefix(kind, "mig-") || name == "gpu.intel.com/i915" || name == "gpu.intel.com/xe"
}

// devicesIn bounds an amount, so that it can be multiplied by a count.
func devicesIn(list corev1.ResourceList, name corev1.ResourceName) int64 {
	amount := resources.Clamp(corev1.ResourceList{name: list[name]})[name]
	return int64(min(max(amount.AsApproximateFloat64(), 0), math.MaxInt32))
}

// JobTable says which columns a table of Jobs has beyond the usual ones.
type JobTable struct{ Namespaces, Wide bool }

// Header names the columns.
func (t JobTable) Header() []string {
	return t.cut([]string{"NAMESPACE", "NAME", "QUEUE", "STATE", "GPUS", "PRIORITY", "WORKER", "POSITION", "STARTS", "REASON", "AGE"}, "CLUSTERQUEUE", "PODS", "MESSAGE")
}

// Row has a dash for what is absent or not known.
func (t JobTable) Row(j Job, now time.Time) []string {
	position, starts := "", ""
	if j.Position > 0 {
		position = strconv.Itoa(j.Position) + "/" + strconv.Itoa(j.Waiting)
	}
	if j.Estimate != nil && j.Estimate.Start != nil {
		if starts = "soon"; j.Estimate.Start.After(now) {
			starts = "in " + Age(j.Estimate.Start.Time, now)
		}
	}
	row := t.cut([]string{
		j.Namespace, strings.ToLower(j.Kind) + "/" + j.Name, j.LocalQueue, string(j.State), strconv.FormatInt(j.GPUs, 10), strconv.Itoa(int(j.Priority)),
		j.Worker, position, starts, j.Reason, Age(now, j.Created.Time),
	}, j.ClusterQueue, strconv.Itoa(j.Pods), j.Message)
	for i, cell := range row {
		row[i] = cmp.Or(Plain(cell), "-")
	}
	return row
}

func (t JobTable) cut(row []string, wide ...string) []string {
	if !t.Namespaces {
		row = row[1:]
	}
	if t.Wide {
		row = append(row, wide...)
	}
	return row
}
