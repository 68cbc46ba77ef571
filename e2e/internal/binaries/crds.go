package binaries

import (
	"context"
	"encoding/json"
	"path/filepath"
)

// KueueCRDs returns the folder that holds the CRDs of [Kueue].
func KueueCRDs(ctx context.Context) (string, error) {
	return Kueue.Source(ctx, "config/components/crd/bases")
}

// Source returns where a path in the pinned module is on this machine, downloading it the first time.
func (p Program) Source(ctx context.Context, path string) (string, error) {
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
