package chaos

import (
	"fmt"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

const onlyWorker = "worker-1"

var noon = time.Unix(1e9, 0)

func at(offset time.Duration, c change) change { c.Seen = noon.Add(offset); return c }

// A gpuStory makes the changes of a team's Job, which is assigned at noon.
type gpuStory struct {
	team
	shape
}

func (s gpuStory) id(kind string) string { return fmt.Sprint(kind, s.name, s.shape) }

func (s gpuStory) workload(edits ...func(*v1alpha1.QueuedWorkloadStatus)) change {
	w := &v1alpha1.QueuedWorkload{ObjectMeta: named(s.namespace(), "job")}
	w.ResourceVersion, w.Spec.Job.UID = s.id("version"), types.UID(s.id("job"))
	w.Spec.PodSets = []v1alpha1.PodSet{{Count: int32(s.pods), Requests: gpus(s.gpus)}}
	for _, edit := range edits {
		edit(&w.Status)
	}
	return put(hub, s.id("workload"), w)
}

func (s gpuStory) assigned(status *v1alpha1.QueuedWorkloadStatus) {
	status.Attempt, status.Assignment = 1, &v1alpha1.Assignment{
		Time: metav1.NewTime(noon), Cluster: &v1alpha1.ClusterReference{Name: onlyWorker}, CopyUID: types.UID(s.id("copy")),
	}
}

func (s gpuStory) admitted() []change { return []change{s.workload(), s.workload(s.assigned)} }

// runs has a pod on each of the given nodes. The scheduler finds no room for one whose node is -1.
func (s gpuStory) runs(nodes ...int) []change {
	job := s.job("job", s.shape)
	job.Labels = map[string]string{v1alpha1.OriginLabel: "us", v1alpha1.JobUIDLabel: s.id("job")}
	changes := append(s.admitted(), put(onlyWorker, s.id("copy"), job))
	for i, node := range nodes {
		pod := &corev1.Pod{ObjectMeta: named(s.namespace(), "pod"), Spec: job.Spec.Template.Spec}
		pod.OwnerReferences = []metav1.OwnerReference{{UID: job.UID, Controller: new(true)}}
		if node < 0 {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
		} else {
			pod.Spec.NodeName = newGPUNode(onlyWorker, node).Name
		}
		changes = append(changes, put(onlyWorker, s.id(fmt.Sprint("pod", i)), pod))
	}
	return changes
}

// evicts has nodes held, and evicts those that stand in the way.
func (s gpuStory) evicts(reason string, victims ...gpuStory) []change {
	hold := &v1alpha1.Hold{Cluster: &v1alpha1.ClusterReference{Name: onlyWorker}, Preempting: true, Plan: &v1alpha1.HoldPlan{}}
	changes := []change{s.workload(), at(0, s.workload(func(status *v1alpha1.QueuedWorkloadStatus) { status.Hold = hold }))}
	for _, v := range victims {
		hold.Plan.WaitsFor = append(hold.Plan.WaitsFor, types.UID(v.id("workload")))
		changes = append(changes, v.workload(v.assigned, func(status *v1alpha1.QueuedWorkloadStatus) {
			status.Assignment.Eviction = &v1alpha1.Eviction{Reason: reason, Queue: s.name}
		}))
	}
	return changes
}

func (s gpuStory) fails(after time.Duration) []change {
	job := func(conditions ...batchv1.JobConditionType) change {
		job := withConditions(s.job("job", s.shape), conditions)
		job.Annotations = map[string]string{v1alpha1.MaxRunTimeAnnotation: "10s"}
		return at(after, put(hub, s.id("job"), job))
	}
	return []change{job(), job(batchv1.JobFailed)}
}

// roamerBecomes edits the roamer's spec. The fleet has acknowledged that, or not yet.
func roamerBecomes(inCohort string, quota int, acknowledged bool) []change {
	t := roamer
	t.cohort, t.quota = inCohort, quota
	q := t.clusterQueue()
	if q.Status.Cohort = inCohort; acknowledged {
		q.Status.Conditions = []metav1.Condition{{Type: v1alpha1.QueueActive}}
	}
	return []change{put(hub, "roamer", q)}
}

func TestTheReplayJudgesRoomAndGuarantees(t *testing.T) {
	node := func(i int) change { return put(onlyWorker, fmt.Sprint("node", i), newGPUNode(onlyWorker, i)) }
	foreign := func(offset time.Duration) []change {
		pod := newForeignPod(0)
		pod.Spec.NodeName = newGPUNode(onlyWorker, 1).Name
		return []change{at(offset, put(onlyWorker, "foreign", pod))}
	}
	holds := func(t team, n int) []change { return gpuStory{t, shape{n, 1}}.admitted() }
	gang, small, whole := gpuStory{lender, shape{2, 2}}, gpuStory{lender, shape{1, 1}}, gpuStory{lender, shape{1, 2}}
	borrowing, within := gpuStory{borrower, shape{1, 2}}, gpuStory{borrower, shape{1, 1}}
	setAside := []change{put(hub, "queue", &v1alpha1.ClusterQueue{Status: v1alpha1.ClusterQueueStatus{
		SetAside: []v1alpha1.AssignmentSetAside{{ResourceVersion: gpuStory{roamer, shape{3, 1}}.id("version")}},
	}})}
	const preempted, reclaimed = v1alpha1.EvictionPreempted, v1alpha1.EvictionReclaimed

	type parts = [][]change
	for name, test := range map[string]struct {
		parts  parts
		broken Promise
	}{
		"a gang starts whole":                     {parts: parts{gang.runs(0, 1)}},
		"the scheduler is behind":                 {parts: parts{gang.runs(0, -1)}},
		"a foreign pod has only just come":        {parts: parts{foreign(-time.Second), gang.runs(0, -1)}},
		"a node has only just gone":               {parts: parts{{at(0, gone(node(1)))}, gang.runs(0, -1)}},
		"a gang starts beside an old foreign pod": {parts{foreign(-time.Minute), gang.runs(0, -1)}, RealRoom},
		"a gang starts long after a node went":    {parts{{at(-time.Minute, gone(node(1)))}, gang.runs(0, -1)}, RealRoom},
		"two queues get the same node":            {parts{borrowing.runs(1), gang.runs(0, -1)}, RealRoom},
		"a preemptor then fits":                   {parts: parts{small.runs(0), gang.evicts(preempted, small)}},
		"a foreign pod still blocks a preemptor":  {parts{foreign(-time.Minute), small.runs(0), gang.evicts(preempted, small)}, RealRoom},
		"a preemptor evicts too few":              {parts{small.runs(0), whole.runs(1), gang.evicts(preempted, small)}, RealRoom},
		"a Job's run time is up":                  {parts: parts{small.admitted(), small.fails(11 * time.Second)}},
		"a Job fails within its run time":         {parts{small.admitted(), small.fails(time.Second)}, RealRoom},
		"a Job fails while it waits":              {parts{small.fails(time.Minute)}, RealRoom},

		"all that is lent is borrowed":            {parts: parts{holds(borrower, 5), holds(roamer, 3), holds(lender, 1)}},
		"a borrowing limit is passed":             {parts{holds(borrower, 6)}, GuaranteesHold},
		"a lending limit is passed":               {parts{holds(borrower, 5), holds(roamer, 4)}, GuaranteesHold},
		"a lender starts before borrowers stop":   {parts{holds(borrower, 5), holds(roamer, 3), holds(lender, 2)}, GuaranteesHold},
		"a queue with no cohort borrows":          {parts{holds(loner, 6)}, GuaranteesHold},
		"a queue borrows as it leaves":            {parts: parts{roamerBecomes("", 3, false), holds(roamer, 4)}},
		"a queue borrows after it has left":       {parts{roamerBecomes("", 3, true), holds(roamer, 4)}, GuaranteesHold},
		"a queue lends after it has left":         {parts{roamerBecomes("", 3, true), holds(lender, 4), holds(borrower, 3)}, GuaranteesHold},
		"a lowered quota is passed":               {parts{roamerBecomes("", 1, true), holds(roamer, 3)}, GuaranteesHold},
		"room was set aside before that":          {parts: parts{setAside, roamerBecomes("", 1, true), holds(roamer, 3)}},
		"room is free before the pods have gone":  {parts{small.runs(0), {small.workload()}}, GuaranteesHold},
		"a borrower is reclaimed from":            {parts: parts{borrowing.runs(0), gang.evicts(reclaimed, borrowing)}},
		"a queue within its quota loses its room": {parts{within.runs(0), gang.evicts(reclaimed, within)}, GuaranteesHold},
	} {
		t.Run(name, func(t *testing.T) {
			changes, report := append([]change{node(0), node(1)}, slices.Concat(test.parts...)...), newReport()
			for i := range changes {
				changes[i].Version = int64(i + 1)
			}
			judgeChanges(changes, "us", report)
			for _, promise := range []Promise{RealRoom, GuaranteesHold} {
				if err := report.Broken(promise); (err != nil) != (promise == test.broken) {
					t.Errorf("%s: got %v", promise, err)
				}
			}
			aboutRelease := name == "room is free before the pods have gone" || name == "a queue within its quota loses its room"
			if err := report.PastLimit(); (err != nil) != (test.broken == GuaranteesHold && !aboutRelease) {
				t.Errorf("past a limit: got %v", err)
			}
		})
	}
}
