// Package kueue runs the pinned Kueue, as a peer to compare the fleet with.
package kueue

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"text/template"
	"time"

	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/process"
)

// startTimeout bounds Kueue's start, but not its build. It allows for a very busy machine.
const startTimeout = 3 * time.Minute

//go:embed config.yaml
var configTemplate string

// Start runs Kueue, without its webhooks, and waits until it is ready. The cluster needs Kueue's CRDs
// and the fleet's namespace. A zero lease is Kueue's default.
func Start(ctx context.Context, group *controlplane.Group, cluster *controlplane.Cluster, name string, lease time.Duration) (*process.Process, error) {
	program, err := group.Find(ctx, binaries.Kueue)
	if err != nil {
		return nil, err
	}
	probes, errProbes := group.Port()
	webhooks, errWebhooks := group.Port()
	if err := errors.Join(errProbes, errWebhooks); err != nil {
		return nil, err
	}
	var config bytes.Buffer
	if err := template.Must(template.New("config").Parse(configTemplate)).Execute(&config, struct {
		Probes        string
		WebhookPort   uint16
		LeaseDuration time.Duration
	}{probes.String(), webhooks.Port(), lease}); err != nil {
		return nil, err
	}

	// Kueue reads a certificate from a fixed path, so it gets an /etc of its own.
	etc := group.StatePath(name)
	certs, configPath, kubeconfig := filepath.Join(etc, "kueue", "metrics", "certs"), filepath.Join(etc, "config.yaml"), filepath.Join(etc, "kubeconfig")
	if err := errors.Join(os.MkdirAll(certs, 0o700), cluster.WriteAdminKubeconfig(kubeconfig), os.WriteFile(configPath, config.Bytes(), 0o600),
		os.WriteFile(filepath.Join(certs, "tls.crt"), cluster.Cert, 0o600), os.WriteFile(filepath.Join(certs, "tls.key"), cluster.Key, 0o600)); err != nil {
		return nil, err
	}
	cmd := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", `mount --bind "$0" /etc && exec "$@"`, etc,
		program, "--config="+configPath, "--kubeconfig="+kubeconfig, "--zap-log-level=error")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	kueue, err := group.Run(cmd, name)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return kueue, kueue.Await(ctx, name, func(ctx context.Context) error {
		_, err := controlplane.Get(ctx, http.DefaultClient, "http://"+probes.String()+"/readyz")
		return err
	})
}
