package jobs

import (
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/batchjob"
)

// jobOf makes a Job from words such as "queue=main hub suspended".
func jobOf(words string) jobkind.Job {
	obj := &batchv1.Job{}
	obj.Labels = map[string]string{}
	job := batchjob.Kind.Wrap(obj)
	job.SetSuspended(false)
	for word := range strings.FieldsSeq(words) {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "queue":
			obj.Labels[v1alpha1.QueueLabel] = value
		case "kueue":
			obj.Labels[v1alpha1.KueueQueueLabel] = value
		case "dispatched":
			job.SetManagedBy(v1alpha1.Dispatcher)
		case "foreign":
			job.SetManagedBy("example.com/other")
		case "hub":
			jobkind.Annotate(job, v1alpha1.RunOnAnnotation, jobkind.RunOnHub)
		case "held":
			jobkind.Annotate(job, v1alpha1.SuspendAnnotation, "true")
		case "injected":
			jobkind.Annotate(job, v1alpha1.InjectedAnnotation, fmt.Sprintf(`{"attempt":%s}`, value))
		case "suspended":
			job.SetSuspended(true)
		case "early":
			obj.Labels[v1alpha1.BeforeQueueLabel] = "true"
		case "placed":
			jobkind.Annotate(job, v1alpha1.WorkerAnnotation, "worker")
		case "absurd":
			obj.Spec.Template.Spec.Overhead = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1e5000000")}
		case "wide":
			obj.Spec.Parallelism = new(int32(9))
		case "finished":
			obj.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: "True"}}
		default:
			panic("unknown word " + word)
		}
	}
	return job
}

// check calls the hooks that match, twice, as the API server may. A want that starts with "!" is a refusal.
func check(t *testing.T, old, words, want string, call func(*review) error) {
	t.Helper()
	job := jobOf(words)
	for range 2 {
		for _, r := range []review{{job: job, kueue: true}, {job: job}} {
			_, matches := job.Object().GetLabels()[r.label()]
			if _, matched := jobOf(old).Object().GetLabels()[r.label()]; !matches && !matched {
				continue
			}
			if err := call(&r); err != nil {
				if text, refusal := strings.CutPrefix(want, "!"); !refusal || !strings.Contains(err.Error(), text) {
					t.Errorf("got %v, want %q", err, want)
				}
				return
			}
		}
	}
	if strings.HasPrefix(want, "!") || !equality.Semantic.DeepEqual(job.Object(), jobOf(want).Object()) {
		t.Errorf("got %v, want %q", job.Object(), want)
	}
}

func TestCreate(t *testing.T) {
	hub, workers := surroundings{clusterQueue: "q", runOn: v1alpha1.RunOnHub}, surroundings{clusterQueue: "q", runOn: v1alpha1.RunOnWorkers}
	for name, tc := range map[string]struct {
		surroundings
		job, want string
	}{
		"for workers":                      {workers, "queue=a", "queue=a dispatched"},
		"suspended, for workers":           {workers, "queue=a suspended", "queue=a dispatched suspended"},
		"for an unknown queue":             {surroundings{}, "queue=a", "queue=a dispatched early"},
		"for one on a hub without workers": {surroundings{hubOnly: true}, "queue=a", "queue=a hub suspended early"},
		"with an absurd amount":            {workers, "queue=a absurd", "!cpu is out of range"},
		"for the hub":                      {hub, "queue=a", "queue=a hub suspended"},
		"suspended, for the hub":           {hub, "queue=a suspended", "queue=a hub suspended held"},
		"copied from a running one":        {hub, "queue=a hub injected=1", "queue=a hub suspended"},
		"copied from the hub to workers":   {workers, "queue=a hub suspended", "queue=a dispatched"},
		"copied from workers to the hub":   {hub, "queue=a dispatched", "queue=a hub suspended"},
		"another controller's":             {hub, "kueue=a foreign", "kueue=a foreign"},
		"a queued object's child":          {surroundings{parentQueued: true}, "queue=a kueue=a", "kueue=a"},
		"written for Kueue":                {workers, "kueue=a suspended", "kueue=a queue=a dispatched"},
		"written for Kueue, for the hub":   {hub, "kueue=a suspended", "kueue=a queue=a hub suspended"},
		"with two queues":                  {workers, "kueue=a queue=b", "!make them agree"},
		"with an empty label":              {surroundings{}, "queue=", "!no LocalQueue can be named"},
		"with a name that cannot be made":  {surroundings{}, "queue=Main", "!no LocalQueue can be named"},
	} {
		t.Run(name, func(t *testing.T) {
			check(t, "", tc.job, tc.want, func(r *review) error { return r.create(tc.surroundings) })
		})
	}
}

func TestUpdate(t *testing.T) {
	const placed = "queue=a dispatched placed"
	const running, waiting, kueued = "queue=a hub injected=1", "queue=a hub suspended", "kueue=a queue=a dispatched"
	for name, tc := range map[string]struct{ old, job, want string }{
		"the label is not added":                {"", "queue=a", "!cannot be added"},
		"nor is Kueue's":                        {"", "kueue=a", "!cannot be added"},
		"nor ours to a Job that Kueue has":      {"kueue=a", "kueue=a queue=a", "!cannot be added"},
		"the label is not removed":              {"queue=a dispatched", "dispatched", "!cannot be removed"},
		"until the Job has finished":            {"queue=a dispatched finished", "dispatched finished", "dispatched finished"},
		"a Job does not mark itself as queued":  {"queue=a", "queue=a hub", "queue=a"},
		"a replacement keeps the fleet's marks": {running, "queue=a", running},
		"and its managedBy and label":           {kueued, "kueue=a", kueued},
		"the record cannot be forged":           {running, "queue=a hub injected=2", running},
		"a waiting Job is not resumed":          {waiting, "queue=a hub", waiting},
		"resuming ends a hold":                  {waiting + " held", "queue=a hub held", waiting},
		"unless the hold comes with it":         {waiting, "queue=a hub held", waiting + " held"},
		"suspending starts one":                 {running, running + " suspended", running + " suspended held"},
		"a running Job does not grow":           {running, running + " wide", "!suspend it"},
		"nor does one on a worker":              {placed, placed + " wide", "!until it has left its worker"},
		"which may shrink":                      {placed + " wide", placed, placed},
		"one that waits for a worker may grow":  {"queue=a dispatched", "queue=a dispatched wide", "queue=a dispatched wide"},
		"it may shrink":                         {running + " wide", running, running},
		"it may grow as it is suspended":        {running, running + " wide suspended", running + " wide suspended held"},
		"Kueue's label moves a Job":             {kueued, "kueue=b queue=a dispatched", "kueue=b queue=b dispatched"},
		"ours alone does not":                   {kueued, "kueue=a queue=b dispatched", "!make them agree"},
		"a manifest for Kueue does not suspend": {kueued, kueued + " suspended", kueued},
	} {
		t.Run(name, func(t *testing.T) {
			check(t, tc.old, tc.job, tc.want, func(r *review) error { return r.update(jobOf(tc.old)) })
		})
	}
}
