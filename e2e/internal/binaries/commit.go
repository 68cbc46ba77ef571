package binaries

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// ManifestsDir is where a checkout keeps the manifests for the hub and for workers.
const ManifestsDir = "charts/shardfleet/manifests"

// Released is the commit of the last release.
const Released = "c69a53f10faeec91fbc26fae524b631b0a76d47d"

// A Build is the product as it was at some commit.
type Build struct{ Program, Manifests string }

// AtCommit builds the product from git history into the user's cache, the first time.
func AtCommit(ctx context.Context, progress io.Writer, commit string) (Build, error) {
	root, err := Repository()
	if err != nil {
		return Build{}, err
	}
	dir, err := cached(ctx, progress, "shardfleet", commit, func(dir string) error { return buildCommit(ctx, root, commit, dir) })
	return Build{Program: filepath.Join(dir, "bin", "shardfleet"), Manifests: filepath.Join(dir, ManifestsDir)}, err
}

func buildCommit(ctx context.Context, root, commit, dir string) error {
	if err := os.Mkdir(dir, 0o750); err != nil {
		return err
	}
	archive := filepath.Join(dir, "source.tar")
	if out, err := exec.CommandContext(ctx, "git", "-C", root, "archive", "--output="+archive, commit).CombinedOutput(); err != nil {
		return fmt.Errorf("reading commit %s from git history, which a shallow clone lacks until `git fetch --unshallow`: %w: %s", commit, err, out)
	}
	if out, err := exec.CommandContext(ctx, "tar", "-xf", archive, "-C", dir).CombinedOutput(); err != nil {
		return fmt.Errorf("unpacking commit %s: %w: %s", commit, err, out)
	}
	if _, err := goCommand(ctx, dir, "build", "-buildvcs=false", "-o", filepath.Join("bin", "shardfleet"), "./cmd/shardfleet"); err != nil {
		return err
	}
	return os.Remove(archive)
}
