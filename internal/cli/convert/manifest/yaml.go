package manifest

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxDepth also ends an alias that refers to itself.
	maxDepth = 200
	// valueSize is about what a Value takes in memory, beside its text.
	valueSize = 128
)

// parseYAML uses the library's nodes, which unlike kubectl's decoder keep each field's line and each value as it was written.
func (r *reader) parseYAML(text string) error {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return r.syntaxError(text, err)
		}
		if err := r.add(document.Content[0]); err != nil {
			return err
		}
	}
}

// add takes the objects of one document.
func (r *reader) add(document *yaml.Node) error {
	v, err := r.value(document, 0, false)
	if err != nil {
		return err
	}
	return r.collect(v, "", "")
}

// value converts a node. It copies what an alias refers to, so that each use is read and reported on its own.
func (r *reader) value(node *yaml.Node, depth int, aliased bool) (*Value, error) {
	if depth > maxDepth {
		return nil, r.errorAt(node.Line, "%v", errTooDeep)
	}
	if aliased {
		if r.aliasesLeft -= valueSize + int64(len(node.Value)); r.aliasesLeft < 0 {
			return nil, r.errorAt(node.Line, "aliases expand past the limit of %d MiB", MaxBytes>>20)
		}
	}
	v := &Value{line: node.Line}
	switch node.Kind {
	case yaml.AliasNode:
		return r.value(node.Alias, depth+1, true)
	case yaml.MappingNode:
		return v, r.fields(v, node, depth, aliased)
	case yaml.SequenceNode:
		v.shape = list
		for _, child := range node.Content {
			item, err := r.value(child, depth+1, aliased)
			if err != nil {
				return nil, err
			}
			v.add("", item)
		}
	default:
		if tag := node.ShortTag(); tag != "!!null" {
			v.shape, v.text, v.yamlInteger = scalar, node.Value, tag == "!!int"
		}
	}
	return v, nil
}

func (r *reader) fields(v *Value, node *yaml.Node, depth int, aliased bool) error {
	v.shape = mapping
	seen := map[string]int{} // the line of each key
	var merged []*Value
	for i := 0; i < len(node.Content); i += 2 {
		key, err := r.value(node.Content[i], depth+1, aliased)
		if err != nil {
			return err
		}
		if key.shape != scalar {
			return r.errorAt(key.line, "a key is not text: if this is a template, render it first")
		}
		field, err := r.value(node.Content[i+1], depth+1, aliased)
		if err != nil {
			return err
		}
		field.line = node.Content[i].Line
		first, repeated := seen[key.text]
		switch isMerge := node.Content[i].ShortTag() == "!!merge"; {
		case isMerge && field.shape == list:
			merged = append(merged, field.children...)
		case isMerge:
			merged = append(merged, field)
		case repeated && key.text == "apiVersion":
			return r.errorAt(field.line, "the key apiVersion repeats that of line %d: put a line of --- between objects", first)
		case repeated:
			return r.errorAt(field.line, "the key %.100q repeats that of line %d: remove one", key.text, first)
		default:
			seen[key.text] = field.line
			v.add(key.text, field)
		}
	}

	// A mapping's own keys win over merged ones, and earlier merges over later.
	for _, from := range merged {
		if from.shape != mapping {
			return r.errorAt(from.line, "<< can merge only mappings")
		}
		for _, field := range from.children {
			if _, set := seen[field.key]; !set {
				seen[field.key] = field.line
				v.add(field.key, field)
			}
		}
	}
	return nil
}

var errorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// commonMistakes add advice to a syntax error, since the library's messages do not name them.
var commonMistakes = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^```"), "remove the Markdown fence on line %d"},
	{regexp.MustCompile(`(?m)^ *//`), "remove the // comment on line %d"},
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "indent line %d with spaces, not tabs"},
	{regexp.MustCompile(`(?m)(^ *|[:-])\x{A0}`), "replace the no-break space on line %d"},
}

func (r *reader) syntaxError(text string, err error) error {
	place, message := r.file, err.Error()
	if match := errorLine.FindStringSubmatch(message); match != nil {
		place, message = strings.TrimSuffix(r.file+":"+match[1], ":"), message[len(match[0]):]
	}
	if strings.HasPrefix(message, "unknown anchor") {
		// The parser quotes the name, which may be a password that starts with a star.
		message = "an alias names no anchor: quote any value that starts with *"
	}
	for _, mistake := range commonMistakes {
		if at := mistake.pattern.FindStringIndex(text); at != nil {
			message += "; " + fmt.Sprintf(mistake.advice, 1+strings.Count(text[:at[0]], "\n"))
			break
		}
	}
	return fmt.Errorf("%s: this is not valid YAML or JSON: %s", place, message)
}
