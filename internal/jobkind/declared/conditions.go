package declared

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const conditionsPath Path = "status.conditions"

// Conditions names types in status.conditions.
type Conditions struct {
	Succeeded string `json:"succeeded"`
	Failed    string `json:"failed"`
	Ready     string `json:"ready,omitempty"`
	Suspended string `json:"suspended,omitempty"`
}

func (c Conditions) validate(at *field.Path) field.ErrorList {
	var errs field.ErrorList
	if c.Succeeded == "" {
		errs = append(errs, field.Required(at.Child("succeeded"), "the type of the condition that means success"))
	}
	switch c.Failed {
	case "":
		errs = append(errs, field.Required(at.Child("failed"), "the type of the condition that means failure"))
	case c.Succeeded:
		errs = append(errs, field.Invalid(at.Child("failed"), c.Failed, "must differ from succeeded"))
	}
	return errs
}

func (c Conditions) typeOf(s stage) string {
	return [...]string{ready: c.Ready, suspended: c.Suspended, succeeded: c.Succeeded, failed: c.Failed}[s]
}

func (c Conditions) tells(s stage) bool { return c.typeOf(s) != "" }

func (c Conditions) read(obj Object, s stage) *report {
	for _, condition := range conditionsPath.Objects(obj) {
		if condition["type"] == c.typeOf(s) && condition["status"] == string(corev1.ConditionTrue) {
			return readReport(condition, "reason", "message", "lastTransitionTime")
		}
	}
	return nil
}

func (c Conditions) write(obj Object, s stage, r report) {
	others, _ := conditionsPath.Get(obj).([]any)
	others = slices.DeleteFunc(others, func(item any) bool {
		condition, _ := item.(Object)
		return condition["type"] == c.typeOf(s)
	})
	conditionsPath.Set(obj, append(others, Object{
		"type": c.typeOf(s), "status": string(corev1.ConditionTrue),
		"reason": r.reason, "message": r.message, "lastTransitionTime": r.time.UTC().Format(time.RFC3339),
	}))
}

func (c Conditions) waits(obj Object, reason string) bool {
	n := len(conditionsPath.Objects(obj))
	if !c.tells(suspended) {
		return n == 0
	}
	r := c.read(obj, suspended)
	return n == 1 && r != nil && r.reason == reason
}
