package intake

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/internal/jobkind/batchjob"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/workload"
)

func obstacleOf(spec v1alpha1.QueuedWorkloadSpec) string {
	if spec.Obstacle == nil {
		return ""
	}
	return spec.Obstacle.Message
}

func checkObstacle(t *testing.T, name string, spec v1alpha1.QueuedWorkloadSpec, want string) {
	t.Helper()
	if got := obstacleOf(spec); !strings.Contains(got, want) || (got == "") != (want == "") || (got == "") != (spec.ClusterQueue != "") {
		t.Errorf("%s: the obstacle is %q and the queue %q; want the obstacle %q", name, got, spec.ClusterQueue, want)
	}
}

func TestRunTimeIsTheLeastLimit(t *testing.T) {
	for name, c := range map[string]struct {
		annotation  string
		deadline    *int64
		queue, want time.Duration
		obstacle    string
	}{
		"none":            {},
		"the annotation":  {annotation: "1m", deadline: new(int64(120)), queue: time.Hour, want: time.Minute},
		"the deadline":    {annotation: "3m", deadline: new(int64(120)), queue: time.Hour, want: 2 * time.Minute},
		"the queue":       {annotation: "2h", queue: time.Hour, want: time.Hour},
		"a huge deadline": {deadline: new(int64(1 << 62)), queue: time.Hour, want: time.Hour},
		"a deadline of 0": {deadline: new(int64(0)), want: time.Second},
		"days":            {annotation: "2d", obstacle: "such as 90m or 72h"},
		"zero":            {annotation: "0s", obstacle: "at least 1s"},
	} {
		job := newJob(v1alpha1.RunOnWorkers)
		if job.Spec.ActiveDeadlineSeconds = c.deadline; c.annotation != "" {
			job.Annotations = map[string]string{v1alpha1.MaxRunTimeAnnotation: c.annotation}
		}
		s := stateOf(v1alpha1.RunOnWorkers, job, nil)
		if c.queue > 0 {
			s.cluster.Spec.MaxRunTime = &metav1.Duration{Duration: c.queue}
		}
		spec := s.specFor(s.job)
		if checkObstacle(t, name, spec, c.obstacle); control.DurationOr(spec.MaxRunTime, 0) != c.want {
			t.Errorf("%s: the run time is %v, want %s", name, spec.MaxRunTime, c.want)
		}
	}
}

func TestTopologyReachesTheFit(t *testing.T) {
	const required, preferred = v1alpha1.RequiredTopologyAnnotation, v1alpha1.PreferredTopologyAnnotation
	for name, c := range map[string]struct {
		runOn       v1alpha1.RunOn
		annotations map[string]string
		obstacle    string
	}{
		"required":             {v1alpha1.RunOnWorkers, map[string]string{required: "example.com/rack"}, ""},
		"preferred on the hub": {v1alpha1.RunOnHub, map[string]string{preferred: "example.com/rack"}, ""},
		"required on the hub":  {v1alpha1.RunOnHub, map[string]string{required: "rack"}, "chooses no nodes"},
		"Kueue's on the hub":   {v1alpha1.RunOnHub, map[string]string{v1alpha1.KueueRequiredTopologyAnnotation: "rack"}, "chooses no nodes"},
		"both":                 {v1alpha1.RunOnWorkers, map[string]string{required: "rack", preferred: "host"}, "keep one"},
		"a value":              {v1alpha1.RunOnWorkers, map[string]string{preferred: "rack=7"}, "key of a node label"},
		"empty":                {v1alpha1.RunOnWorkers, map[string]string{required: ""}, "key of a node label"},
	} {
		job := newJob(c.runOn)
		template := &job.Spec.Template
		template.Annotations, template.Spec.NodeSelector, template.Spec.Tolerations = c.annotations, labels.Set{"gpu": "h100"}, []corev1.Toleration{{Key: "gpu"}}
		template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{}}}
		w := decide(stateOf(c.runOn, job, nil)).workload
		if checkObstacle(t, name, w.Spec, c.obstacle); c.obstacle != "" {
			continue
		}
		set := fit.JobOf(w, nil, nil).PodSets[0]
		if set.Topology != "example.com/rack" || set.Required != (c.annotations[required] != "") || set.Selector["gpu"] != "h100" || len(set.Tolerations) != 1 || set.Affinity == nil {
			t.Errorf("%s: the fit gets %+v", name, set)
		}
	}
}

func withPriorities(s state) state {
	s.priorityClasses = []schedulingv1.PriorityClass{{ObjectMeta: metav1.ObjectMeta{Name: "top"}, Value: 1e6, GlobalDefault: true}}
	s.cluster.Spec.Priorities = []v1alpha1.Priority{
		{Name: "high", Value: 100},
		{Name: "urgent", Value: 1000, NamespaceSelector: &metav1.LabelSelector{MatchLabels: labels.Set{"tier": "production"}}},
	}
	return s
}

