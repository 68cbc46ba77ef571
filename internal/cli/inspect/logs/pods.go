package logs

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/kube/events"
)

// maxDescribed is for how many pods Events are read, as each costs the worker a list.
const maxDescribed = 20

// PrintPods writes a table of the pods, and one of their Events and the Job's own on that cluster.
func (s *Source) PrintPods(ctx context.Context, narrow labels.Selector, out io.Writer) error {
	pods, err := s.reader.pods(ctx, narrow)
	if err != nil {
		return err
	}
	slices.SortFunc(pods, oldestFirst)
	described := slices.SortedStableFunc(slices.Values(pods), func(a, b *corev1.Pod) int { return cmp.Compare(health(a), health(b)) })
	described = described[:min(len(described), maxDescribed)]
	var told []*corev1.Event
	for _, pod := range append([]*corev1.Pod{nil}, described...) {
		var more []*corev1.Event
		if more, err = s.reader.events(ctx, pod); err != nil {
			break // The pods are worth showing all the same.
		}
		told = append(told, more...)
	}
	slices.SortStableFunc(told, func(a, b *corev1.Event) int { return events.LastSeen(a).Compare(events.LastSeen(b)) })

	var page inspect.Page
	now := time.Now()
	page.Section("", [][]string{{fmt.Sprintf("%s has %s on %s.", s.target, inspect.Plural(len(pods), "pod"), s.where)}})
	page.Section("", inspect.Rows([]string{"NAME", "READY", "STATUS", "RESTARTS", "AGE", "NODE"}, pods, func(pod *corev1.Pod) []string {
		ready, restarts := counts(pod)
		return []string{
			pod.Name, fmt.Sprintf("%d/%d", ready, len(pod.Spec.Containers)), statusOf(pod), fmt.Sprint(restarts),
			inspect.Age(now, pod.CreationTimestamp.Time), cmp.Or(pod.Spec.NodeName, "<none>"),
		}
	}))
	title := "Events:"
	if len(described) < len(pods) {
		title = fmt.Sprintf("Events of %d pods, those in trouble first (--selector chooses others):", len(described))
	}
	page.Section(title, inspect.Rows([]string{"AGE", "TYPE", "REASON", "OBJECT", "MESSAGE"}, told, func(e *corev1.Event) []string {
		return []string{inspect.Age(now, events.LastSeen(e)), e.Type, e.Reason, strings.ToLower(e.InvolvedObject.Kind) + "/" + e.InvolvedObject.Name, e.Message}
	}))
	_, writeErr := io.WriteString(out, page.String())
	return cmp.Or(err, writeErr)
}

func oldestFirst(a, b *corev1.Pod) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// health is lowest for the pods whose Events tell most.
func health(pod *corev1.Pod) int {
	switch ready, restarts := counts(pod); {
	case pod.Status.Phase == corev1.PodSucceeded:
		return 2
	case ready == len(pod.Spec.Containers) && restarts == 0:
		return 1
	}
	return 0
}

func counts(pod *corev1.Pod) (ready, restarts int) {
	for _, status := range pod.Status.ContainerStatuses {
		if restarts += int(status.RestartCount); status.Ready {
			ready++
		}
	}
	return ready, restarts
}

// statusOf is the first thing wrong with a container, or else the pod's phase.
func statusOf(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return "Terminating"
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Reason != "" {
			return waiting.Reason
		}
		if ended := status.State.Terminated; ended != nil && ended.ExitCode != 0 {
			return cmp.Or(pod.Status.Reason, ended.Reason, "Error")
		}
	}
	return cmp.Or(pod.Status.Reason, string(pod.Status.Phase))
}
