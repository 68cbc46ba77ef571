package binaries

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAssetsComeFirstAndPinnedProgramsFillGaps(t *testing.T) {
	assets := t.TempDir()
	t.Setenv("KUBEBUILDER_ASSETS", assets)
	own := filepath.Join(assets, "kubectl")
	if err := os.WriteFile(own, nil, 0o700); err != nil {
		t.Fatal(err)
	}

	var progress strings.Builder
	if path, err := Kubectl.Path(t.Context(), &progress); path != own || err != nil || progress.Len() > 0 {
		t.Errorf("kubectl: got %q, %v and the message %q; want %q", path, err, &progress, own)
	}
	if path, err := Etcd.Path(t.Context(), &progress); err != nil || !exists(path) || !strings.Contains(path, "etcd-v3.") {
		t.Errorf("etcd: got %q, %v; want the pinned one", path, err)
	}
	if !strings.Contains(progress.String(), "has no etcd") {
		t.Errorf("the fallback was not reported: %q", &progress)
	}
}

func TestACommitThatHistoryLacksIsExplained(t *testing.T) {
	err := buildCommit(t.Context(), ".", strings.Repeat("0123456789", 4), filepath.Join(t.TempDir(), "build"))
	if err == nil || !strings.Contains(err.Error(), "git fetch --unshallow") {
		t.Errorf("got %v, want advice for a shallow clone", err)
	}
}
