package node

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// programs says where each that a node needs comes from. Kubernetes' must be of one release.
var programs = []struct {
	source string
	names  []string
}{
	{"conda-forge's kubernetes-server", []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet"}},
	{"Debian's containerd", []string{"containerd", "containerd-shim-runc-v2", "ctr"}},
	{"Debian's busybox-static", []string{"busybox"}},
	{"Debian's runc", []string{"runc"}},
	{"Debian's iproute2", []string{"ip"}},
	{"Debian's nftables", []string{"nft"}},
}

func findPrograms() error {
	_, err := findNetworkPlugins()
	for _, set := range programs {
		for _, name := range set.names {
			if _, missing := exec.LookPath(name); missing != nil {
				err = errors.Join(err, fmt.Errorf("%s is not on PATH: it is in %s", name, set.source))
			}
		}
	}
	return err
}

// findNetworkPlugins returns the folder of the CNI plugins, which packages keep off PATH.
func findNetworkPlugins() (string, error) {
	folders := []string{"/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"}
	for _, dir := range folders {
		if _, err := exec.LookPath(filepath.Join(dir, "host-local")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("none of %v has the CNI plugins: they are in Debian's containernetworking-plugins", folders)
}

func command(ctx context.Context, name string, args ...string) error {
	if out, err := exec.CommandContext(ctx, name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", name, strings.Join(args, " "), err, out)
	}
	return nil
}
