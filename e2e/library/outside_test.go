package library

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// The library is the checkout's last commit, which go fetches with git as it would from the module's host.
func TestAModuleElsewhereBuildsTheGuidesExample(t *testing.T) {
	if !*fleettest.Wide {
		t.Skip("make test-library runs this")
	}
	const module = "github.com/shardfleet/shardfleet"
	example := regexp.MustCompile("(?s)```go\n(package main\n.*?)```").FindStringSubmatch(readFile(t, "docs/internals/replicas.md"))
	if example == nil {
		t.Fatal("the guide has no program")
	}
	root, err := binaries.Repository()
	must(t, err)
	dir, origin := t.TempDir(), filepath.Join(t.TempDir(), "shardfleet.git")
	run := func(program string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "GOWORK=off", "GOPRIVATE="+module, "GIT_ALLOW_PROTOCOL=file",
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+origin+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	run("git", "init", "--bare", "--initial-branch=main", origin)
	run("git", "-C", origin, "fetch", "--update-shallow", root, "HEAD:refs/heads/main")
	must(t, errors.Join(
		os.WriteFile(filepath.Join(dir, "main.go"), []byte(example[1]), 0o600),
		os.WriteFile(filepath.Join(dir, "go.sum"), []byte(readFile(t, "go.sum")), 0o600),
	))
	run("go", "mod", "init", "example.com/stamper")
	run("go", "mod", "edit", "-require="+module+"@"+run("git", "-C", origin, "rev-parse", "main"))
	run("go", "build", "-mod=mod", "-o", "stamper", ".")
	if from := run("go", "list", "-m", "-f", "{{.Dir}}", module); strings.HasPrefix(from, root+string(filepath.Separator)) || from == root {
		t.Errorf("the library came from %s", from)
	}
}
