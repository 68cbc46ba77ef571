package jobkind_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/batchjob"
	"github.com/shardfleet/shardfleet/internal/jobkind/jobset"
	"github.com/shardfleet/shardfleet/internal/jobkind/pytorchjob"
	"github.com/shardfleet/shardfleet/internal/jobkind/rayjob"
)

// read makes an object from the fields of a YAML mapping, in which POD stands for a pod template.
func read(t *testing.T, kind *jobkind.Kind, fields string) jobkind.Job {
	t.Helper()
	const pod = `{spec: {containers: [{name: work}], nodeSelector: {disk: ssd}, tolerations: [{key: own, value: ""}], futureField: 1}}`
	apiVersion, name := kind.ToAPIVersionAndKind()
	obj := kind.New()
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, %s}", apiVersion, name, strings.ReplaceAll(fields, "POD", pod)), obj); err != nil {
		t.Fatal(err)
	}
	return kind.Wrap(obj)
}

func TestPodSets(t *testing.T) {
	torch := pytorchjob.Kind
	for name, tc := range map[string]struct {
		kind       *jobkind.Kind
		spec, want string
	}{
		"a Job has one pod by default":    {batchjob.Kind, `{}`, "main=1"},
		"completions cap parallelism":     {batchjob.Kind, `{parallelism: 5, completions: 2}`, "main=2"},
		"parallelism caps completions":    {batchjob.Kind, `{parallelism: 0, completions: 2}`, "main=0"},
		"a JobSet multiplies":             {jobset.Kind, `{replicatedJobs: [{name: a, replicas: 3, template: {spec: {parallelism: 2, template: POD}}}]}`, "a=6"},
		"a product may not overflow":      {jobset.Kind, `{replicatedJobs: [{name: a, replicas: 65536, template: {spec: {parallelism: 65536, template: POD}}}]}`, "too many"},
		"an item needs a template":        {jobset.Kind, `{replicatedJobs: [{name: a}]}`, `"a" has no pod template`},
		"an item needs a name":            {jobset.Kind, `{replicatedJobs: [{template: {spec: {template: POD}}}]}`, "has no name"},
		"a map's keys name its pod sets":  {torch, `{pytorchReplicaSpecs: {Worker: {replicas: 2, template: POD}}}`, "worker=2"},
		"there must be one":               {torch, `{}`, "has no pod template"},
		"a count may not be negative":     {torch, `{pytorchReplicaSpecs: {Worker: {replicas: -1, template: POD}}}`, "not a number of pods"},
		"a template must have containers": {torch, `{pytorchReplicaSpecs: {Worker: {template: {containers: []}}}}`, "no spec.containers"},
		"an amount may not be absurd":     {batchjob.Kind, `{template: {spec: {overhead: {cpu: "1e5000000"}}}}`, "cpu is out of range"},
		"nor slow to parse":               {torch, `{pytorchReplicaSpecs: {Worker: {template: {spec: {containers: [{resources: {limits: {cpu: "1e-999999999"}}}]}}}}}`, "exponent of two digits"},
		"wherever it stands":              {torch, `{pytorchReplicaSpecs: {Worker: {template: {spec: {volumes: [{emptyDir: {sizeLimit: "1e-999999999"}}]}}}}}`, "exponent of two digits"},
		"a template must be well-typed":   {torch, `{pytorchReplicaSpecs: {Worker: {template: {spec: {containers: 1}}}}}`, "not a pod template"},
	} {
		t.Run(name, func(t *testing.T) {
			sets, err := read(t, tc.kind, "spec: "+tc.spec).PodSets()
			var got string
			for _, set := range sets {
				got += fmt.Sprintf("%s=%d", set.Name, set.Count)
			}
			if err == nil && got != tc.want || err != nil && !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %q and %v, want %q", got, err, tc.want)
			}
		})
	}
}

