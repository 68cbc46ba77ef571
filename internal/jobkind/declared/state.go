package declared

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// State is a field of the status that says how far a Job has come, and what its values mean. The fleet
// writes the first value of a list.
type State struct {
	Field     Path     `json:"field"`
	Succeeded []string `json:"succeeded"`
	Failed    []string `json:"failed"`
	Ready     []string `json:"ready,omitempty"`
	Suspended []string `json:"suspended,omitempty"`

	Reason  Path `json:"reason,omitempty"`
	Message Path `json:"message,omitempty"`
	EndTime Path `json:"endTime,omitempty"`
}

func (s *State) validate(at *field.Path) field.ErrorList {
	errs := slices.Concat(
		s.Field.validate(at.Child("field"), required|inStatus),
		s.Reason.validate(at.Child("reason"), inStatus),
		s.Message.validate(at.Child("message"), inStatus),
		s.EndTime.validate(at.Child("endTime"), inStatus))
	if len(s.Succeeded) == 0 {
		errs = append(errs, field.Required(at.Child("succeeded"), "the values that mean success"))
	}
	if len(s.Failed) == 0 {
		errs = append(errs, field.Required(at.Child("failed"), "the values that mean failure"))
	}
	values := slices.Concat(s.Succeeded, s.Failed, s.Ready, s.Suspended)
	for i, value := range values {
		if value == "" || slices.Contains(values[:i], value) {
			errs = append(errs, field.Invalid(at, value, "each value must be listed once, and none may be empty"))
		}
	}
	return errs
}

func (s *State) valuesOf(at stage) []string {
	return [...][]string{ready: s.Ready, suspended: s.Suspended, succeeded: s.Succeeded, failed: s.Failed}[at]
}

func (s *State) tells(at stage) bool { return len(s.valuesOf(at)) > 0 }

func (s *State) read(obj Object, at stage) *report {
	if value, _ := s.Field.Get(obj).(string); !slices.Contains(s.valuesOf(at), value) {
		return nil
	}
	return readReport(obj, s.Reason, s.Message, s.EndTime)
}

func (s *State) write(obj Object, at stage, r report) {
	s.Field.Set(obj, s.valuesOf(at)[0])
	s.Reason.Set(obj, r.reason)
	s.Message.Set(obj, r.message)
	if at != suspended {
		s.EndTime.Set(obj, r.time.UTC().Format(time.RFC3339))
	}
}

func (s *State) waits(obj Object, reason string) bool {
	if !s.tells(suspended) {
		return s.read(obj, ready) == nil
	}
	r := s.read(obj, suspended)
	return r != nil && (s.Reason == "" || r.reason == reason)
}
