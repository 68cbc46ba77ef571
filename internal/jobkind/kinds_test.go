package jobkind_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	podresource "k8s.io/component-helpers/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/catalog"
	"github.com/shardfleet/shardfleet/internal/jobkind/declared"
	"github.com/shardfleet/shardfleet/internal/jobkind/mpijob"
	"github.com/shardfleet/shardfleet/internal/jobkind/pytorchjob"
	"github.com/shardfleet/shardfleet/internal/jobkind/rayjob"
	"github.com/shardfleet/shardfleet/internal/jobkind/trainjob"
)

// readTrainJob is read for a TrainJob whose runtime has the given spec.
func readTrainJob(t *testing.T, runtime, fields string) jobkind.Job {
	t.Helper()
	job := read(t, trainjob.Kind, fields)
	if err := job.(jobkind.Templated).UseSource(read(t, trainjob.Kind, "spec: "+runtime).Object().(*unstructured.Unstructured)); err != nil {
		t.Fatal(err)
	}
	return job
}

// runtimeJob is one of a runtime's replicated Jobs. Its container asks for one CPU.
func runtimeJob(name, step, container string) string {
	return fmt.Sprintf(`{name: %s, replicas: 2, template: {metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: %q}},
  spec: {template: {spec: {containers: [{name: %s, resources: {requests: {cpu: 1}}}]}}}}}`, name, step, container)
}

func TestEveryPodIsPriced(t *testing.T) {
	ray := func(spec, cluster, group string) jobkind.Job {
		return read(t, rayjob.Kind, fmt.Sprintf(`spec: {%s rayClusterSpec: {%s headGroupSpec: {template: POD}, workerGroupSpecs: [{%s groupName: g, template: POD}]}}`, spec, cluster, group))
	}
	torch := func(policy string) jobkind.Job {
		return read(t, pytorchjob.Kind, `spec: {elasticPolicy: `+policy+`, pytorchReplicaSpecs: {Master: {template: POD}, Worker: {replicas: 2, template: POD}}}`)
	}
	train := func(policy, trainer string, jobs ...string) jobkind.Job {
		return readTrainJob(t, fmt.Sprintf(`{mlPolicy: %s, template: {spec: {replicatedJobs: [%s]}}}`, policy, strings.Join(jobs, ", ")), "spec: {trainer: "+trainer+"}")
	}
	const autoscaling, larger = "enableInTreeAutoscaling: true,", "{numNodes: 4, resourcesPerNode: {requests: {cpu: 3}}}"
	trainer, launcher, node := runtimeJob("node", "trainer", "node"), runtimeJob("launcher", "trainer", "node"), runtimeJob("node", "", "node")
	for name, tc := range map[string]struct {
		job jobkind.Job
		// want has each pod set's count and CPUs, or is part of the error.
		want string
	}{
		"Ray adds a submitter":              {ray("", "", "replicas: 2,"), "head=1×0 g=2×200m submitter=1×500m"},
		"or a sidecar":                      {ray("submissionMode: SidecarMode,", "", ""), "head=1×500m g=0×200m"},
		"or neither":                        {ray("submissionMode: HTTPMode, submitterPodTemplate: POD,", "", ""), "head=1×0 g=0×200m"},
		"a group keeps within its bounds":   {ray("", "", "replicas: 1, minReplicas: 3, numOfHosts: 2,"), "head=1×0 g=6×200m submitter=1×500m"},
		"a suspended group has no pods":     {ray("", "", "replicas: 2, suspend: true,"), "head=1×0 g=0×200m submitter=1×500m"},
		"an autoscaler may ask for all":     {ray("", autoscaling, "replicas: 1, maxReplicas: 5,"), "head=1×500m g=5×200m submitter=1×500m"},
		"and be larger":                     {ray("", autoscaling+"autoscalerOptions: {resources: {requests: {cpu: 2}}},", "maxReplicas: 1,"), "head=1×2 g=1×200m submitter=1×500m"},
		"but not negative":                  {ray("", autoscaling+"autoscalerOptions: {resources: {requests: {cpu: -2}}},", "maxReplicas: 1,"), "is negative"},
		"nor unbounded":                     {ray("", autoscaling, "maxReplicas: 2147483647, numOfHosts: 2147483647,"), "set maxReplicas"},
		"a collector is in each node":       {ray("", "historyServerOptions: {collectorOptions: {resources: {requests: {cpu: 1}}}},", "replicas: 1,"), "head=1×1 g=1×1 submitter=1×500m"},
		"a group cannot hide its pods":      {ray("", "", "labels: {shardfleet.dev/job-uid: other},"), "the fleet's to set"},
		"a cluster cannot be kept":          {ray("deletionStrategy: {},", "", ""), "remove spec.deletionStrategy"},
		"PyTorch's workers wait for master": {torch("null"), "master=1×0 worker=2×50m"},
		"an elastic Job may grow":           {torch("{minReplicas: 1, maxReplicas: 6}"), "master=1×0 worker=6×50m"},
		"its minimum is its maximum":        {torch("{minReplicas: 4}"), "master=1×0 worker=4×50m"},
		"MPI has no workers by default":     {read(t, mpijob.Kind, `spec: {mpiReplicaSpecs: {Launcher: {template: POD}, Worker: {template: POD}}}`), "launcher=1×0 worker=0×0"},
		"a runtime has a number of nodes":   {train("{numNodes: 3}", "null", trainer), "node=3×1"},
		"a TrainJob overrides its trainer":  {train("{torch: {}}", larger, runtimeJob("fetch", "dataset-initializer", "a"), trainer), "fetch=1×1 node=4×3"},
		"but no amounts without a policy":   {train("null", larger, trainer), "node=4×1"},
		"under MPI the nodes are apart":     {train("{mpi: {}}", larger, launcher, node), "launcher=1×3 node=8×1"},
		"unless the launcher is one":        {train("{mpi: {runLauncherAsNode: true}}", larger, launcher, node), "launcher=1×3 node=6×3"},
		"a TrainJob's amounts are bounded":  {train("{}", `{resourcesPerNode: {limits: {cpu: "1e-999999999"}}}`, trainer), "exponent of two digits"},
		"a TrainJob needs its runtime":      {read(t, trainjob.Kind, `spec: {}`), "was not recorded"},
	} {
		t.Run(name, func(t *testing.T) {
			sets, err := tc.job.PodSets()
			var got []string
			for _, set := range sets {
				requests := podresource.PodRequests(&corev1.Pod{Spec: set.Template.Spec}, podresource.PodResourcesOptions{})
				got = append(got, fmt.Sprintf("%s=%d×%s", set.Name, set.Count, requests.Cpu()))
			}
			if err == nil && strings.Join(got, " ") != tc.want || err != nil && !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %q and %v, want %q", got, err, tc.want)
			}
		})
	}
}

