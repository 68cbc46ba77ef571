package node

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing/fstest"
)

const (
	sandboxImage = "node.invalid/pause:1" // as in config/containerd.toml
	pausePackage = "github.com/shardfleet/shardfleet/e2e/internal/node/pause"
)

// ShellImage holds only busybox.
const ShellImage = "node.invalid/busybox:1"

// ctr acts on the containers and images that the kubelet sees.
func (n node) ctr(ctx context.Context, args ...string) error {
	return command(ctx, "ctr", append([]string{"--address=" + n.socket(), "--namespace=k8s.io"}, args...)...)
}

// buildImages writes the archives of the sandbox's image and of [ShellImage] to dir, and returns their paths.
func buildImages(ctx context.Context, dir string) ([]string, error) {
	pause := filepath.Join(dir, "pause")
	// Built as the product's image is, so that the two share Go's cache.
	if err := command(ctx, "env", "CGO_ENABLED=0", "go", "build", "-trimpath", "-buildvcs=false", "-o", pause, pausePackage); err != nil {
		return nil, err
	}
	busybox, err := exec.LookPath("busybox")
	if err != nil {
		return nil, err
	}
	archives := []string{filepath.Join(dir, "pause.tar"), filepath.Join(dir, "busybox.tar")}
	return archives, errors.Join(writeImage(archives[0], sandboxImage, pause), writeImage(archives[1], ShellImage, busybox))
}

// writeImage writes an archive, in the format of docker save, whose /bin holds one static program.
func writeImage(path, image, programPath string) error {
	program, err := os.ReadFile(programPath)
	if err != nil {
		return err
	}
	entrypoint := "bin/" + filepath.Base(programPath)
	layer, err := pack(fstest.MapFS{entrypoint: {Data: program, Mode: 0o755}})
	if err != nil {
		return err
	}
	archive, err := pack(fstest.MapFS{
		"layer.tar":     {Data: layer},
		"manifest.json": {Data: fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, image)},
		"config.json": {Data: fmt.Appendf(nil,
			`{"os": "linux", "architecture": %q, "config": {"Entrypoint": ["/%s"], "Env": ["PATH=/bin"]}, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`,
			runtime.GOARCH, entrypoint, sha256.Sum256(layer))},
	})
	if err != nil {
		return err
	}
	return os.WriteFile(path, archive, 0o600)
}

func pack(files fstest.MapFS) ([]byte, error) {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	err := errors.Join(archive.AddFS(files), archive.Close())
	return buffer.Bytes(), err
}
