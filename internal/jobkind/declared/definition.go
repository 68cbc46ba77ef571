// Package declared makes a kind from a [Definition] of where it keeps what the fleet needs. That is all
// there is to a kind of --job-kinds-file, and the core of a built-in one that is a custom resource.
package declared

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/internal/jobkind"
)

// Definition says where a kind keeps what the fleet needs.
type Definition struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Resource is the kind's plural, as RBAC and webhooks name it.
	Resource string `json:"resource"`

	Suspend   Path `json:"suspend"`
	ManagedBy Path `json:"managedBy"`
	// OwnController is the managedBy, if any, that means the kind's own controller.
	OwnController string `json:"ownController,omitempty"`
	// Dispatcher is the managedBy of a Job for workers, if the kind refuses the fleet's own.
	Dispatcher string `json:"dispatcher,omitempty"`
	TTL        Path   `json:"ttl,omitempty"`
	// Deadline is the field, if any, that limits its run in seconds.
	Deadline Path `json:"deadline,omitempty"`

	PodSets []PodSet `json:"podSets"`
	// A kind reports through one of these two.
	Conditions Conditions `json:"conditions,omitzero"`
	State      *State     `json:"state,omitempty"`
}

// PodSet describes one pod set, or with Each one for every item of a list or a map. The other paths
// then start at the item.
type PodSet struct {
	Name string `json:"name,omitempty"`
	Each Path   `json:"each,omitempty"`
	// NameFrom is for a list. An item of a map is named by its key, in lower case.
	NameFrom Path `json:"nameFrom,omitempty"`
	Template Path `json:"template"`
	// The count is Replicas × min(Parallelism, Completions).
	Replicas    Path `json:"replicas,omitempty"`
	Parallelism Path `json:"parallelism,omitempty"`
	Completions Path `json:"completions,omitempty"`
}

// Parse reads kinds from YAML documents that each hold a list called kinds.
func Parse(text []byte) (jobkind.Registry, error) {
	decoded := transform.NewReader(bytes.NewReader(text), unicode.BOMOverride(transform.Nop))
	documents := utilyaml.NewYAMLReader(bufio.NewReader(decoded))
	var definitions []*Definition
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		more, err := parseDocument(document)
		if err != nil {
			return nil, err
		}
		definitions = append(definitions, more...)
	}
	if len(definitions) == 0 {
		return nil, errors.New("it defines no kind: expected a list called kinds")
	}

	var kinds jobkind.Registry
	var errs field.ErrorList
	for i, d := range definitions {
		errs = append(errs, d.validate(field.NewPath("kinds").Index(i))...)
		text, err := utiljson.Marshal(map[string][]*Definition{"kinds": {d}})
		if err != nil {
			return nil, err
		}
		kind := d.Describe(nil)
		kind.Definition = string(text)
		kinds = append(kinds, kind)
	}
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	return kinds, nil
}

func parseDocument(document []byte) ([]*Definition, error) {
	asJSON, err := yaml.YAMLToJSONStrict(document)
	if err != nil {
		return nil, err
	}
	var file struct {
		Kinds []Definition `json:"kinds"`
	}
	unknown, err := json.UnmarshalStrict(asJSON, &file)
	if err = errors.Join(append(unknown, err)...); err != nil {
		return nil, err
	}
	definitions := make([]*Definition, len(file.Kinds))
	for i := range file.Kinds {
		definitions[i] = &file.Kinds[i]
	}
	return definitions, nil
}

