package rayjob

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/declared"
)

// A RayJob need not have a template for its submitter. It has one for as long as the fleet has added something to it.

func (j rayJob) hasSubmitterPod() bool {
	mode, _ := j.get(submissionMode).(string)
	return mode == "" || mode == "K8sJobMode"
}

func submitterContainer() corev1.Container {
	return jobkind.Added("ray-job-submitter", "500m", "200Mi", "1", "1Gi")
}

// usualSubmitter returns the template that the controller uses if there is none.
func (j rayJob) usualSubmitter() *corev1.PodTemplateSpec {
	container := submitterContainer()
	if ofHead := (headGroup + ".template.spec.containers").Objects(j.Fields()); len(ofHead) > 0 {
		container.Image, _ = ofHead[0]["image"].(string)
	}
	return &corev1.PodTemplateSpec{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{container}}}
}

func (j rayJob) spellOutSubmitter() error {
	if !j.hasSubmitterPod() || j.get(submitterTemplate) != nil {
		return nil
	}
	template, err := runtime.DefaultUnstructuredConverter.ToUnstructured(j.usualSubmitter())
	submitterTemplate.Set(j.Fields(), template)
	return err
}

func (j rayJob) EditTemplate(podSet string, edit func(*corev1.PodTemplateSpec)) error {
	if podSet != submitter {
		return j.Job.EditTemplate(podSet, edit)
	}
	if err := j.spellOutSubmitter(); err != nil {
		return err
	}
	err := j.Job.EditTemplate(podSet, edit)
	var edited corev1.PodTemplateSpec
	if stored, _ := j.get(submitterTemplate).(declared.Object); declared.Decode(stored, &edited) == nil && equality.Semantic.DeepEqual(&edited, j.usualSubmitter()) {
		submitterTemplate.Set(j.Fields(), nil)
	}
	return err
}
