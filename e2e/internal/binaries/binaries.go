// Package binaries finds, or builds, the programs that tests and the demo run.
package binaries

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// A Program is a command whose version a module under tools/ pins.
type Program struct {
	name   string
	tools  string // the pinning module's folder, relative to the repository
	module string
	pkg    string
}

const kubernetes = "k8s.io/kubernetes"

// The programs of a control plane.
var (
	Etcd              = Program{"etcd", "tools", "go.etcd.io/etcd/server/v3", "go.etcd.io/etcd/server/v3"}
	APIServer         = Program{"kube-apiserver", "tools", kubernetes, kubernetes + "/cmd/kube-apiserver"}
	ControllerManager = Program{"kube-controller-manager", "tools", kubernetes, kubernetes + "/cmd/kube-controller-manager"}
	Scheduler         = Program{"kube-scheduler", "tools", kubernetes, kubernetes + "/cmd/kube-scheduler"}
	Kubectl           = Program{"kubectl", "tools", kubernetes, kubernetes + "/cmd/kubectl"}
	KWOK              = Program{"kwok", "tools/kwok", "sigs.k8s.io/kwok", "sigs.k8s.io/kwok/cmd/kwok"}
)

// The operators of job kinds. Those whose package is "." are small commands of this repository around the controllers.
var (
	JobSet  = Program{"jobset", "tools/jobset", "sigs.k8s.io/jobset", "sigs.k8s.io/jobset"}
	PyTorch = Program{"pytorch", "tools/pytorch", "github.com/kubeflow/training-operator", "."}
	Ray     = Program{"ray", "tools/ray", "github.com/ray-project/kuberay/ray-operator", "."}
	MPI     = Program{"mpi", "tools/mpi", "github.com/kubeflow/mpi-operator", "."}
	Trainer = Program{"trainer", "tools/trainer", "github.com/kubeflow/trainer/v2", "github.com/kubeflow/trainer/v2/cmd/trainer-controller-manager"}
)

// Kueue is the peer that benchmarks run beside the fleet.
var Kueue = Program{"kueue", "tools/kueue", "sigs.k8s.io/kueue", "sigs.k8s.io/kueue/cmd/kueue"}

// Path returns the program in $KUBEBUILDER_ASSETS or, failing that, the pinned version in the user's
// cache, which it builds the first time. It reports anything slow or surprising to progress.
func (p Program) Path(ctx context.Context, progress io.Writer) (string, error) {
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		path, err := filepath.Abs(filepath.Join(assets, p.name))
		if err != nil {
			return "", err
		}
		if _, err := exec.LookPath(path); err == nil {
			return path, nil
		}
		fmt.Fprintf(progress, "KUBEBUILDER_ASSETS (%s) has no %s: using the pinned one\n", assets, p.name)
	}
	path, err := p.pinned(ctx, progress)
	if err != nil {
		return "", fmt.Errorf("building %s: %w", p.name, err)
	}
	return path, nil
}

// Installed returns the program on PATH.
func (p Program) Installed() (string, error) { return exec.LookPath(p.name) }

func (p Program) pinned(ctx context.Context, progress io.Writer) (string, error) {
	root, err := Repository()
	if err != nil {
		return "", err
	}
	tools := filepath.Join(root, p.tools)
	version, err := requiredVersion(ctx, tools, p.module)
	if err != nil {
		return "", err
	}
	if p.pkg == "." {
		source, err := os.ReadFile(filepath.Join(tools, "main.go"))
		if err != nil {
			return "", err
		}
		version += fmt.Sprintf("-%08x", crc32.ChecksumIEEE(source))
	}
	ldflags := "-s -w"
	if p.module == kubernetes {
		// Clients fail to parse the placeholder that an unstamped build reports.
		ldflags += " -X k8s.io/component-base/version.gitVersion=" + version
	}
	return cached(ctx, progress, p.name, version, func(path string) error {
		_, err := goCommand(ctx, tools, "build", "-ldflags", ldflags, "-o", path, p.pkg)
		return err
	})
}

// cached returns the path of a file or folder in the user's cache, which build makes the first time.
func cached(ctx context.Context, progress io.Writer, name, version string, build func(path string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "shardfleet", runtime.GOOS+"-"+runtime.GOARCH, name+"-"+version, name)
	if exists(path) {
		return path, nil
	}

	defer announce(progress, fmt.Sprintf("%s %s into %s, once", name, version, filepath.Dir(path)))()
	unlock, err := lock(ctx, path)
	if err != nil {
		return "", err
	}
	defer unlock()
	if exists(path) {
		return path, nil
	}
	// Readers take no lock, so the final name must never hold half a build.
	partial := path + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := build(partial); err != nil {
		return "", err
	}
	return path, os.Rename(partial, path)
}

// requiredVersion reads go.mod alone, so it needs no network.
func requiredVersion(ctx context.Context, dir, module string) (string, error) {
	out, err := goCommand(ctx, dir, "mod", "edit", "-json")
	if err != nil {
		return "", err
	}
	var file struct {
		Require []struct{ Path, Version string }
	}
	if err := json.Unmarshal(out, &file); err != nil {
		return "", err
	}
	for _, r := range file.Require {
		if r.Path == module {
			return r.Version, nil
		}
	}
	return "", fmt.Errorf("%s/go.mod does not require %s", dir, module)
}
