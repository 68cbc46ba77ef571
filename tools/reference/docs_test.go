package main

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shardfleet/shardfleet/internal/cli"
)

func markdownPages(t *testing.T, repository fs.FS) []string {
	t.Helper()
	var pages []string
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		found, err := fs.Glob(repository, pattern)
		if err != nil || len(found) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		pages = append(pages, found...)
	}
	return pages
}

// eachMention calls check with the first group of each match of pattern in the hand-written pages.
// The changelog is not among them, since it may name what has been removed.
func eachMention(t *testing.T, pattern string, check func(page, name string)) {
	t.Helper()
	repository := os.DirFS("../..")
	mention, found := regexp.MustCompile(pattern), 0
	for _, page := range markdownPages(t, repository) {
		if page == "CHANGELOG.md" || strings.HasPrefix(page, outputDir) {
			continue
		}
		text, err := fs.ReadFile(repository, page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range mention.FindAllStringSubmatch(strings.ReplaceAll(string(text), "\\\n", " "), -1) {
			found++
			check(page, match[1])
		}
	}
	if found == 0 {
		t.Errorf("no page has a match of %s", pattern)
	}
}

// exists takes a name that ends with a star as a prefix.
func exists(names []string, name string) bool {
	prefix, isPrefix := strings.CutSuffix(name, "*")
	return slices.ContainsFunc(names, func(n string) bool { return n == name || isPrefix && strings.HasPrefix(n, prefix) })
}

func TestDocsNameOnlyMetricsThatExist(t *testing.T) {
	metrics, err := findMetrics(os.DirFS("../.."))
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, m := range metrics {
		names = append(names, m.name)
		if m.kind == "histogram" {
			names = append(names, m.name+"_bucket", m.name+"_count", m.name+"_sum")
		}
	}
	eachMention(t, `\b(shardfleet_\w+\*?)`, func(page, name string) {
		if !exists(names, name) {
			t.Errorf("%s names the metric %s, which does not exist", page, name)
		}
	})
}

// otherProgramsFlags are those that the docs name without their program.
var otherProgramsFlags = []string{
	"--force", "--force-conflicts", "--force-replace", "--take-ownership", // helm
	"--cascade", "--grace-period", // kubectl
	"--allocate-node-cidrs", "--node-monitor-grace-period", // kube-controller-manager
}

func flagNames(commands ...*cobra.Command) []string {
	names := []string{"--help", "--version"}
	for _, cmd := range commands {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	}
	return names
}

func TestDocsNameOnlyFlagsThatExist(t *testing.T) {
	commands := cli.New().Commands()
	flag := regexp.MustCompile(`--[a-z][a-z0-9-]*\*?`)
	checkAgainst := func(names []string) func(page, text string) {
		return func(page, text string) {
			for _, name := range flag.FindAllString(text, -1) {
				if !exists(names, name) {
					t.Errorf("%s names the flag %s, which does not exist; if it is another program's, list it in this test", page, name)
				}
			}
		}
	}
	eachMention(t, "`(--[a-z][^`]*)`", checkAgainst(append(flagNames(commands...), otherProgramsFlags...)))

	// In a command line, a flag must be that command's.
	for _, cmd := range commands {
		eachMention(t, "shardfleet "+cmd.Name()+"\\b([^`|;&#)\n]*)", checkAgainst(flagNames(cmd)))
	}
}
