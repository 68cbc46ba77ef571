package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// decodeJSON returns each value of a JSON stream as a YAML node. The YAML library cannot do this: it
// refuses one value after another, as jq prints them, and some of JSON's escapes.
func decodeJSON(text string) ([]*yaml.Node, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	stream := &yaml.Node{}
	open := []*yaml.Node{stream}
	for line := 1; len(open) <= maxDepth; {
		start := decoder.InputOffset()
		token, err := decoder.Token()
		line += strings.Count(text[start:decoder.InputOffset()], "\n")
		switch {
		case errors.Is(err, io.EOF) && len(open) == 1:
			return stream.Content, nil
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return nil, errorAt(line, "the JSON ends too early: the file may have been cut short")
		case err != nil:
			return nil, errorAt(line, "this is not valid JSON: %v", err)
		case token == json.Delim('}') || token == json.Delim(']'):
			open = open[:len(open)-1]
			continue
		}

		node, parent := &yaml.Node{Kind: yaml.ScalarNode, Line: line}, open[len(open)-1]
		parent.Content = append(parent.Content, node)
		switch token {
		case json.Delim('{'):
			node.Kind, open = yaml.MappingNode, append(open, node)
		case json.Delim('['):
			node.Kind, open = yaml.SequenceNode, append(open, node)
		case nil:
			node.Tag = "!!null"
		default:
			node.Tag, node.Value = "!!str", fmt.Sprint(token)
		}
	}
	return nil, tooDeep(open[maxDepth].Line)
}
