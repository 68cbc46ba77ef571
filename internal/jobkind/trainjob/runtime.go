package trainjob

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/declared"
	"github.com/shardfleet/shardfleet/internal/jobkind/jobset"
)

const (
	clusterRuntime = "ClusterTrainingRuntime"
	// maxRuntimeBytes is half of what an object's annotations may take.
	maxRuntimeBytes = 128 << 10

	// stepLabel says which part of a TrainJob applies to a replicated Job.
	stepLabel   = "trainer.kubeflow.org/trainjob-ancestor-step"
	trainerStep = "trainer"
	// node names the container that trains, and under MPI the replicated Job that the launcher reaches.
	node = "node"

	replicatedJobs declared.Path = "template.spec.replicatedJobs"
)

// initializers holds the part of a TrainJob for each step that fetches. Such a step's container has its name.
var initializers = map[string]declared.Path{"dataset-initializer": "spec.initializer.dataset", "model-initializer": "spec.initializer.model"}

func (j trainJob) Source() (*unstructured.Unstructured, error) {
	kind := j.Kind()
	name, _ := j.get("spec.runtimeRef.name").(string)
	group, _ := j.get("spec.runtimeRef.apiGroup").(string)
	named, _ := j.get("spec.runtimeRef.kind").(string)
	i := slices.IndexFunc(kind.Sources, func(s jobkind.Source) bool { return s.Kind == cmp.Or(named, clusterRuntime) })
	if i < 0 || cmp.Or(group, kind.Group) != kind.Group || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, errors.New("spec.runtimeRef must name a ClusterTrainingRuntime or a TrainingRuntime")
	}
	source := &unstructured.Unstructured{}
	source.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Sources[i].Kind))
	if source.SetName(name); kind.Sources[i].Namespaced {
		source.SetNamespace(j.Object().GetNamespace())
	}
	return source, nil
}

func (j trainJob) UseSource(source *unstructured.Unstructured) error {
	text, err := json.Marshal(source.Object["spec"])
	if len(text) > maxRuntimeBytes {
		return fmt.Errorf("%s %q takes %d bytes, and the limit is %d", source.GetKind(), source.GetName(), len(text), maxRuntimeBytes)
	}
	jobkind.Annotate(j, v1alpha1.TemplatesAnnotation, string(text))
	return err
}

func (j trainJob) runtimeText() string {
	return j.Object().GetAnnotations()[v1alpha1.TemplatesAnnotation]
}

// runtime is the spec of one.
type runtime declared.Object

func (j trainJob) runtime() (r runtime, err error) {
	if json.Unmarshal([]byte(j.runtimeText()), (*declared.Object)(&r)) != nil {
		return nil, errors.New("its runtime was not recorded when it was created: delete it and create it again")
	}
	return r, nil
}

func (r runtime) get(path declared.Path) any { return path.Get(r) }

func (r runtime) launcherIsNode() bool { return r.get("mlPolicy.mpi.runLauncherAsNode") == true }

func stepOf(job declared.Object) string {
	labels, _ := declared.Path("template.metadata.labels").Get(job).(declared.Object)
	step, _ := labels[stepLabel].(string)
	return step
}

// jobSet returns the JobSet with its counts and its status, and with the runtime's own pod templates. It
// returns one even if it fails.
func (j trainJob) jobSet() (jobkind.Job, error) {
	r, err := j.runtime()
	set := &unstructured.Unstructured{Object: declared.Object{
		"spec": r.get("template.spec"), "status": declared.Object{"replicatedJobsStatus": j.get("status.jobsStatus")},
	}}
	return jobset.Kind.Wrap(set), cmp.Or(err, j.setCounts(r))
}

func (j trainJob) setCounts(r runtime) error {
	const unset = -1
	usual, errUsual := declared.Path("mlPolicy.numNodes").Count(r, 1)
	nodes, errNodes := declared.Path("spec.trainer.numNodes").Count(j.Fields(), unset)
	if nodes != unset && r.launcherIsNode() {
		nodes = max(nodes-1, 1)
	}
	for _, job := range replicatedJobs.Objects(r) {
		count, err := declared.Path("template.spec.parallelism").Count(job, 1)
		if err := cmp.Or(err, errUsual, errNodes); err != nil {
			return err
		}
		step := stepOf(job)
		scaled := step == trainerStep
		if r.get("mlPolicy.mpi") != nil {
			scaled = job["name"] == node
		}
		if scaled && nodes != unset {
			count, nodes = nodes, unset // Only the first is scaled.
		} else if step == trainerStep && r["mlPolicy"] != nil {
			count = usual
		}
		declared.Path("template.spec.parallelism").Set(job, count)
		declared.Path("template.spec.completions").Set(job, count)
		if step == trainerStep || initializers[step] != "" {
			job["replicas"] = int64(1)
		}
	}
	return nil
}

func (j trainJob) PodSets() ([]jobkind.PodSet, error) { return j.podSets(patches.Objects(j.Fields())) }

func (j trainJob) podSets(patches []declared.Object) ([]jobkind.PodSet, error) {
	set, err := j.jobSet()
	if err != nil {
		return nil, err
	}
	sets, err := set.PodSets()
	if err != nil {
		return nil, fmt.Errorf("in its runtime: %w", err)
	}
	r, _ := j.runtime()
	for i, job := range replicatedJobs.Objects(r) {
		set := &sets[i]
		if set.Template, err = patched(set.Template, set.Name, patches); err == nil {
			err = cmp.Or(j.configure(&set.Template.Spec, r, job), jobkind.CheckAmounts(&set.Template.Spec))
		}
		if err != nil {
			return nil, fmt.Errorf("pod set %q: %w", set.Name, err)
		}
	}
	return sets, nil
}

// settings is what spec.trainer or an initializer says that bears on the pods' cost, or on what they name.
type settings struct {
	ResourcesPerNode corev1.ResourceRequirements  `json:"resourcesPerNode"`
	Env              []corev1.EnvVar              `json:"env"`
	SecretRef        *corev1.LocalObjectReference `json:"secretRef"`
}

// configure applies the part of the TrainJob, if any, that is for one of the runtime's replicated Jobs.
func (j trainJob) configure(spec *corev1.PodSpec, r runtime, job declared.Object) error {
	container := stepOf(job)
	at := initializers[container]
	if container == trainerStep || r.launcherIsNode() && job["name"] == node {
		container, at = node, "spec.trainer"
	}
	part, _ := j.get(at).(declared.Object)
	i := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == container })
	if part == nil || i < 0 {
		return nil
	}
	var s settings
	if err := declared.Decode(part, &s); err != nil {
		return fmt.Errorf("%s: %w", at, err)
	}
	c := &spec.Containers[i]
	for _, variable := range s.Env {
		c.Env = append(slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == variable.Name }), variable)
	}
	if s.SecretRef != nil {
		c.EnvFrom = append(c.EnvFrom, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: *s.SecretRef}})
	}
	if r["mlPolicy"] != nil {
		c.Resources.Requests, c.Resources.Limits = merged(c.Resources.Requests, s.ResourcesPerNode.Requests), merged(c.Resources.Limits, s.ResourcesPerNode.Limits)
	}
	return nil
}

func merged(usual, own corev1.ResourceList) corev1.ResourceList {
	if usual == nil {
		return own
	}
	maps.Copy(usual, own)
	return usual
}
