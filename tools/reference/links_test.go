package main

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fencedCode   = regexp.MustCompile("(?s)```.*?```")
	relativeLink = regexp.MustCompile(`\]\(([^):]+)\)`)
	headingLine  = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor  = regexp.MustCompile(`[^\w -]`)
)

// anchorsOf spells a page's headings as GitHub does.
func anchorsOf(prose string) []string {
	var anchors []string
	for _, heading := range headingLine.FindAllStringSubmatch(prose, -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return anchors
}

func TestLinksResolve(t *testing.T) {
	repository := os.DirFS("../..")
	prose := map[string]string{}
	for _, name := range markdownPages(t, repository) {
		text, err := fs.ReadFile(repository, name)
		if err != nil {
			t.Fatal(err)
		}
		prose[name] = fencedCode.ReplaceAllString(string(text), "")
	}
	linked := map[string]bool{"README.md": true}
	for name, text := range prose {
		for _, link := range relativeLink.FindAllStringSubmatch(text, -1) {
			file, anchor, _ := strings.Cut(link[1], "#")
			target := path.Join(path.Dir(name), cmp.Or(file, path.Base(name)))
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s links to %s: %v", name, link[1], err)
			} else if anchor != "" && !slices.Contains(anchorsOf(prose[target]), anchor) {
				t.Errorf("%s links to %s, which is no heading", name, link[1])
			}
			if target != name {
				linked[target] = true
			}
		}
	}
	for name := range prose {
		if !linked[name] {
			t.Errorf("no page links to %s", name)
		}
	}
}
