package logs

import (
	"context"
	"fmt"
	"io"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// direct reads the cluster on which a Job runs, with the user's own credentials for it.
type direct struct {
	*Cluster
	target inspect.Target
	hubUID types.UID
	// job controls the pods. It is the copy, or the hub's Job itself.
	job jobkind.Job
}

// checkCopy makes sure that found, which may be nil, stands for the hub's Job. A context may reach
// another cluster than its name suggests, and a worker may have someone else's Job of that name.
func checkCopy(target inspect.Target, hubJob, found jobkind.Job, where string) error {
	switch {
	case found == nil && finished(hubJob):
		return expired(target, where)
	case found == nil:
		return fmt.Errorf("%s has no copy on %s: it is being taken back, or that context reaches another cluster", target, where)
	case found.Object().GetLabels()[v1alpha1.JobUIDLabel] != string(hubJob.Object().GetUID()):
		return fmt.Errorf("%s on %s is not the copy of the hub's: check that --worker-context reaches that worker", target, where)
	}
	return nil
}

func (d *direct) pods(ctx context.Context, narrow labels.Selector) ([]*corev1.Pod, error) {
	if selecting, ok := d.job.(jobkind.Selecting); ok {
		return d.ownedPods(ctx, selecting, narrow)
	}
	marked, err := labels.NewRequirement(d.job.Kind().PodLabel, selection.In, []string{string(d.hubUID), string(d.job.Object().GetUID())})
	if err != nil {
		return nil, err
	}
	return d.listPods(ctx, narrow.Add(*marked))
}

// ownedPods goes by owners as well as labels, as an earlier Job of the same name may have left pods behind.
func (d *direct) ownedPods(ctx context.Context, job jobkind.Selecting, narrow labels.Selector) ([]*corev1.Pod, error) {
	selector, err := job.PodSelector()
	if err != nil {
		return nil, err
	}
	owners := sets.New(d.job.Object().GetUID())
	if d.job.Kind().MakesJobs {
		children, _, err := listwatch.Of(d.objects, &batchv1.Job{}, client.InNamespace(d.target.Namespace), client.MatchingLabelsSelector{Selector: selector}).List(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing Jobs on %s: %w", d.name, err)
		}
		for _, child := range controlledBy(owners, children) {
			owners.Insert(child.UID)
		}
	}
	more, _ := narrow.Requirements()
	pods, err := d.listPods(ctx, selector.Add(more...))
	return controlledBy(owners, pods), err
}

func (d *direct) listPods(ctx context.Context, selector labels.Selector) ([]*corev1.Pod, error) {
	pods, _, err := listwatch.Of(d.objects, &corev1.Pod{}, client.InNamespace(d.target.Namespace), client.MatchingLabelsSelector{Selector: selector}).List(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing pods on %s: %w", d.name, err)
	}
	return pods, nil
}

func controlledBy[T metav1.Object](owners sets.Set[types.UID], objects []T) []T {
	return slices.DeleteFunc(objects, func(obj T) bool {
		owner := metav1.GetControllerOfNoCopy(obj)
		return owner == nil || !owners.Has(owner.UID)
	})
}

func (d *direct) events(ctx context.Context, pod *corev1.Pod) ([]*corev1.Event, error) {
	about := d.job.Object().GetUID()
	if pod != nil {
		about = pod.UID
	}
	events, _, err := listwatch.Of(d.objects, &corev1.Event{}, client.InNamespace(d.target.Namespace), client.MatchingFields{"involvedObject.uid": string(about)}).List(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing Events on %s: %w", d.name, err)
	}
	return events, nil
}

func (d *direct) open(ctx context.Context, pod string, opts *corev1.PodLogOptions) (io.ReadCloser, error) {
	return d.streams.Pods(d.target.Namespace).GetLogs(pod, opts).Stream(ctx)
}

func (d *direct) state(ctx context.Context) (there, ended bool, err error) {
	job, err := d.get(ctx, d.target)
	if job == nil || job.Object().GetUID() != d.job.Object().GetUID() {
		return false, false, err
	}
	return true, finished(job), nil
}