func TestAnEditReachesEveryPodOfACopy(t *testing.T) {
	affinity := &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 7}}}}
	for _, hub := range []jobkind.Job{
		read(t, rayjob.Kind, `spec: {rayClusterSpec: {headGroupSpec: {template: POD}, workerGroupSpecs: [{groupName: g, template: POD}]}}`),
		readTrainJob(t, `{template: {spec: {replicatedJobs: [`+runtimeJob("a", "", "a")+`, `+runtimeJob("b", "", "b")+`]}}}`, `spec: {}`),
	} {
		job, err := jobkind.Copy(hub, nil)
		if err != nil {
			t.Fatal(err)
		}
		sets, _ := job.PodSets()
		for _, set := range sets {
			if err := job.EditTemplate(set.Name, func(pod *corev1.PodTemplateSpec) { pod.Spec.Affinity = affinity }); err != nil {
				t.Fatal(err)
			}
		}
		_, errMark := jobkind.MarkPods(job, "uid")
		if sets, err = jobkind.Clone(job).PodSets(); errMark != nil || err != nil || len(sets) < 2 {
			t.Fatal(errMark, err, sets)
		}
		for _, set := range sets {
			if set.Template.Spec.Affinity.String() != affinity.String() || set.Template.Labels[v1alpha1.JobUIDLabel] != "uid" {
				t.Errorf("%s's %s is %+v", hub.Kind().Kind, set.Name, set.Template)
			}
		}
	}
}

