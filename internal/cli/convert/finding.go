package convert

import (
	"fmt"
	"slices"

	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

// Severity says whether a finding changes what the input meant.
type Severity string

const (
	// Lost is a field, an object or a behaviour that the output lacks.
	Lost Severity = "lost"
	// Note is a step that the user must take, a change that loses nothing, or input that had no effect.
	Note Severity = "note"
)

// A Finding is something that the user must know about one object or field.
type Finding struct {
	manifest.Location
	Severity Severity
	Text     string
}

func (f Finding) String() string { return f.Message(string(f.Severity), f.Text) }

// Losses counts the findings that are Lost.
func (r Result) Losses() int {
	n := 0
	for _, f := range r.Findings {
		if f.Severity == Lost {
			n++
		}
	}
	return n
}

func (c *converter) report(v *manifest.Value, severity Severity, format string, args ...any) {
	c.Findings = append(c.Findings, Finding{v.Location(), severity, fmt.Sprintf(format, args...)})
}

func (c *converter) note(v *manifest.Value, format string, args ...any) {
	c.report(v, Note, format, args...)
}

// lose reports v and all within it as lost.
func (c *converter) lose(v *manifest.Value, format string, args ...any) {
	v.Ignore()
	c.report(v, Lost, format, args...)
}

// loseUnless reports a single value as lost, unless it is one of the harmless ones.
func (c *converter) loseUnless(v *manifest.Value, why string, harmless ...string) {
	if text := v.Text(); text != "" && !slices.Contains(harmless, text) {
		c.lose(v, "%s", why)
	}
}

// loseIf reports a setting as lost if it has an effect, and otherwise notes why it has none.
func (c *converter) loseIf(effective bool, v *manifest.Value, lost, ineffective string) {
	if effective {
		c.lose(v, "%s", lost)
	} else {
		c.note(v, "%s", ineffective)
	}
}

// skip reports a whole object as not converted.
func (c *converter) skip(obj *manifest.Object, severity Severity, format string, args ...any) {
	obj.Ignore()
	c.report(obj.Value, severity, "not converted: "+format, args...)
}
