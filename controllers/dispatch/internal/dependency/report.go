package dependency

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
)

// Why an object is not on a worker, each with the step that would change that.
const (
	notOnHub       = "not on the hub either: create it there"
	neverCopied    = "never copied: create it on the worker"
	notServed      = "the worker does not serve that kind"
	beingDeleted   = "being deleted on the worker"
	invalidName    = "no object can have that name"
	inReserved     = "nothing is copied to a system namespace: use another"
	isToken        = "a token of one cluster is never copied: use a projected serviceAccountToken volume"
	selectsNothing = "a Service without a selector is never copied: create it on the worker"
	fromRuntime    = "it cannot be taken out of this kind of job: create it on the worker"
	notAllowed     = "have the worker's administrator run shardfleet join again"
	noNamespaces   = "the fleet runs with --create-worker-namespaces=false: create it on the worker"
	stillUsed      = "; or wait for the Jobs that were given it there to end"
	unreadable     = "the fleet may not read this namespace's Secrets: have an administrator set the chart's exportSecrets.enabled=true, " +
		"and label each " + v1alpha1.ExportLabel + "=true on the hub"
)

func notExported(namespace string) string {
	return fmt.Sprintf("not exported: on the hub, run kubectl -n %s label secret NAME %s=true", namespace, v1alpha1.ExportLabel)
}

// gravity is what an object's absence means for the Job.
type gravity int

const (
	fine gravity = iota
	// lacking keeps the Job from the worker.
	lacking
	// forgone is an object that the hub has, and that the Job runs without.
	forgone
	// unchecked is an object that the fleet may not look for, and takes to be there.
	unchecked
)

type finding struct {
	gravity gravity
	why     string
}

// without is the finding for an object that the worker does not get.
func (r reference) without(why string) finding {
	if r.optional {
		return finding{forgone, why}
	}
	return finding{lacking, why}
}

// Report is what a worker does not have of all that a Job names.
type Report struct {
	entries []entry
	// classes is the PriorityClasses that the copy must do without.
	classes []string
	// pulls is the pull secrets that it gets from the hub's default ServiceAccount.
	pulls []corev1.LocalObjectReference
}

type entry struct {
	reference
	finding
}

func (r *Report) add(ref reference, f finding) {
	if f.gravity != fine {
		r.entries = append(r.entries, entry{ref, f})
	}
}

// Lacking names all that keeps the Job from the worker, with what to do about each. It is empty if nothing does.
func (r *Report) Lacking() string {
	return r.describe(func(e entry) bool { return e.gravity == lacking })
}

// Forgone names what the Job starts without, although the hub has it.
func (r *Report) Forgone() string {
	return r.describe(func(e entry) bool { return e.gravity == forgone })
}

// Unchecked names what the fleet may not look for on the worker.
func (r *Report) Unchecked() string {
	return r.describe(func(e entry) bool { return e.gravity == unchecked })
}

// UncheckedServices is the part of Unchecked whose absence would not keep pods from becoming ready.
func (r *Report) UncheckedServices() string {
	return r.describe(func(e entry) bool { return e.gravity == unchecked && e.kind == service })
}

// describe gives each cause once, so that many objects fit in one message.
func (r *Report) describe(selected func(entry) bool) string {
	var causes []string
	objects := map[string][]string{}
	for _, e := range r.entries {
		if !selected(e) {
			continue
		}
		if objects[e.why] == nil {
			causes = append(causes, e.why)
		}
		objects[e.why] = append(objects[e.why], fmt.Sprintf("%s %.253q", e.kind.name, e.name))
	}
	for i, why := range causes {
		causes[i] = fmt.Sprintf("%s (%s)", strings.Join(objects[why], ", "), why)
	}
	return strings.Join(causes, "; ")
}

// Adapt takes the PriorityClasses that the worker lacks out of a new copy, and names the pull secrets that the
// hub's admission would have given its pods.
func (r *Report) Adapt(workerCopy jobkind.Job) error {
	if len(r.classes) == 0 && len(r.pulls) == 0 {
		return nil
	}
	podSets, err := workerCopy.PodSets()
	for _, set := range podSets {
		if slices.Contains(r.classes, set.Template.Spec.PriorityClassName) {
			err = errors.Join(err, workerCopy.EditTemplate(set.Name, func(template *corev1.PodTemplateSpec) {
				template.Spec.PriorityClassName, template.Spec.Priority, template.Spec.PreemptionPolicy = "", nil, nil
			}))
		}
		if len(r.pulls) > 0 && pullsByDefault(set) {
			err = errors.Join(err, workerCopy.EditTemplate(set.Name, func(template *corev1.PodTemplateSpec) {
				template.Spec.ImagePullSecrets = slices.Clone(r.pulls)
			}))
		}
	}
	return err
}

// canForgo reports whether a job's kind lets that PriorityClass be taken out of it.
func canForgo(job jobkind.Job, class string) bool {
	trial := jobkind.Clone(job)
	return (&Report{classes: []string{class}}).Adapt(trial) == nil && !slices.Contains(classesOf(trial), class)
}

func classesOf(job jobkind.Job) []string {
	podSets, _ := job.PodSets()
	var classes []string
	for _, set := range podSets {
		classes = append(classes, set.Template.Spec.PriorityClassName)
	}
	return classes
}

// refusal says why the worker will not have an object of this kind. It is empty if err may pass by itself.
func refusal(k *kind, err error) string {
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || apierrors.IsUnexpectedServerError(err) {
		return ""
	}
	switch status := answer.Status(); {
	case !slices.Contains([]int32{http.StatusBadRequest, http.StatusForbidden, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, status.Code),
		strings.Contains(status.Message, "status unknown for quota"):
		return ""
	case status.Code == http.StatusForbidden && strings.Contains(status.Message, " in API group "):
		return "the fleet may not make it there: create it on the worker, or " + notAllowed + ", with " + k.joinFlag
	case k == secret:
		// An admission rule may quote what it refuses.
		return fmt.Sprintf("the worker refuses it with HTTP %d: check its quotas and admission rules", status.Code)
	default:
		return fmt.Sprintf("the worker refuses it: %.300s", status.Message)
	}
}
