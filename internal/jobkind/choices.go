package jobkind

import (
	"errors"
	"fmt"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// maxSelector bounds what is copied into a Workload and parsed for each placement.
const maxSelector = 1024

// maxEntries bounds a Job's labels, and its annotations. Its copy has them too, and must stay within
// what a replica accepts from the worker, whose other tenants share one watch with it.
const maxEntries = 256

// Choices is what a Job's user has chosen in annotations.
type Choices struct {
	ClusterSelector string
	// LostWorker is nil if the queue's policy holds.
	LostWorker *v1alpha1.LostWorker
	// MaxRunTime is zero if the user sets none.
	MaxRunTime time.Duration
}

// ChoicesOf reads a Job's annotations. Its error names each one that is not valid.
func ChoicesOf(job metav1.Object) (Choices, error) {
	annotations := job.GetAnnotations()
	var errs []error
	invalid := func(key, problem string) {
		errs = append(errs, fmt.Errorf("the annotation %s is %.60q: %.200s", key, annotations[key], problem))
	}

	if n := len(job.GetLabels()); n > maxEntries {
		errs = append(errs, fmt.Errorf("it has %d labels, and the limit is %d", n, maxEntries))
	}
	if n := usersOwn(annotations); n > maxEntries {
		errs = append(errs, fmt.Errorf("it has %d annotations, and the limit is %d", n, maxEntries))
	}

	choices := Choices{ClusterSelector: annotations[v1alpha1.ClusterSelectorAnnotation]}
	if len(choices.ClusterSelector) > maxSelector {
		invalid(v1alpha1.ClusterSelectorAnnotation, fmt.Sprintf("it must be at most %d bytes long", maxSelector))
	} else if _, err := labels.Parse(choices.ClusterSelector); err != nil {
		invalid(v1alpha1.ClusterSelectorAnnotation, "it must be a label selector, such as region=eu: "+err.Error())
	}

	var lost v1alpha1.LostWorker
	if text, ok := annotations[v1alpha1.LostWorkerAnnotation]; ok {
		lost.Policy, choices.LostWorker = v1alpha1.LostWorkerPolicy(text), &lost
		if lost.Policy != v1alpha1.LostWorkerWait && lost.Policy != v1alpha1.LostWorkerRequeue {
			invalid(v1alpha1.LostWorkerAnnotation, "it must be Wait or Requeue")
		}
	}
	if text, ok := annotations[v1alpha1.LostWorkerTimeoutAnnotation]; ok {
		switch timeout, err := time.ParseDuration(text); {
		case err != nil || timeout <= 0:
			invalid(v1alpha1.LostWorkerTimeoutAnnotation, "it must be a positive duration, such as 15m")
		case lost.Policy != v1alpha1.LostWorkerRequeue:
			invalid(v1alpha1.LostWorkerTimeoutAnnotation, "it goes only with "+v1alpha1.LostWorkerAnnotation+": Requeue")
		default:
			lost.Timeout = &metav1.Duration{Duration: timeout}
		}
	}

	if text, ok := annotations[v1alpha1.MaxRunTimeAnnotation]; ok {
		var err error
		if choices.MaxRunTime, err = time.ParseDuration(text); err != nil || choices.MaxRunTime < time.Second {
			invalid(v1alpha1.MaxRunTimeAnnotation, "it must be a duration of at least 1s, in hours, minutes and seconds, such as 90m or 72h")
		}
	}
	for _, key := range []string{v1alpha1.RequiredTopologyAnnotation, v1alpha1.PreferredTopologyAnnotation} {
		if _, ok := annotations[key]; ok {
			invalid(key, "it belongs on a pod template, and not in the Job's own metadata")
		}
	}

	if text, ok := annotations[v1alpha1.SuspendAnnotation]; ok && text != "true" && text != "false" {
		invalid(v1alpha1.SuspendAnnotation, `it must be "true" or "false"`)
	}
	if len(errs) > 0 {
		return Choices{}, errors.Join(errs...)
	}
	return choices, nil
}

// OwnDeadline returns how long a Job's own controller lets it run, or zero if for ever.
func OwnDeadline(job Job) time.Duration {
	limited, ok := job.(Limited)
	if !ok || limited.ActiveDeadlineSeconds() == nil {
		return 0
	}
	return time.Duration(min(max(*limited.ActiveDeadlineSeconds(), 1), math.MaxInt32)) * time.Second
}

// usersOwn leaves out the fleet's annotations, which must not take a running Job past the limit.
func usersOwn(annotations map[string]string) int { return len(portable(annotations)) }
