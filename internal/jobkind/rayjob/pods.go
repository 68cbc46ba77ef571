package rayjob

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/declared"
)

func (j rayJob) PodSets() ([]jobkind.PodSet, error) {
	if err := j.check(); err != nil {
		return nil, err
	}
	j, _ = jobkind.Clone(j).(rayJob)
	if err := j.spellOutSubmitter(); err != nil {
		return nil, err
	}
	if !j.hasSubmitterPod() {
		submitterTemplate.Set(j.Fields(), nil)
	}
	sets, err := j.Job.PodSets()
	for i := range sets {
		set := &sets[i]
		switch {
		case set.Name == head:
			err = j.completeHead(&set.Template.Spec)
		case set.Name != submitter || !j.hasSubmitterPod():
			err = j.completeWorkers(set)
		}
		if err := cmp.Or(err, jobkind.CheckAmounts(&set.Template.Spec)); err != nil {
			return nil, fmt.Errorf("pod set %q: %w", set.Name, err)
		}
	}
	return sets, err
}

func (j rayJob) autoscales() bool { return j.get(cluster+".enableInTreeAutoscaling") == true }

func (j rayJob) completeHead(spec *corev1.PodSpec) error {
	if j.get(submissionMode) == "SidecarMode" {
		spec.Containers = append(spec.Containers, submitterContainer())
	}
	var err error
	if j.autoscales() {
		err = j.addSidecar(spec, jobkind.Added("autoscaler", "500m", "512Mi", "500m", "512Mi"), cluster+".autoscalerOptions")
	}
	group, _ := j.get(headGroup).(declared.Object)
	return errors.Join(err, j.addSecrets(&spec.Containers[0]), j.completeNode(spec, group))
}

// completeWorkers counts as many pods as the autoscaler may ask for.
func (j rayJob) completeWorkers(set *jobkind.PodSet) error {
	group := j.Item(set.Name)
	least, errLeast := declared.Path("minReplicas").Count(group, 0)
	most, errMost := declared.Path("maxReplicas").Count(group, math.MaxInt32)
	replicas, errReplicas := declared.Path("replicas").Count(group, least)
	hosts, errHosts := declared.Path("numOfHosts").Count(group, 1)
	if replicas = max(least, min(replicas, most)); j.autoscales() {
		replicas = max(replicas, most)
	}
	count := replicas * max(hosts, 1)
	switch err := errors.Join(errLeast, errMost, errReplicas, errHosts); {
	case err != nil:
		return err
	case group["suspend"] == true:
		count = 0
	case count >= math.MaxInt32:
		return errors.New("it can have too many pods: set maxReplicas, all of which an autoscaling RayJob is charged for")
	}
	spec := &set.Template.Spec
	set.Count, spec.InitContainers = int32(count), append(spec.InitContainers, jobkind.Added("wait-gcs-ready", "200m", "256Mi", "200m", "256Mi"))
	return j.completeNode(spec, group)
}

// completeNode adds what the head and the workers both get.
func (j rayJob) completeNode(spec *corev1.PodSpec, group declared.Object) error {
	// A group's labels override its template's.
	labels, _ := group["labels"].(declared.Object)
	for _, key := range []string{v1alpha1.JobUIDLabel, v1alpha1.FlavorLabel} {
		if labels[key] != nil {
			return fmt.Errorf("the label %s is the fleet's to set", key)
		}
	}
	if j.get(cluster+".tlsOptions.enabled") == true {
		spec.InitContainers = slices.Insert(spec.InitContainers, 0, jobkind.Added("wait-for-tls-ip-san", "50m", "64Mi", "50m", "64Mi"))
	}
	const collector = cluster + ".historyServerOptions.collectorOptions"
	if j.get(collector) == nil {
		return nil
	}
	return j.addSidecar(spec, jobkind.Added("ray-history-collector", "50m", "64Mi", "200m", "256Mi"), collector)
}

// addSidecar relies on the options' fields being named as a container's.
func (j rayJob) addSidecar(spec *corev1.PodSpec, usual corev1.Container, at declared.Path) error {
	options, _ := j.get(at).(declared.Object)
	var sidecar corev1.Container
	if err := declared.Decode(options, &sidecar); err != nil {
		return fmt.Errorf("%s: %w", at, err)
	}
	if sidecar.Name = usual.Name; options["resources"] == nil {
		sidecar.Resources = usual.Resources
	}
	spec.Containers = append(spec.Containers, sidecar)
	return nil
}

// addSecrets shows what the head reads through options, and not through its template.
func (j rayJob) addSecrets(ray *corev1.Container) error {
	if name, _ := j.get(cluster + ".authOptions.secretName").(string); name != "" {
		ray.EnvFrom = append(ray.EnvFrom, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}})
	}
	for _, at := range []declared.Path{cluster + ".gcsFaultToleranceOptions.redisUsername", cluster + ".gcsFaultToleranceOptions.redisPassword"} {
		if credential, ok := j.get(at).(declared.Object); ok {
			var variable corev1.EnvVar
			if err := declared.Decode(credential, &variable); err != nil {
				return fmt.Errorf("%s: %w", at, err)
			}
			ray.Env = append(ray.Env, corev1.EnvVar{ValueFrom: variable.ValueFrom})
		}
	}
	return nil
}
