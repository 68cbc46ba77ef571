package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	program      = "./cmd/shardfleet"
	versionField = "github.com/shardfleet/shardfleet/internal/cli.stamped"
)

// compile returns the program, statically linked. It keeps the file under bin/, where go build finds
// it current the next time.
func compile(ctx context.Context, opts options, architecture string, progress io.Writer) ([]byte, error) {
	fmt.Fprintf(progress, "compiling %s for linux/%s\n", opts.version, architecture)
	path := filepath.Join(opts.source, "bin", "linux-"+architecture, "shardfleet")
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-gcflags=all=-dwarf=false", "-buildvcs=false",
		"-ldflags=-s -w -X "+versionField+"="+opts.version, "-o", path, program)
	cmd.Dir, cmd.Stderr = opts.source, progress
	// An empty GOFLAGS would let the user's `go env -w` through, so it restates a default.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture,
		"GOAMD64=v1", "GOARM64=v8.0", "GOWORK=off", "GOFLAGS=-mod=readonly")
	// An interrupt lets go wait for its compilers, which a kill would leave behind.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("compiling for linux/%s: %w", architecture, err)
	}
	return os.ReadFile(path)
}
