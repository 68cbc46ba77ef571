package manifest

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parse adds the objects of one file. JSON is read as the YAML that it also is. The library's nodes, unlike
// what kubectl's decoder gives, keep each field's line and each value as it was written.
func (r *reader) parse(data []byte) error {
	text, err := r.decodeText(data)
	if err != nil {
		return err
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return r.syntaxError(text, err)
		}
		v, err := r.value(document.Content[0], 0, false)
		if err != nil {
			return err
		}
		if err := r.collect(v, "", ""); err != nil {
			return err
		}
	}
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
	{regexp.MustCompile(`}\s*\{\s*"`), "several JSON values, as after line %d, must be in one array: pipe the file through jq -s ."},
	{regexp.MustCompile(`\\(/|u[dD][89abAB])`), "write out the character that is escaped on line %d, as jq . does"},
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
