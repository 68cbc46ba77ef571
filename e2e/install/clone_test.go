package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// This fails if the build needs a file that git ignores, or the program needs the checkout. It commits
// the working tree to a repository of its own, so that it also serves before a commit.
func TestTheProgramBuildsAndRunsFromAFreshClone(t *testing.T) {
	t.Parallel()
	root, err := binaries.Repository()
	fleettest.Must(t, err)
	dir := t.TempDir()
	run := func(program string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = dir
		// These are the image's settings, so only the link is not in Go's cache.
		cmd.Env = append(os.Environ(), "GOFLAGS=-trimpath -gcflags=all=-dwarf=false", "GIT_CONFIG_GLOBAL="+os.DevNull)
		out, err := output(cmd)
		fleettest.Must(t, err)
		return out
	}
	run("git", "init", "--bare", "origin")
	run("git", "--git-dir=origin", "--work-tree="+root, "add", "--all")
	run("git", "--git-dir=origin", "--work-tree="+root, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=Test")
	run("git", "clone", "origin", "clone")
	run("make", "-C", "clone", "build")

	program := filepath.Join(dir, "shardfleet")
	fleettest.Must(t, os.Rename(filepath.Join(dir, "clone", "bin", "shardfleet"), program))
	fleettest.Must(t, os.RemoveAll(filepath.Join(dir, "clone")))
	if version := run(program, "--version"); !strings.HasPrefix(version, "shardfleet version ") {
		t.Errorf("--version printed %q", version)
	}
	if help := run(program, "run", "--help"); !strings.Contains(help, "--identity") {
		t.Errorf("run --help printed %q", help)
	}
}
