package worker

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Decoding an amount such as 1e-5000000 takes seconds, and adding 1e5000000 does too. So each is replaced
// before it is decoded. The same text in a label or a variable is only text, and must stay as it is.

// place is where a value stands in JSON: under key, in an object that itself stands under parent.
type place struct{ parent, key string }

// anyKey is the key of a place in a map of amounts.
const anyKey = "*"

// amountPlaces is where the kinds that a connection can decode have amounts.
var amountPlaces = sync.OnceValue(func() sets.Set[place] {
	type visit struct {
		t  reflect.Type
		at place
	}
	places, seen := sets.New[place](), sets.New[visit]()
	var walk func(t reflect.Type, at place)
	walk = func(t reflect.Type, at place) {
		if seen.Has(visit{t, at}) {
			return
		}
		seen.Insert(visit{t, at})
		switch kind := t.Kind(); {
		case t == reflect.TypeFor[resource.Quantity]():
			places.Insert(at)
		case kind == reflect.Pointer, kind == reflect.Slice:
			walk(t.Elem(), at)
		case kind == reflect.Map:
			walk(t.Elem(), place{at.key, anyKey})
		case kind == reflect.Struct:
			for field := range t.Fields() {
				if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
					walk(field.Type, place{at.key, name})
				} else if field.Anonymous {
					walk(field.Type, at)
				}
			}
		}
	}
	for _, t := range decodable().AllKnownTypes() {
		walk(t, place{})
	}
	return places
})

// amountFilter passes JSON on, with each amount bounded. It relies on a meter to bound what it reads.
type amountFilter struct {
	io.ReadCloser
	out bytes.Buffer
	err error

	quoted, escaping bool
	// text is the start of the last string, with its quotes.
	text []byte
	// key is that of the value being read, and parents has that of each open object and array.
	key     string
	parents []string
	// held is the amount being read, while holding.
	holding bool
	held    []byte
}

// maxKeyText is longer than any key of a place, even with every character escaped.
const maxKeyText = 512

func (f *amountFilter) Read(p []byte) (int, error) {
	for f.out.Len() == 0 && f.err == nil && len(p) > 0 {
		var n int
		n, f.err = f.ReadCloser.Read(p)
		for _, c := range p[:n] {
			f.scan(c)
		}
	}
	if f.out.Len() == 0 {
		return 0, f.err
	}
	return f.out.Read(p)
}

func (f *amountFilter) scan(c byte) {
	if f.holding && !f.quoted && strings.IndexByte(",:{}[]", c) >= 0 {
		f.out.Write(boundAmount(f.held))
		f.holding, f.held = false, f.held[:0]
	}
	if f.holding {
		f.held = append(f.held, c)
	} else {
		f.out.WriteByte(c)
	}

	last := len(f.parents) - 1
	switch {
	case f.quoted:
		f.quoted, f.escaping = f.escaping || c != '"', !f.escaping && c == '\\'
		if len(f.text) < maxKeyText {
			f.text = append(f.text, c)
		}
	case c == '"':
		f.quoted, f.text = true, append(f.text[:0], c)
	case c == '{' || c == '[':
		f.parents = append(f.parents, f.key)
	case last < 0:
	case c == '}' || c == ']':
		f.key, f.parents = f.parents[last], f.parents[:last]
	case c == ':':
		f.key = unquote(f.text)
		places := amountPlaces()
		f.holding = places.Has(place{f.parents[last], anyKey}) || places.Has(place{f.parents[last], f.key})
	}
}

// unquote returns the text of a JSON string or number.
func unquote(raw []byte) string {
	var text string
	if bytes.IndexByte(raw, '\\') < 0 || json.Unmarshal(raw, &text) != nil {
		return string(bytes.Trim(raw, `"`))
	}
	return text
}

// maxAmountText is the longest amount that is passed on as it is.
const maxAmountText = 64

// amountPattern takes all that a Quantity does. The parser is quick to refuse the rest.
var amountPattern = regexp.MustCompile(`^([+-]?[0-9]*\.?[0-9]*(?:[eE][+-]?([0-9]+))?)([a-zA-Z]{0,2})$`)

// boundAmount returns a JSON value as it is, or the nearest amount that is cheap to parse and to add.
func boundAmount(raw []byte) []byte {
	parts := amountPattern.FindStringSubmatch(strings.TrimSpace(unquote(bytes.TrimSpace(raw))))
	if parts == nil || len(parts[0]) <= maxAmountText && len(parts[2]) <= 2 {
		return raw
	}
	value, _ := strconv.ParseFloat(parts[1], 64) // Out of range, it gives an infinity or zero.
	number := strconv.FormatFloat(value, 'f', 9, 64) + parts[3]
	if math.Abs(value) >= math.MaxInt64 {
		number = strconv.FormatInt(int64(math.Copysign(1, value))*math.MaxInt64, 10)
	}
	return strconv.AppendQuote(nil, number)
}