func (d *Definition) validate(at *field.Path) field.ErrorList {
	var errs field.ErrorList
	if gv, err := schema.ParseGroupVersion(d.APIVersion); err != nil ||
		len(validation.IsDNS1123Subdomain(gv.Group))+len(validation.IsDNS1035Label(gv.Version)) > 0 {
		errs = append(errs, field.Invalid(at.Child("apiVersion"), d.APIVersion, "must be a group and a version, such as kubeflow.org/v1"))
	}
	if len(validation.IsDNS1035Label(strings.ToLower(d.Kind))) > 0 {
		errs = append(errs, field.Invalid(at.Child("kind"), d.Kind, "must be a kind, such as PyTorchJob"))
	}
	if len(validation.IsDNS1035Label(d.Resource)) > 0 {
		errs = append(errs, field.Invalid(at.Child("resource"), d.Resource, "must be the kind's plural in lower case, such as pytorchjobs"))
	}
	errs = slices.Concat(errs,
		d.Suspend.validate(at.Child("suspend"), required|inSpec),
		d.ManagedBy.validate(at.Child("managedBy"), required|inSpec),
		d.Deadline.validate(at.Child("deadline"), inSpec),
		d.TTL.validate(at.Child("ttl"), inSpec))
	if d.Dispatcher != "" && d.Dispatcher == d.OwnController {
		errs = append(errs, field.Invalid(at.Child("dispatcher"), d.Dispatcher, "must differ from ownController"))
	}
	switch {
	case d.State == nil:
		errs = append(errs, d.Conditions.validate(at.Child("conditions"))...)
	case d.Conditions != Conditions{}:
		errs = append(errs, field.Forbidden(at.Child("state"), "use either conditions or state"))
	case d.TTL != "" && d.State.EndTime == "":
		errs = append(errs, field.Required(at.Child("state", "endTime"), "ttl counts from it"))
	default:
		errs = append(errs, d.State.validate(at.Child("state"))...)
	}

	if len(d.PodSets) == 0 {
		errs = append(errs, field.Required(at.Child("podSets"), "a Job's cost is that of its pods"))
	}
	for i, set := range d.PodSets {
		errs = append(errs, set.validate(at.Child("podSets").Index(i))...)
		if set.Name != "" && slices.ContainsFunc(d.PodSets[:i], func(s PodSet) bool { return s.Name == set.Name }) {
			errs = append(errs, field.Duplicate(at.Child("podSets").Index(i).Child("name"), set.Name))
		}
	}
	return errs
}

func (s PodSet) validate(at *field.Path) field.ErrorList {
	var errs field.ErrorList
	rules := inSpec
	switch {
	case s.Each != "" && s.Name != "":
		errs = append(errs, field.Forbidden(at.Child("name"), "with each, use nameFrom"))
	case s.Each != "":
		rules = 0
		errs = slices.Concat(s.Each.validate(at.Child("each"), inSpec), s.NameFrom.validate(at.Child("nameFrom"), 0))
	case s.NameFrom != "":
		errs = append(errs, field.Forbidden(at.Child("nameFrom"), "goes only with each"))
	case s.Name == "":
		errs = append(errs, field.Required(at.Child("name"), "or each"))
	}
	return slices.Concat(errs,
		s.Template.validate(at.Child("template"), rules|required),
		s.Replicas.validate(at.Child("replicas"), rules),
		s.Parallelism.validate(at.Child("parallelism"), rules),
		s.Completions.validate(at.Child("completions"), rules))
}

type pathRules int

const (
	required pathRules = 1 << iota
	// inSpec keeps a field under the spec's hash.
	inSpec
	inStatus
)

func (p Path) validate(at *field.Path, rules pathRules) field.ErrorList {
	switch {
	case p == "" && rules&required != 0:
		return field.ErrorList{field.Required(at, "a path, such as spec.template")}
	case p == "":
		return nil
	case !pathSyntax.MatchString(string(p)):
		return field.ErrorList{field.Invalid(at, string(p), "must be field names joined by dots, with no leading dot, brackets or wildcards")}
	case rules&inSpec != 0 && !strings.HasPrefix(string(p), "spec."):
		return field.ErrorList{field.Invalid(at, string(p), `must start with "spec."`)}
	case rules&inStatus != 0 && !strings.HasPrefix(string(p), "status."):
		return field.ErrorList{field.Invalid(at, string(p), `must start with "status."`)}
	}
	return nil
}
