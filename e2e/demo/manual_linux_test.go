package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// A step is a block of commands, and perhaps a block of what they print.
var stepPattern = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?")

// follow types a page's commands as its reader would, beside a demo that is already running in dir. A step that
// shows its output only looks, so it is repeated until it prints that. Steps that begin with make are left out.
func follow(t *testing.T, page, dir string) {
	t.Helper()
	text, err := os.ReadFile(page)
	fleettest.Must(t, err)
	home := t.TempDir()
	fleettest.Must(t, os.Symlink(dir, filepath.Join(home, ".demo")))
	// Each step has a shell of its own, which leaves its variables to the next.
	fleettest.Must(t, os.WriteFile(filepath.Join(home, "variables"), nil, 0o600))
	run := func(ctx context.Context, commands, want string) error {
		shell := exec.CommandContext(ctx, "bash", "-eo", "pipefail", "-c", ". ./variables\nset -a\n"+commands+"export -p >variables")
		shell.Dir, shell.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
		out, err := shell.CombinedOutput()
		if err != nil {
			return fmt.Errorf("%s%w\n%s", commands, err, out)
		}
		for line := range strings.Lines(want) {
			if !showsLine(string(out), line) {
				return fmt.Errorf("%sprints no line like %q:\n%s", commands, line, out)
			}
		}
		return nil
	}

	start, checked := time.Now(), 0
	for _, step := range stepPattern.FindAllStringSubmatch(string(text), -1) {
		commands, want := step[1], step[2]
		switch {
		case strings.HasPrefix(commands, "make "):
		case want == "":
			fleettest.Must(t, run(t.Context(), commands, ""))
		default:
			fleettest.Eventually(t, "what "+page+" shows", func(ctx context.Context) error { return run(ctx, commands, want) })
			checked++
		}
	}
	if checked == 0 {
		t.Fatalf("%s shows no output to check", page)
	}
	t.Logf("Following %s took %s.", page, time.Since(start).Round(time.Second))
}

// showsLine ignores the width of columns, and takes an ellipsis for any text.
func showsLine(out, want string) bool {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(squeeze(want)), "…", ".*") + "$")
	for line := range strings.Lines(out) {
		if pattern.MatchString(squeeze(line)) {
			return true
		}
	}
	return false
}