func TestProgress(t *testing.T) {
	type progress struct {
		Ready, Stopped, Finished bool
		Result                   v1alpha1.Result
	}
	const stages = `spec: {replicatedJobs: [{name: a, replicas: 2}, {name: b, dependsOn: [{name: a}]}]}, `
	for name, tc := range map[string]struct {
		kind   *jobkind.Kind
		fields string
		want   progress
	}{
		"some pods are not ready":                      {batchjob.Kind, `spec: {parallelism: 3}, status: {ready: 2}`, progress{}},
		"succeeded pods count":                         {batchjob.Kind, `spec: {parallelism: 3, completions: 3}, status: {ready: 1, succeeded: 1, uncountedTerminatedPods: {succeeded: [a]}}`, progress{Ready: true}},
		"so do indexes that have failed":               {batchjob.Kind, `spec: {parallelism: 5, completions: 5}, status: {ready: 1, failedIndexes: "0,2-4"}`, progress{Ready: true}},
		"but they do not stand for others":             {batchjob.Kind, `spec: {parallelism: 6, completions: 6}, status: {ready: 1, failedIndexes: "0,2-4"}`, progress{}},
		"a work queue has started once a pod succeeds": {batchjob.Kind, `spec: {parallelism: 3}, status: {succeeded: 1}`, progress{Ready: true}},
		"a terminating pod remains":                    {batchjob.Kind, `spec: {suspend: true}, status: {terminating: 1, conditions: [{type: Suspended, status: "True"}]}`, progress{}},
		"a Job has stopped":                            {batchjob.Kind, `spec: {suspend: true}, status: {conditions: [{type: Suspended, status: "True"}]}`, progress{Stopped: true}},
		"a failure is decided":                         {batchjob.Kind, `status: {conditions: [{type: FailureTarget, status: "True"}]}`, progress{Result: v1alpha1.ResultFailed}},
		"a success is decided":                         {batchjob.Kind, `status: {conditions: [{type: SuccessCriteriaMet, status: "True"}]}`, progress{Result: v1alpha1.ResultSucceeded}},
		"a false condition is no end":                  {batchjob.Kind, `status: {conditions: [{type: Failed, status: "False"}]}`, progress{}},
		"a JobSet lacks a Job":                         {jobset.Kind, stages + `status: {replicatedJobsStatus: [{name: a, ready: 1}]}`, progress{}},
		"later stages need not run":                    {jobset.Kind, stages + `status: {replicatedJobsStatus: [{name: a, ready: 1, succeeded: 1}]}`, progress{Ready: true}},
		"a JobSet has failed":                          {jobset.Kind, stages + `status: {conditions: [{type: Failed, status: "True"}]}`, progress{Finished: true, Result: v1alpha1.ResultFailed}},
	} {
		t.Run(name, func(t *testing.T) {
			job := read(t, tc.kind, tc.fields)
			got := progress{Ready: job.PodsReady(), Stopped: job.Stopped()}
			got.Result, got.Finished = job.Outcome()
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestFlavorsComeAndGoWithoutChangingTheHash(t *testing.T) {
	const onHub = `metadata: {uid: job, annotations: {shardfleet.dev/run-on: Hub}}, `
	for podSet, job := range map[string]jobkind.Job{
		"main":      read(t, batchjob.Kind, onHub+`spec: {template: POD}`),
		"a":         read(t, jobset.Kind, onHub+`spec: {replicatedJobs: [{name: a, template: {spec: {template: POD}}}]}`),
		"master":    read(t, pytorchjob.Kind, onHub+`spec: {pytorchReplicaSpecs: {Master: {template: {spec: {containers: [{}], nodeSelector: {}}}}}}`),
		"submitter": read(t, rayjob.Kind, onHub+`spec: {rayClusterSpec: {headGroupSpec: {template: POD}}}`),
		"node":      readTrainJob(t, `{template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: POD}}}]}}}`, onHub+`spec: {}`),
	} {
		t.Run(job.Kind().Kind, func(t *testing.T) {
			look := func(err error) (string, corev1.PodSpec) {
				t.Helper()
				hash, errHash := jobkind.SpecHash(job)
				sets, errSets := jobkind.Clone(job).PodSets()
				if err != nil || errHash != nil || errSets != nil {
					t.Fatal(err, errHash, errSets)
				}
				return hash, sets[len(sets)-1].Template.Spec
			}
			flavor := func(labels map[string]string) []v1alpha1.PodSetAssignment {
				return []v1alpha1.PodSetAssignment{{Name: podSet, Flavor: "spot", NodeLabels: labels, Tolerations: []corev1.Toleration{{Key: "own"}, {Key: "spot"}}}}
			}
			hash, own := look(nil)
			job.SetSuspended(true)
			manifest := jobkind.Clone(job)
			injectedHash, injected := look(jobkind.Inject(job, 2, flavor(map[string]string{"disk": "ssd", "pool": "spot"})))
			if len(injected.NodeSelector) != 2 || len(injected.Tolerations) != 2 {
				t.Errorf("with its flavor, the pod is %+v", injected)
			}
			if sets, _ := job.PodSets(); sets[len(sets)-1].Template.Labels[v1alpha1.FlavorLabel] != "spot" {
				t.Errorf("with its flavor, the pod has the labels %v", sets[0].Template.Labels)
			}
			errKeep := jobkind.KeepInjected(manifest, job)
			if again, _ := manifest.PodSets(); errKeep != nil || !cmp.Equal(again[len(again)-1].Template.Spec, injected) || len(again[len(again)-1].Template.Labels) == 0 {
				t.Errorf("applied again, the pod is %+v (%v)", again[0].Template, errKeep)
			}
			if _, err := jobkind.Copy(job, flavor(map[string]string{"pool": "other"})); err == nil {
				t.Error("a flavor overrode the pod's selector")
			}
			releasedHash, released := look(jobkind.Release(job, 2))
			if fmt.Sprint(own.NodeSelector, own.Tolerations) != fmt.Sprint(released.NodeSelector, released.Tolerations) {
				t.Errorf("the pod was %+v, and is %+v", own, released)
			}
			editedHash, _ := look(job.EditTemplate(podSet, func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeSelector = map[string]string{"pool": "spot"} }))
			if injectedHash != hash || releasedHash != hash || editedHash == hash {
				t.Errorf("the hash was %s, then %s with a flavor, %s without, and %s after an edit", hash, injectedHash, releasedHash, editedHash)
			}
		})
	}
}

func TestUsePrices(t *testing.T) {
	const pod = `{spec: {containers: [{name: app}]}}`
	for podSet, job := range map[string]jobkind.Job{
		"main": read(t, batchjob.Kind, `spec: {template: `+pod+`}`),
		"a":    read(t, jobset.Kind, `spec: {replicatedJobs: [{name: a, template: {spec: {template: `+pod+`}}}]}`),
	} {
		priced := v1alpha1.PodSet{Name: podSet}
		limits := corev1.ResourceList{"example.com/gpu": resource.MustParse("2")}
		priced.Template.Spec.Containers = []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Limits: limits}}}
		if err := jobkind.UsePrices(job, []v1alpha1.PodSet{priced}); err != nil {
			t.Fatal(err)
		}
		if sets, err := job.PodSets(); err != nil || !cmp.Equal(sets[0].Template.Spec.Containers, priced.Template.Spec.Containers) {
			t.Errorf("%s: got %+v (%v)", podSet, sets, err)
		}
	}
}

