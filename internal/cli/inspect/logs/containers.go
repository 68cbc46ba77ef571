package logs

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
)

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
	for _, pod := range slices.SortedFunc(slices.Values(pods), oldestFirst) {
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
		return fmt.Errorf("%s %w: waiting on %s for %s", s.target, ErrNotStarted, s.where, inspect.Some(waiting))
	case !opts.Selector.Empty():
		return fmt.Errorf("no pod of %s matches %q", s.target, opts.Selector)
	case ended:
		return fmt.Errorf("%s has ended, and no pod with a log is left on %s: pods are kept only for the ClusterQueue's retention", s.target, s.where)
	default:
		return fmt.Errorf("%s %w: it has no pod on %s", s.target, ErrNotStarted, s.where)
	}
}
