package logs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// pods goes by owners as well as labels, as an earlier Job of the same name may have left pods behind.
func (s *Source) pods(ctx context.Context, narrow labels.Selector) ([]*corev1.Pod, error) {
	owners, in := sets.New(s.job.Object().GetUID()), client.InNamespace(s.target.Namespace)
	selecting, ok := s.job.(jobkind.Selecting)
	if !ok {
		return nil, fmt.Errorf("the pods of a %s cannot be found: use kubectl logs", s.target.Kind.Kind)
	}
	selector, err := selecting.PodSelector()
	if err != nil {
		return nil, err
	}
	if s.job.Kind().MakesJobs {
		children, _, err := listwatch.Of(s.cluster.objects, &batchv1.Job{}, in, client.MatchingLabelsSelector{Selector: selector}).List(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing Jobs on %s: %w", s.cluster.name, err)
		}
		for _, child := range controlledBy(owners, children) {
			owners.Insert(child.UID)
		}
	}
	more, _ := narrow.Requirements()
	pods, _, err := listwatch.Of(s.cluster.objects, &corev1.Pod{}, in, client.MatchingLabelsSelector{Selector: selector.Add(more...)}).List(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing pods on %s: %w", s.cluster.name, err)
	}
	return controlledBy(owners, pods), nil
}

func controlledBy[T metav1.Object](owners sets.Set[types.UID], objects []T) []T {
	return slices.DeleteFunc(objects, func(obj T) bool {
		owner := metav1.GetControllerOfNoCopy(obj)
		return owner == nil || !owners.Has(owner.UID)
	})
}

// checkContainer fails unless some pod template has a container of that name.
func (s *Source) checkContainer(name string, pods []*corev1.Pod) error {
	var specs []corev1.PodSpec
	podSets, _ := s.job.PodSets() // The pods alone will do.
	for _, set := range podSets {
		specs = append(specs, set.Template.Spec)
	}
	for _, pod := range pods { // Admission may have added containers.
		specs = append(specs, pod.Spec)
	}
	names := sets.New[string]()
	for _, spec := range specs {
		for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
			names.Insert(c.Name)
		}
	}
	if name != "" && !names.Has(name) {
		return fmt.Errorf("%s has no container %q: use %s", s.target, name, strings.Join(sets.List(names), ", "))
	}
	return nil
}

// run is one start of one container.
type run struct {
	pod, container string
	restarts       int32
}

func (r run) String() string { return "pod/" + r.pod + "/" + r.container }

// log is a run that has a log.
type log struct {
	run
	growing bool
	// whole is for one that began after the command did, to which Tail does not apply.
	whole bool
}

// logsOf returns the logs that pods have, oldest pod first and init containers first, and the names
// of the containers that have none yet.
func logsOf(pods []*corev1.Pod, container string, previous bool) (logs []log, waiting []string) {
	for _, pod := range slices.SortedFunc(slices.Values(pods), func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}) {
		statuses := map[string]corev1.ContainerStatus{}
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			statuses[status.Name] = status
		}
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			status := statuses[c.Name]
			r, state, ranBefore := run{pod.Name, c.Name, status.RestartCount}, status.State, status.LastTerminationState.Terminated != nil
			switch {
			case container != "" && c.Name != container, previous && !ranBefore:
			case state.Running != nil || state.Terminated != nil || ranBefore:
				logs = append(logs, log{run: r, growing: state.Running != nil && !previous})
			case state.Waiting != nil && state.Waiting.Reason != "":
				waiting = append(waiting, fmt.Sprintf("%s (%s)", r, state.Waiting.Reason))
			default:
				waiting = append(waiting, r.String())
			}
		}
	}
	return logs, waiting
}

// whyNone says why no log was found.
func (s *Source) whyNone(opts Options, waiting []string, ended bool) error {
	switch {
	case opts.Previous:
		return fmt.Errorf("no container of %s has been restarted", s.target)
	case len(waiting) > 0 && !ended:
		return fmt.Errorf("%s %w: waiting on %s for %s", s.target, ErrNotStarted, s.cluster.name, inspect.Some(waiting))
	case !opts.Selector.Empty():
		return fmt.Errorf("no pod of %s matches %q", s.target, opts.Selector)
	case ended:
		return fmt.Errorf("%s has ended, and no pod with a log is left on %s", s.target, s.cluster.name)
	default:
		return fmt.Errorf("%s %w: it has no pod on %s", s.target, ErrNotStarted, s.cluster.name)
	}
}
