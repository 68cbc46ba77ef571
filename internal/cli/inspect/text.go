package inspect

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// Plain returns text as one line that cannot move a terminal's cursor, change its state or reorder
// what follows.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, text)
}

// Page is text for a terminal. Everything on it has been through [Plain].
type Page struct {
	text strings.Builder
}

// Section adds aligned rows, set off by a blank line and indented under the title if there is one.
// Without rows it adds nothing.
func (p *Page) Section(title string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	if p.text.Len() > 0 {
		p.text.WriteString("\n")
	}
	indent := ""
	if title != "" {
		indent = "  "
		p.text.WriteString(Plain(title) + "\n")
	}
	table := tabwriter.NewWriter(&p.text, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Plain(cell)
		}
		fmt.Fprintln(table, indent+strings.Join(cells, "\t"))
	}
	_ = table.Flush() // A Builder does not fail.
}

// Unread adds a section for what could not be read.
func (p *Page) Unread(unread []Unread) {
	p.Section("Could not read:", Rows(nil, unread, func(u Unread) []string { return []string{u.What, u.Why} }))
}

func (p *Page) String() string { return p.text.String() }

// Rows returns a row for each item, after the header if there is one and any item.
func Rows[T any](header []string, items []T, row func(T) []string) [][]string {
	var rows [][]string
	if header != nil && len(items) > 0 {
		rows = append(rows, header)
	}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	return rows
}

// Age is in kubectl's notation, and never negative.
func Age(now, then time.Time) string { return duration.HumanDuration(max(now.Sub(then), 0)) }

// Plural returns "1 pod" or "2 pods".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Some lists the first few names.
func Some(names []string) string { return events.Few(names, 3) }

// Amounts returns the cells for amounts of one resource, in one unit. Nil is a dash.
func Amounts(amounts ...*resource.Quantity) []string {
	known := make([]resource.Quantity, len(amounts))
	for i, amount := range amounts {
		known[i] = ptr.Deref(amount, resource.Quantity{})
	}
	cells := resources.InOneUnit(known...)
	for i, amount := range amounts {
		if amount == nil {
			cells[i] = "-"
		}
	}
	return cells
}