func TestOnlyTheQueuesPrioritiesOrderIt(t *testing.T) {
	const ours, kueues = v1alpha1.PriorityLabel, v1alpha1.KueuePriorityLabel
	accepting := labels.Set{v1alpha1.AcceptKueueLabel: "true"}
	for name, c := range map[string]struct {
		job, namespace labels.Set
		want           int32
		obstacle       string
	}{
		"none":                  {},
		"named":                 {job: labels.Set{ours: "high"}, want: 100},
		"unknown":               {job: labels.Set{ours: "top"}, obstacle: `"pool" does not have: remove the label, or set it to one of high`},
		"reserved":              {job: labels.Set{ours: "urgent"}, obstacle: "reserves for other namespaces"},
		"reserved for us":       {job: labels.Set{ours: "urgent"}, namespace: labels.Set{"tier": "production"}, want: 1000},
		"Kueue's":               {job: labels.Set{kueues: "high"}, namespace: accepting, want: 100},
		"Kueue's, not accepted": {job: labels.Set{kueues: "high"}},
		"ours first":            {job: labels.Set{ours: "high", kueues: "urgent"}, namespace: accepting, want: 100},
	} {
		job := newJob(v1alpha1.RunOnWorkers)
		job.Labels = labels.Merge(job.Labels, c.job)
		s := withPriorities(stateOf(v1alpha1.RunOnWorkers, job, nil))
		s.namespace = c.namespace
		spec := s.specFor(s.job)
		if checkObstacle(t, name, spec, c.obstacle); spec.Priority != c.want {
			t.Errorf("%s: the priority is %d, want %d", name, spec.Priority, c.want)
		}
	}
}

func TestOnlyAWaitingWorkloadFollowsItsPriorityRunTimeAndCohort(t *testing.T) {
	for _, runOn := range []v1alpha1.RunOn{v1alpha1.RunOnWorkers, v1alpha1.RunOnHub} {
		job := newJob(runOn)
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, v1alpha1.MaxRunTimeAnnotation, "1h")
		before := decide(withPriorities(stateOf(runOn, job, nil))).workload
		job.Labels[v1alpha1.PriorityLabel], job.Annotations[v1alpha1.MaxRunTimeAnnotation] = "high", "2h"
		next := func() step {
			s := withPriorities(stateOf(runOn, job, before))
			s.cluster.Spec.Cohort = "gpus"
			return decide(s)
		}

		w := next().workload
		if w.Spec.Priority != 100 || w.Spec.MaxRunTime.Duration != 2*time.Hour || w.Spec.Cohort != "gpus" || !w.Spec.Created.Equal(&before.Spec.Created) ||
			w.Labels[v1alpha1.QueuePartitionLabel] == before.Labels[v1alpha1.QueuePartitionLabel] {
			t.Errorf("%s: a waiting Workload becomes %+v", runOn, w)
		}

		if a := assign(before); runOn == v1alpha1.RunOnWorkers {
			a.Cluster = &v1alpha1.ClusterReference{Name: "worker"}
		}
		workload.Wait(before, "")
		if w := next().workload; w != nil {
			t.Errorf("%s: an assigned Workload becomes %+v", runOn, w)
		}
	}
}

func TestRunTimeOnTheHub(t *testing.T) {
	job := newJob(v1alpha1.RunOnHub)
	job.Annotations[v1alpha1.MaxRunTimeAnnotation] = "1h"
	w := decide(stateOf(v1alpha1.RunOnHub, job, nil)).workload
	assign(w)
	at := func(age time.Duration) step {
		s := stateOf(v1alpha1.RunOnHub, job, w)
		s.now = epoch.Add(age)
		return decide(s)
	}
	take := func(what action) {
		t.Helper()
		if err := editJob(batchjob.Kind.Wrap(job), &w.Status, what); err != nil {
			t.Fatal(err)
		}
	}
	if next := at(2 * time.Hour); next.workload.Status.Reason != reasonLate {
		t.Errorf("a Job that was never started is evicted as %s", next.workload.Status.Reason)
	}
	take(startJob)
	workload.MarkStarted(w)
	if next := at(time.Minute); next.action != wait || next.after != 59*time.Minute+time.Second {
		t.Errorf("a running Job gets %+v", next)
	}

	w = at(2 * time.Hour).workload
	job.Status.Conditions = only(batchv1.JobSuspended)
	take(releaseJob)
	if next := at(2 * time.Hour); next.action != abortJob || next.news.reason != v1alpha1.ReasonDeadlineExceeded {
		t.Errorf("a Job that has overrun and stopped gets %+v", next)
	}
	job.Status.Conditions = only(batchv1.JobFailed)
	if outcome := at(2 * time.Hour).workload.Status.Outcome; outcome.Reason != v1alpha1.ReasonDeadlineExceeded {
		t.Errorf("its outcome is %+v", outcome)
	}
}
