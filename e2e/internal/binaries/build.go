package binaries

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/shardfleet/shardfleet/e2e/internal/await"
)

// Repository returns the top folder of the checkout that holds the working directory.
func Repository() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for !exists(filepath.Join(dir, "tools", "kwok", "go.mod")) {
		if dir == filepath.Dir(dir) {
			return "", errors.New("the working directory is not inside a Shardfleet checkout")
		}
		dir = filepath.Dir(dir)
	}
	return dir, nil
}

// built has the path of each command that [Local] has built. Even finding one current takes a second of CPU.
var built sync.Map

// Local builds one of this repository's commands, such as "cmd/shardfleet", and returns its path. It
// has the race detector if the caller has. One process builds each once.
func Local(ctx context.Context, progress io.Writer, pkg string) (string, error) {
	if path, found := built.Load(pkg); found {
		return path.(string), nil
	}
	root, err := Repository()
	if err != nil {
		return "", err
	}
	dir := "e2e"
	if race {
		dir = "e2e-race"
	}
	path := filepath.Join(root, "bin", dir, filepath.Base(pkg))
	defer announce(progress, pkg)()
	unlock, err := lock(ctx, path)
	if err != nil {
		return "", err
	}
	defer unlock()
	// It runs in the command's folder, which may be in a module of its own.
	// go build leaves a current binary alone, so this disturbs no test that is running it.
	if _, err = goCommand(ctx, filepath.Join(root, pkg), "build", fmt.Sprintf("-race=%t", race), "-o", path, "."); err == nil {
		built.Store(pkg, path)
	}
	return path, err
}

func goCommand(ctx context.Context, dir string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(os.Environ(), "GOWORK=off")
	if !slices.Contains(args, "-race=true") {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=0") // As in the Makefile, whose compiled packages this shares.
	}
	// An interrupt lets go wait for its compilers, which a kill would leave behind.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return out, nil
}

// lock waits until no other process is building path.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	file, err := os.Create(path + ".lock")
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = file.Close() }
	err = await.Until(ctx, "another build of "+path, func(context.Context) error {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
			return await.Final(err)
		}
		return err
	})
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// announce reports a build that takes more than a moment, and keeps reporting until done is called.
func announce(progress io.Writer, what string) (done func()) {
	start := time.Now()
	stop := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		for delay := 2 * time.Second; ; delay = 20 * time.Second {
			select {
			case <-stop:
				return
			case <-time.After(delay):
				fmt.Fprintf(progress, "building %s (%s so far)\n", what, time.Since(start).Round(time.Second))
			}
		}
	})
	return func() {
		close(stop)
		wg.Wait()
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
