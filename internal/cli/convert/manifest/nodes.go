package manifest

import "go.yaml.in/yaml/v3"

const (
	// maxDepth also ends an alias that refers to itself.
	maxDepth = 200
	// valueSize is about what a Value takes in memory, beside its text.
	valueSize = 128
)

func tooDeep(line int) error { return errorAt(line, "values are nested more than %d deep", maxDepth) }

// keyLines holds the keys of one mapping.
type keyLines map[string]int

func (k keyLines) add(key string, line int) error {
	first, repeated := k[key]
	switch {
	case !repeated:
		k[key] = line
		return nil
	case key == "apiVersion":
		return errorAt(line, "the key apiVersion repeats that of line %d: put a line of --- between objects", first)
	}
	return errorAt(line, "the key %.100q repeats that of line %d: remove one", key, first)
}

// value converts a node. It copies what an alias refers to, so that each use is read and reported on its own.
func (r *reader) value(node *yaml.Node, depth int, aliased bool) (*Value, error) {
	if depth > maxDepth {
		return nil, tooDeep(node.Line)
	}
	if aliased {
		if r.aliasesLeft -= valueSize + int64(len(node.Value)); r.aliasesLeft < 0 {
			return nil, errorAt(node.Line, "aliases expand past the limit of %d MiB", MaxBytes>>20)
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
	seen := keyLines{}
	var merged []*Value
	for i := 0; i < len(node.Content); i += 2 {
		key, err := r.value(node.Content[i], depth+1, aliased)
		if err != nil {
			return err
		}
		if key.shape != scalar {
			return errorAt(key.line, "a key is not text: if this is a template, render it first")
		}
		field, err := r.value(node.Content[i+1], depth+1, aliased)
		if err != nil {
			return err
		}
		field.line = node.Content[i].Line
		switch isMerge := node.Content[i].ShortTag() == "!!merge"; {
		case isMerge && field.shape == list:
			merged = append(merged, field.children...)
		case isMerge:
			merged = append(merged, field)
		default:
			if err := seen.add(key.text, field.line); err != nil {
				return err
			}
			v.add(key.text, field)
		}
	}

	// A mapping's own keys win over merged ones, and earlier merges over later.
	for _, from := range merged {
		if from.shape != mapping {
			return errorAt(from.line, "<< can merge only mappings")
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
