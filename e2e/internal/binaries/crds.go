package binaries

import (
	"context"
	"encoding/json"
	"path/filepath"
)

const kubebuilderCRDs = "config/components/crd/bases"

// JobSetCRDs returns the folder that holds the pinned release's CRD, downloading it the first time.
func JobSetCRDs(ctx context.Context) (string, error) { return JobSet.source(ctx, kubebuilderCRDs) }

// KueueCRDs is the same for the CRDs of [Kueue].
func KueueCRDs(ctx context.Context) (string, error) { return Kueue.source(ctx, kubebuilderCRDs) }

// PyTorchJobCRD is the same for the one file of PyTorchJob's CRD.
func PyTorchJobCRD(ctx context.Context) (string, error) {
	return PyTorch.source(ctx, "manifests/base/crds/kubeflow.org_pytorchjobs.yaml")
}

// source returns where a path in the pinned module is on this machine.
func (p Program) source(ctx context.Context, path string) (string, error) {
	root, err := Repository()
	if err != nil {
		return "", err
	}
	out, err := goCommand(ctx, filepath.Join(root, p.tools), "mod", "download", "-json", p.module)
	if err != nil {
		return "", err
	}
	var downloaded struct{ Dir string }
	err = json.Unmarshal(out, &downloaded)
	return filepath.Join(downloaded.Dir, path), err
}
