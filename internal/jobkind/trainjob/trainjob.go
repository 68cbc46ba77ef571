// Package trainjob is the kind trainer.kubeflow.org/v1alpha1 TrainJob. Its controller makes a JobSet from the
// runtime that it names, and so it is read as that JobSet.
package trainjob

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/declared"
	"github.com/shardfleet/shardfleet/internal/jobkind/jobset"
)

// +kubebuilder:rbac:groups=trainer.kubeflow.org,resources=trainjobs,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=trainer.kubeflow.org,resources=trainjobs/status;trainjobs/finalizers,verbs=update
// +kubebuilder:rbac:groups=trainer.kubeflow.org,resources=clustertrainingruntimes;trainingruntimes,verbs=get

// Kind describes it.
var Kind = describe()

func describe() *jobkind.Kind {
	definition := &declared.Definition{
		APIVersion: "trainer.kubeflow.org/v1alpha1", Kind: "TrainJob", Resource: "trainjobs",
		Deadline: "spec.activeDeadlineSeconds",
		Suspend:  "spec.suspend", ManagedBy: "spec.managedBy", OwnController: "trainer.kubeflow.org/trainjob-controller", Dispatcher: jobkind.MultiKueue,
		Conditions: declared.Conditions{Succeeded: "Complete", Failed: "Failed", Suspended: "Suspended"},
	}
	kind := definition.Describe(func(job declared.Job) jobkind.Job { return trainJob{job} })
	kind.Sources = []jobkind.Source{
		{Kind: clusterRuntime, Resource: "clustertrainingruntimes"},
		{Kind: "TrainingRuntime", Resource: "trainingruntimes", Namespaced: true},
	}
	return kind
}

// trainJob adds what the definition cannot say.
type trainJob struct{ declared.Job }

var _ interface {
	jobkind.Templated
	jobkind.Shrinking
	jobkind.Parent
} = trainJob{}

func (j trainJob) get(path declared.Path) any { return path.Get(j.Fields()) }

func (j trainJob) Work() any { return []any{j.Job.Work(), j.runtimeText()} }

func (j trainJob) Bare() jobkind.Job {
	bare := j.Job.Bare()
	jobkind.Annotate(bare, v1alpha1.TemplatesAnnotation, j.runtimeText())
	return bare
}

func (j trainJob) PodsReady() bool {
	set, err := j.jobSet()
	return err == nil && set.PodsReady()
}

func (j trainJob) Stopped() bool { return j.Job.Stopped() && !j.MayHavePods() }

func (j trainJob) MayHavePods() bool {
	set, _ := j.jobSet()
	return set.(jobkind.Lingering).MayHavePods()
}

func (j trainJob) Need(podSet jobkind.PodSet) jobkind.Need {
	set, _ := j.jobSet()
	return set.(jobkind.Shrinking).Need(podSet)
}

func (j trainJob) ChildLabels() map[string]string {
	return map[string]string{jobset.NameLabel: j.Object().GetName()}
}

func (j trainJob) PodSetOf(child jobkind.Job) string {
	if owner := metav1.GetControllerOf(child.Object()); owner == nil || owner.Kind != jobset.Kind.Kind || owner.Name != j.Object().GetName() {
		return ""
	}
	return child.Object().GetLabels()[jobset.ReplicatedJobLabel]
}

// Abort gives the one reason for which the controller leaves a failure standing.
func (j trainJob) Abort(reason, message string, now time.Time) {
	j.Job.Abort("DeadlineExceeded", reason+": "+message, now)
}