func TestARecordHidesNothingOnADispatchedJob(t *testing.T) {
	const record = `metadata: {annotations: {shardfleet.dev/run-on: Hub, shardfleet.dev/injected: '{"attempt":1,"podSets":{"main":{"nodeLabels":["gpu"]}}}'}}, `
	plain, _ := jobkind.SpecHash(read(t, batchjob.Kind, record+`spec: {managedBy: shardfleet.dev/dispatcher}`))
	edited, _ := jobkind.SpecHash(read(t, batchjob.Kind, record+`spec: {managedBy: shardfleet.dev/dispatcher, template: {spec: {nodeSelector: {gpu: large}}}}`))
	if plain == edited {
		t.Error("a new node selector left the hash as it was")
	}
}

func TestBadChoices(t *testing.T) {
	for annotations, want := range map[string]string{
		`shardfleet.dev/cluster-selector: "a b"`:                                      "label selector",
		`shardfleet.dev/cluster-selector: ` + strings.Repeat("a,", 600) + `a`:         "at most 1024",
		`shardfleet.dev/lost-worker: requeue`:                                         "Wait or Requeue",
		`shardfleet.dev/lost-worker-timeout: 1m`:                                      "only with",
		`shardfleet.dev/lost-worker: Requeue; shardfleet.dev/lost-worker-timeout: 0s`: "positive duration",
		`shardfleet.dev/suspend: "yes"`:                                               `"true" or "false"`,
	} {
		obj := batchjob.Kind.New()
		var parsed map[string]string
		if err := yaml.Unmarshal([]byte(strings.ReplaceAll(annotations, "; ", "\n")), &parsed); err != nil {
			t.Fatal(err)
		}
		obj.SetAnnotations(parsed)
		if _, err := jobkind.ChoicesOf(obj); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", annotations, err, want)
		}
	}
}
