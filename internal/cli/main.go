package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
)

// The names under which kubectl looks on PATH for a plugin, and for its completion.
const (
	pluginName           = "kubectl-shardfleet"
	pluginCompletionName = "kubectl_complete-shardfleet"
)

// Main runs the command line argv, whose first element is the program, and returns the exit code.
func Main(ctx context.Context, argv []string) int {
	err := commandFor(argv).ExecuteContext(ctx)
	if code, chosen := errors.AsType[exitCodeError](err); chosen {
		return int(code)
	} else if err != nil {
		return 1
	}
	return 0
}

// exitCodeError ends a command whose output has already said what is wrong.
type exitCodeError int

func (e exitCodeError) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

func exitWith(cmd *cobra.Command, code int) error {
	cmd.SilenceErrors = true
	return exitCodeError(code)
}

func commandFor(argv []string) *cobra.Command {
	root, args := New(), argv[1:]
	switch strings.TrimSuffix(filepath.Base(argv[0]), ".exe") {
	case pluginName:
		asPlugin(root)
	case pluginCompletionName:
		asPlugin(root)
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	for _, cmd := range root.Commands() {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error { return presentable(run(cmd, args)) }
		}
	}
	root.SetArgs(args)
	return root
}

// urlPassword is in what client-go says of a malformed proxy-url. Digits and then a slash are a port.
var urlPassword = regexp.MustCompile(`(://[^\s:/@"]*):\d*([^\d/\s"][^\s"]*)?@`)

// presentable strips from an error the passwords in URLs, and any terminal escapes that a cluster may have sent.
func presentable(err error) error {
	if _, chosen := errors.AsType[exitCodeError](err); err == nil || chosen {
		return err
	}
	lines := strings.Split(urlPassword.ReplaceAllString(err.Error(), "$1:xxxxx@"), "\n")
	for i, line := range lines {
		lines[i] = inspect.Plain(line)
	}
	return errors.New(strings.Join(lines, "\n"))
}

// asPlugin makes all help text say "kubectl shardfleet".
func asPlugin(root *cobra.Command) {
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl " + root.Name()}
	// The scripts would complete another command. kubectl's own call pluginCompletionName.
	root.CompletionOptions.DisableDefaultCmd = true

	var names []string
	for _, cmd := range root.Commands() {
		names = append(names, cmd.Name())
	}
	call := regexp.MustCompile(`\b` + root.Name() + ` (` + strings.Join(names, "|") + `)\b`)
	for _, cmd := range root.Commands() {
		cmd.Long, cmd.Example = call.ReplaceAllString(cmd.Long, "kubectl $0"), call.ReplaceAllString(cmd.Example, "kubectl $0")
	}
}
