package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

var errTooDeep = fmt.Errorf("values are nested more than %d deep", maxDepth)

// jsonStream gives JSON as YAML's nodes. YAML's parser lacks two of JSON's escapes, and needs a marker between values.
type jsonStream struct {
	*json.Decoder
	text string
	// line is that of offset.
	line, offset int
}

// parseJSON adds the objects at the start of text. As in kubectl, the rest is YAML; its lines keep their numbers.
func (r *reader) parseJSON(text string) (rest string, err error) {
	s := jsonStream{Decoder: json.NewDecoder(strings.NewReader(text)), text: text, line: 1}
	s.UseNumber()
	for {
		before := s
		node, err := s.node(0)
		switch {
		case node.Kind == yaml.ScalarNode || errors.As(err, new(*json.SyntaxError)):
			return strings.Repeat("\n", before.line-1) + text[before.offset:], nil
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return "", r.errorAt(s.line, "the JSON ends too early: the file may have been cut short")
		case err != nil:
			return "", r.errorAt(s.line, "%v", err)
		}
		if err := r.add(node); err != nil {
			return "", err
		}
	}
}

// node returns as much of the next value as it could read.
func (s *jsonStream) node(depth int) (*yaml.Node, error) {
	token, err := s.Token()
	end := int(s.InputOffset())
	s.line, s.offset = s.line+strings.Count(s.text[s.offset:end], "\n"), end
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: s.line}
	switch {
	case depth > maxDepth:
		return node, errTooDeep
	case token == nil:
		return node, err
	case token == json.Delim('['):
		node.Kind = yaml.SequenceNode
	case token == json.Delim('{'):
		node.Kind = yaml.MappingNode
	default:
		node.Tag, node.Value = "!!str", fmt.Sprint(token)
		return node, nil
	}
	for s.More() {
		child, err := s.node(depth + 1)
		if err != nil {
			return node, err
		}
		node.Content = append(node.Content, child)
	}
	_, err = s.node(depth) // The closing bracket.
	return node, err
}
