package main

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

var (
	longLine = regexp.MustCompile(`(.{60,}?) `)
	// fileToAnchor turns cobra's link to a command's own file into one within the page.
	fileToAnchor = strings.NewReplacer("_", "-", ".md", "")
)

func commandsPage(root *cobra.Command) (*page, error) {
	p := newPage("Commands and flags", "the commands in internal/cli")
	p.block("`--help` shows the same text. `shardfleet completion --help` says how to set up completion in your shell.\n")
	return p, addCommand(p, root)
}

// addCommand adds cmd and the commands below it. It rewrites their help, which cobra copies as it is.
func addCommand(p *page, cmd *cobra.Command) error {
	cmd.DisableAutoGenTag = true
	cmd.Long = helpToMarkdown(cmd.Long)
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { flag.Usage = longLine.ReplaceAllString(flag.Usage, "$1\n") })
	if err := doc.GenMarkdownCustom(cmd, p, func(file string) string { return "#" + fileToAnchor.Replace(file) }); err != nil {
		return err
	}
	for _, child := range cmd.Commands() {
		if !child.IsAvailableCommand() {
			continue
		}
		if err := addCommand(p, child); err != nil {
			return err
		}
	}
	return nil
}

// helpToMarkdown keeps the layout of the paragraphs that have indented lines.
func helpToMarkdown(help string) string {
	paragraphs := strings.Split(strings.TrimSpace(help), "\n\n")
	for i, paragraph := range paragraphs {
		if strings.Contains("\n"+paragraph, "\n ") {
			paragraphs[i] = "```\n" + paragraph + "\n```"
		} else {
			paragraphs[i] = prose(paragraph)
		}
	}
	return strings.Join(paragraphs, "\n\n")
}
