package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// An Object is one Kubernetes object of the input.
type Object struct {
	*Value
	File string
	// APIVersion and Kind are never empty. Namespace and Name may be.
	APIVersion, Kind, Namespace, Name string
	// Errs is what was wrong with the fields that have been read.
	Errs []error
}

func newObject(file string, root *Value, apiVersion, kind string) *Object {
	o := &Object{Value: root, File: file, APIVersion: apiVersion, Kind: kind}
	root.parent, root.object = nil, o
	root.Field("apiVersion").Ignore()
	root.Field("kind").Ignore()
	metadata := root.child("metadata")
	o.Namespace, o.Name = metadata.textAt("namespace"), metadata.textAt("name")
	return o
}

// A Location is an object, or one of its fields.
type Location struct {
	File string
	Line int
	// Object is such as "LocalQueue team-a/main", and Field such as "spec.hard[requests.cpu]".
	Object, Field string
}

// Message puts the location around a label, such as "error", and before a text. The result is one line.
func (l Location) Message(label, text string) string {
	parts := []string{fmt.Sprintf("%s:%d", l.File, l.Line), label, l.Object, l.Field, text}
	return printable(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": "))
}

var plainKey = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]*$`)

// Location says where v is or, if it is absent, where it would be.
func (v *Value) Location() Location {
	var path string
	at := v
	for ; at.parent != nil; at = at.parent {
		switch {
		case at.parent.shape == list && at.key == "":
			path = fmt.Sprintf("[%d]%s", at.index, path)
		case plainKey.MatchString(at.key):
			path = fmt.Sprintf(".%.320s%s", at.key, path)
		default:
			path = fmt.Sprintf("[%.320s]%s", at.key, path)
		}
	}
	o := at.object
	name := o.Name
	if o.Namespace != "" {
		name = o.Namespace + "/" + name
	}
	return Location{o.File, v.line, strings.TrimSpace(fmt.Sprintf("%.100s %.320s", o.Kind, name)), strings.TrimPrefix(path, ".")}
}

// Fail adds an error about v to its object's.
func (v *Value) Fail(format string, args ...any) {
	root := v
	for root.parent != nil {
		root = root.parent
	}
	root.object.Errs = append(root.object.Errs, errors.New(v.Location().Message("", fmt.Sprintf(format, args...))))
}

// Unread returns the outermost values within v that nobody has read or ignored, other than nulls.
func (v *Value) Unread() []*Value {
	switch {
	case !v.pending():
		return nil
	case v.state == untouched:
		return []*Value{v}
	}
	var unread []*Value
	for _, child := range v.children {
		unread = append(unread, child.Unread()...)
	}
	return unread
}

func (v *Value) pending() bool { return v.shape != null && v.state != done }

// Same reports whether what is still unread in two values is equal, in any order of keys.
func (v *Value) Same(other *Value) bool {
	switch {
	case v.shape != other.shape || v.text != other.text:
		return false
	case v.shape == list:
		return slices.EqualFunc(v.children, other.children, (*Value).Same)
	}
	return slices.EqualFunc(v.pendingFields(), other.pendingFields(), func(a, b *Value) bool { return a.key == b.key && a.Same(b) })
}

// pendingFields leaves out a mapping that was opened and has nothing left, as if it were not there.
func (v *Value) pendingFields() []*Value {
	fields := slices.DeleteFunc(slices.Clone(v.children), func(field *Value) bool { return len(field.Unread()) == 0 })
	slices.SortFunc(fields, func(a, b *Value) int { return strings.Compare(a.key, b.key) })
	return fields
}
