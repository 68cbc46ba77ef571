package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

var jsonStart = regexp.MustCompile(`^[\s\[]*\{\s*"`)

// isJSON leaves flow style, and JSON between document markers, to the YAML parser. That parser cannot
// serve for all JSON: it refuses one value after another, and some escapes.
func isJSON(text string) bool { return jsonStart.MatchString(text) && !strings.Contains(text, "\n---") }

type jsonParser struct {
	*json.Decoder
	text string
	// line is that of offset.
	line, offset int
}

func parseJSON(text string) ([]*Value, error) {
	p := &jsonParser{Decoder: json.NewDecoder(strings.NewReader(text)), text: text, line: 1}
	p.UseNumber()
	var documents []*Value
	for strings.TrimSpace(text[p.offset:]) != "" {
		document, err := p.value(0)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return documents, nil
}

func (p *jsonParser) token() (json.Token, error) {
	token, err := p.Token()
	end := int(p.InputOffset())
	p.line, p.offset = p.line+strings.Count(p.text[p.offset:end], "\n"), end
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errorAt(p.line, "the JSON ends too early: the file may have been cut short")
	case err != nil:
		return nil, errorAt(p.line, "this is not valid JSON: %v", err)
	}
	return token, nil
}

func (p *jsonParser) value(depth int) (*Value, error) {
	if depth > maxDepth {
		return nil, tooDeep(p.line)
	}
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	v := &Value{line: p.line}
	switch token {
	case nil:
		return v, nil
	case json.Delim('['):
		err = p.items(v, depth)
	case json.Delim('{'):
		err = p.fields(v, depth)
	default:
		v.shape, v.text = scalar, fmt.Sprint(token)
		return v, nil
	}
	if err == nil {
		_, err = p.token() // The closing bracket.
	}
	return v, err
}

func (p *jsonParser) items(v *Value, depth int) error {
	v.shape = list
	for p.More() {
		item, err := p.value(depth + 1)
		if err != nil {
			return err
		}
		v.add("", item)
	}
	return nil
}

func (p *jsonParser) fields(v *Value, depth int) error {
	v.shape = mapping
	seen := keyLines{}
	for p.More() {
		token, err := p.token()
		if err != nil {
			return err
		}
		key, line := fmt.Sprint(token), p.line
		if err := seen.add(key, line); err != nil {
			return err
		}
		field, err := p.value(depth + 1)
		if err != nil {
			return err
		}
		field.line = line
		v.add(key, field)
	}
	return nil
}
