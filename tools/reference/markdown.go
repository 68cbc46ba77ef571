package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// page is a Markdown document.
type page struct{ bytes.Buffer }

func newPage(title, source string) *page {
	p := &page{}
	fmt.Fprintf(p, "<!-- Written by `make generate` from %s. Do not edit. -->\n", source)
	p.block("# " + title)
	return p
}

// block adds a heading or a paragraph that is already Markdown.
func (p *page) block(markdown string) { fmt.Fprintf(p, "\n%s\n", markdown) }

func (p *page) table(header []string, rows [][]string) {
	p.WriteString("\n")
	p.row(header)
	p.WriteString(strings.Repeat("|---", len(header)) + "|\n")
	for _, row := range rows {
		p.row(row)
	}
}

func (p *page) row(cells []string) {
	for _, cell := range cells {
		// A bar ends a cell even inside a code span.
		p.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	p.WriteString("|\n")
}

var escaper = strings.NewReplacer("<", "&lt;", "*", `\*`, "$", `\$`, "~", `\~`, `\`, `\\`)

// prose makes one line of Markdown from plain text, in which only code spans keep their meaning.
func prose(text string) string {
	spans := strings.Split(strings.Join(strings.Fields(text), " "), "`")
	for i := 0; i < len(spans); i += 2 {
		spans[i] = escaper.Replace(spans[i])
	}
	return strings.Join(spans, "`")
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func codeList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = code(item)
	}
	return strings.Join(quoted, ", ")
}

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), " ")
}

// anchorLink links to a heading of the same page.
func anchorLink(heading string) string {
	return "[" + heading + "](#" + strings.ReplaceAll(strings.ToLower(heading), " ", "-") + ")"
}
