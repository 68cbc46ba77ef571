package manifest

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

type shape uint8

const (
	null shape = iota
	scalar
	list
	mapping
)

func (s shape) String() string {
	return [...]string{"empty", "a single value", "a list", "a mapping"}[s]
}

type state uint8

const (
	untouched state = iota
	// opened leaves each child to be read on its own.
	opened
	done
)

// A Value is an object or a part of one. An absent or null value reads as the zero of any type. So does
// one of the wrong type, which also adds to [Object.Errs].
type Value struct {
	shape shape
	state state
	// yamlInteger means that text may be in a notation such as 0x10 or 1_000.
	yamlInteger bool
	line        int
	text        string
	children    []*Value

	// A value has a key or an index in its parent. The root has an object instead.
	key    string
	index  int
	parent *Value
	object *Object
}

func (v *Value) add(key string, child *Value) {
	child.parent, child.key, child.index = v, key, len(v.children)
	v.children = append(v.children, child)
}

// child and textAt look without reading, and take a nil receiver.
func (v *Value) child(key string) *Value {
	if v == nil || v.shape != mapping {
		return nil
	}
	if i := slices.IndexFunc(v.children, func(child *Value) bool { return child.key == key }); i >= 0 {
		return v.children[i]
	}
	return nil
}

func (v *Value) textAt(key string) string {
	if child := v.child(key); child != nil {
		return child.text
	}
	return ""
}

// as marks v with a state, and reports whether it has the shape. A wrong shape fails only once.
func (v *Value) as(want shape, next state) bool {
	if v.shape != want && v.shape != null {
		v.Fail("must be %s, not %s", want, v.shape)
		v.shape, v.text, v.children = null, "", nil
	}
	v.state = max(v.state, next)
	return v.shape == want
}

// Present reports whether the value is there and is not null.
func (v *Value) Present() bool { return v.shape != null }

// Ignore counts v and all within it as read.
func (v *Value) Ignore() { v.state = done }

// Key is the value's name in its mapping.
func (v *Value) Key() string { return v.key }

// Peek returns the text of a single value, and does not count as reading it.
func (v *Value) Peek() string { return v.text }

// Field follows keys through nested mappings. It never returns nil.
func (v *Value) Field(keys ...string) *Value {
	for _, key := range keys {
		v.as(mapping, opened)
		child := v.child(key)
		if child == nil {
			child = &Value{parent: v, key: key, line: v.line}
		}
		v = child
	}
	return v
}

// Fields returns the values of a mapping that have not been read or ignored, in the order of the file.
func (v *Value) Fields() []*Value {
	v.as(mapping, opened)
	return slices.DeleteFunc(slices.Clone(v.children), func(field *Value) bool { return field.state == done })
}

// Items returns the values of a list.
func (v *Value) Items() []*Value {
	v.as(list, opened)
	return v.children
}

// Text returns a single value as it was written, so that an unquoted 1.10 or no stays what its author meant.
func (v *Value) Text() string {
	v.as(scalar, done)
	return v.text
}

// Texts reads a list of single values.
func (v *Value) Texts() []string {
	var texts []string
	for _, item := range v.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// TextMap reads a mapping of single values. It returns nil for an empty one.
func (v *Value) TextMap() map[string]string {
	var texts map[string]string
	for _, field := range v.Fields() {
		if texts == nil {
			texts = map[string]string{}
		}
		texts[field.key] = field.Text()
	}
	return texts
}

// Bool takes the spellings of YAML 1.1, as kubectl does.
func (v *Value) Bool() bool {
	switch strings.ToLower(v.Text()) {
	case "true", "yes", "y", "on":
		return true
	case "false", "no", "n", "off", "":
	default:
		v.Fail("must be true or false")
	}
	return false
}

// number returns the text of a number in decimal.
func (v *Value) number() string {
	text := v.Text()
	if v.yamlInteger {
		if n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 0, 64); err == nil {
			return strconv.FormatInt(n, 10)
		}
	}
	return text
}

// Int reads a whole number.
func (v *Value) Int() int64 {
	n, err := strconv.ParseInt(v.number(), 10, 64)
	if err != nil && v.Present() {
		v.Fail("must be a whole number")
	}
	return n
}

// Quantity reads an amount, which must be there and cannot be negative.
func (v *Value) Quantity() resource.Quantity {
	if !v.Present() {
		v.Fail("needs an amount")
		return resource.Quantity{}
	}
	text := strings.TrimSpace(v.number())
	// ParseQuantity would read a unit with no number, such as Gi, as zero.
	hasNumber := strings.IndexAny(strings.TrimLeft(text, "+-."), "0123456789") == 0
	if hasNumber && !resources.SlowToParse(text) {
		if amount, err := resource.ParseQuantity(text); err == nil {
			if amount.Sign() < 0 || amount.CmpInt64(math.MaxInt64) > 0 {
				v.Fail("%s is negative or too large", text)
				return resource.Quantity{}
			}
			return amount
		}
	}
	v.Fail("%.40q is not a quantity, such as 8, 500m or 16Gi", text)
	return resource.Quantity{}
}
