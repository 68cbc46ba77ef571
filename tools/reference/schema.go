package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// schema is the part of JSON Schema that CRDs and the chart's values have in common.
type schema struct {
	Description          string
	Type                 typeNames
	Format               string
	Properties           properties
	AdditionalProperties *schema
	Items                *schema
	Required             []string
	Default              json.RawMessage
	Enum                 []json.RawMessage
	Pattern              string

	Minimum, Maximum                   *float64
	MaxLength, MaxItems, MaxProperties *int

	IntOrString bool                       `json:"x-kubernetes-int-or-string"`
	Rules       []struct{ Message string } `json:"x-kubernetes-validations"`
}

// UnmarshalJSON reads true and false, which are schemas too, as one that says nothing.
func (s *schema) UnmarshalJSON(text []byte) error {
	if !bytes.HasPrefix(text, []byte("{")) {
		return nil
	}
	type plain schema
	return json.Unmarshal(text, (*plain)(s))
}

// typeNames is written as one name or as a list.
type typeNames []string

func (t *typeNames) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte("[")) {
		return json.Unmarshal(text, (*[]string)(t))
	}
	*t = typeNames{""}
	return json.Unmarshal(text, &(*t)[0])
}

// properties keeps the author's order.
type properties []property

type property struct {
	name string
	*schema
}

func (p *properties) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		next := property{fmt.Sprint(name), &schema{}}
		if err := decoder.Decode(next.schema); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		*p = append(*p, next)
	}
	return nil
}

func (s *schema) has(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		return !slices.ContainsFunc(s.Properties, func(p property) bool { return p.name == name })
	})
}

// wellKnown names the types of Kubernetes whose fields need no repeating.
func (s *schema) wellKnown() string {
	switch {
	case s.has("matchLabels", "matchExpressions"):
		return "LabelSelector"
	case s.has("lastTransitionTime", "observedGeneration", "reason", "status", "type"):
		return "Condition"
	case s.has("effect", "tolerationSeconds"):
		return "Toleration"
	case s.IntOrString && strings.Contains(s.Pattern, "[KMGTPE]i"):
		return "Quantity"
	case s.IntOrString:
		return "integer or string"
	case s.Format == "date-time":
		return "Time"
	}
	return ""
}

func (s *schema) typeName() string {
	switch {
	case s.wellKnown() != "":
		return s.wellKnown()
	case s.Items != nil:
		return "list of " + s.Items.typeName()
	case s.isMap():
		return "map of " + s.AdditionalProperties.typeName()
	}
	return cmp.Or(strings.Join(s.Type, " or "), "any")
}

func (s *schema) isMap() bool {
	return s.AdditionalProperties != nil && (s.AdditionalProperties.Type != nil || s.AdditionalProperties.IntOrString)
}

// field is a property at any depth.
type field struct {
	*schema
	// path has [] for each item of a list, and * for each key of a map.
	path     string
	required bool
}

// fields lists what lies below s, parents first.
func (s *schema) fields(path string) []field {
	switch {
	case s.wellKnown() != "":
		return nil
	case s.Items != nil:
		return s.Items.fields(path + "[]")
	case s.isMap():
		return s.AdditionalProperties.fields(path + ".*")
	}
	var all []field
	for _, p := range s.Properties {
		f := field{p.schema, strings.TrimPrefix(path+"."+p.name, "."), slices.Contains(s.Required, p.name)}
		all = append(append(all, f), p.fields(f.path)...)
	}
	return all
}

// limits says in sentences what values are allowed. Patterns are left to descriptions.
func (s *schema) limits() string {
	var all []string
	if s.Enum != nil {
		values := make([]string, len(s.Enum))
		for i, value := range s.Enum {
			values[i] = literal(value)
		}
		all = append(all, "One of "+codeList(values)+".")
	}
	number := func(n *float64) string { return strconv.FormatFloat(*n, 'f', -1, 64) }
	switch {
	case s.Minimum != nil && s.Maximum != nil:
		all = append(all, "From "+number(s.Minimum)+" to "+number(s.Maximum)+".")
	case s.Minimum != nil:
		all = append(all, "At least "+number(s.Minimum)+".")
	case s.Maximum != nil:
		all = append(all, "At most "+number(s.Maximum)+".")
	}
	if s.MaxLength != nil {
		all = append(all, fmt.Sprintf("At most %d characters.", *s.MaxLength))
	}
	if most := cmp.Or(s.MaxItems, s.MaxProperties); most != nil && !strings.Contains(strings.ToLower(s.Description), fmt.Sprint("most ", *most)) {
		all = append(all, fmt.Sprintf("At most %d entries.", *most))
	}
	for _, rule := range s.Rules {
		if rule.Message != "" {
			all = append(all, "Checked: "+prose(strings.TrimSuffix(rule.Message, "."))+".")
		}
	}
	return sentences(all...)
}

// literal shows a JSON value on one line, and a string without its quotes unless it is empty.
func literal(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil && text != "" {
		return text
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, value) // It is either valid or absent.
	return compact.String()
}
