package manifest

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

func decodeYAML(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxError(text, err)
		}
		documents = append(documents, document.Content...)
	}
}

var errorLine = regexp.MustCompile(`^line (\d+): (.*)`)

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

func syntaxError(text string, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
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
	if match := errorLine.FindStringSubmatch(message); match != nil {
		if line, err := strconv.Atoi(match[1]); err == nil {
			return errorAt(line, "this is not valid YAML: %s", match[2])
		}
	}
	return fmt.Errorf("this is not valid YAML: %s", message)
}
