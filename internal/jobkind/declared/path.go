package declared

import (
	"fmt"
	"math"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Path is field names joined by dots, such as spec.runPolicy.suspend.
type Path string

var pathSyntax = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

// Object is a JSON object.
type Object = map[string]any

func (p Path) fields() []string { return strings.Split(string(p), ".") }

// Get returns nil if the path is empty or leads nowhere.
func (p Path) Get(in Object) any {
	if p == "" {
		return nil
	}
	value, _, _ := unstructured.NestedFieldNoCopy(in, p.fields()...)
	return value
}

// Set stores value, or removes the field if that is nil. It replaces whatever is in the way. An empty
// path stores nothing.
func (p Path) Set(in Object, value any) {
	if p == "" {
		return
	}
	fields := p.fields()
	if value == nil {
		unstructured.RemoveNestedField(in, fields...)
		return
	}
	for _, field := range fields[:len(fields)-1] {
		next, ok := in[field].(Object)
		if !ok {
			next = Object{}
			in[field] = next
		}
		in = next
	}
	in[fields[len(fields)-1]] = value
}

// Count returns the whole number at the path, or otherwise if there is nothing.
func (p Path) Count(in Object, otherwise int64) (int64, error) {
	value := p.Get(in)
	if value == nil {
		return otherwise, nil
	}
	n, ok := value.(int64)
	if !ok || n < 0 || n > math.MaxInt32 {
		return 0, fmt.Errorf("%s is %.40q, which is not a number of pods", p, fmt.Sprint(value))
	}
	return n, nil
}

// Objects returns the objects in the list at the path.
func (p Path) Objects(in Object) []Object {
	items, _ := p.Get(in).([]any)
	var objects []Object
	for _, item := range items {
		if o, ok := item.(Object); ok {
			objects = append(objects, o)
		}
	}
	return objects
}