func TestPyTorchJobIsReadyWithItsWorkers(t *testing.T) {
	for fields, want := range map[string]bool{"null, 2": false, "null, 3": true, "{minReplicas: 2}, 2": true} {
		policy, active, _ := strings.Cut(fields, ", ")
		job := read(t, pytorchjob.Kind, fmt.Sprintf(`spec: {elasticPolicy: %s, pytorchReplicaSpecs: {Worker: {replicas: 3, template: POD}}},
  status: {conditions: [{type: Running, status: "True"}], replicaStatuses: {Worker: {active: %s}}}`, policy, active))
		if job.PodsReady() != want {
			t.Errorf("with the policy and active workers %s: ready is not %t", fields, want)
		}
	}
}

func TestOnlyTheFleetsOwnJobsAreDispatched(t *testing.T) {
	for _, kind := range catalog.BuiltIn {
		job := read(t, kind, `spec: {}`)
		if job.SetManagedBy(jobkind.MultiKueue); jobkind.Dispatched(job) {
			t.Errorf("MultiKueue's %s is taken for the fleet's", kind.Kind)
		}
		if jobkind.Dispatch(job); !jobkind.Dispatched(job) || job.ManagedBy() != kind.Dispatcher {
			t.Errorf("the fleet's %s is %v", kind.Kind, job.Object())
		}
	}
}

func TestAConfiguredKindEndsByAField(t *testing.T) {
	configured, err := declared.Parse([]byte(`kinds: [{apiVersion: ray.io/v1, kind: RayJob, resource: rayjobs, suspend: spec.suspend, managedBy: spec.by, ttl: spec.ttl,
  podSets: [{name: a, template: spec.a}],
  state: {field: status.phase, succeeded: [Done], failed: [Lost, Invalid], ready: [Up], suspended: [Held], message: status.why, endTime: status.end}}]`))
	if err != nil {
		t.Fatal(err)
	}
	kinds := catalog.BuiltIn.Override(configured)
	kind, _ := kinds.Lookup("ray.io/v1", "RayJob")
	if err := kinds.Validate(); err != nil || kind != configured[0] {
		t.Fatalf("the definition does not replace the built-in kind: %v", err)
	}
	for phase, want := range map[string]v1alpha1.Result{"Up": "", "Done": v1alpha1.ResultSucceeded, "Invalid": v1alpha1.ResultFailed} {
		job := read(t, kind, "status: {phase: "+phase+"}")
		if result, finished := job.Outcome(); result != want || finished != (want != "") || job.PodsReady() != (phase == "Up") {
			t.Errorf("in phase %s: got %q, finished %t and ready %t", phase, result, finished, job.PodsReady())
		}
	}

	job, end := read(t, kind, `spec: {suspend: true, ttl: 60}, status: {phase: Up}`), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	if job.ShowWaiting(end); !job.Stopped() || !jobkind.ShowsWaiting(job) {
		t.Errorf("while it waits, it is %v", job.Object())
	}
	job.ShowOutcome(&v1alpha1.Outcome{Result: v1alpha1.ResultFailed, Message: "gone", Time: metav1.NewTime(end)})
	if _, why := job.(jobkind.Explaining).Failure(); why != "gone" || !job.(jobkind.Expiring).Expiry().Equal(end.Add(time.Minute)) {
		t.Errorf("after its failure, it is %v", job.Object())
	}
}

func TestAdjustments(t *testing.T) {
	for want, job := range map[string]jobkind.Job{
		"map[shutdownAfterJobFinishes:true ttlSecondsAfterFinished:0]": read(t, rayjob.Kind, `spec: {ttlSecondsAfterFinished: 10}`),
		"map[runPolicy:map[cleanPodPolicy:Running]]":                   read(t, mpijob.Kind, `spec: {runPolicy: {cleanPodPolicy: None}}`),
	} {
		first, second := job.(jobkind.Adjusting).Adjust(), job.(jobkind.Adjusting).Adjust()
		if got := fmt.Sprint(job.Object().(*unstructured.Unstructured).Object["spec"]); got != want || len(first) == 0 || len(second) > 0 {
			t.Errorf("got %s with the warnings %q and then %q, want %s", got, first, second, want)
		}
	}
}
