package controlplane

import (
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
)

var (
	//go:embed operators/jobset.yaml
	jobSetWebhooks string
	//go:embed operators/pytorch.yaml
	pyTorchWebhooks string
)

// An operator is the real controller of a job kind.
type operator struct {
	name    string
	program binaries.Program
	// args makes it serve its webhooks at addr, with the certificate in dir.
	args     func(dir string, addr netip.AddrPort) ([]string, error)
	webhooks string
	// invalid is an object that only its validating webhook refuses.
	invalid string
}

// StartJobSet installs JobSet's CRD and webhooks, and runs its operator until the group closes. The Jobs that
// it makes need job-controller, and garbage-collector-controller to go with their JobSet.
func (c *Cluster) StartJobSet(ctx context.Context) error {
	crds, err := binaries.JobSetCRDs(ctx)
	if err != nil {
		return err
	}
	if err := c.ApplyDir(ctx, crds); err != nil {
		return err
	}
	return c.startOperator(ctx, operator{
		name: "jobset", program: binaries.JobSet, webhooks: jobSetWebhooks,
		invalid: `{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, spec: {managedBy: no-domain}}`,
		args: func(dir string, addr netip.AddrPort) ([]string, error) {
			path := filepath.Join(dir, "config.yaml")
			config := fmt.Appendf(nil, `apiVersion: config.jobset.x-k8s.io/v1alpha1
kind: Configuration
webhook: {host: %q, port: %d, certDir: %q}
internalCertManagement: {enable: false}
`, addr.Addr(), addr.Port(), dir)
			args := []string{"--config=" + path, "--metrics-bind-address=0", "--health-probe-bind-address=0", "--leader-elect=false", "--zap-log-level=info"}
			return args, os.WriteFile(path, config, 0o600)
		},
	})
}

// StartPyTorch is the same for Kubeflow's PyTorchJob, whose controller makes pods itself.
func (c *Cluster) StartPyTorch(ctx context.Context) error {
	crd, err := binaries.PyTorchJobCRD(ctx)
	if err != nil {
		return err
	}
	if err := c.ApplyFile(ctx, crd); err != nil {
		return err
	}
	return c.startOperator(ctx, operator{
		name: "pytorch", program: binaries.PyTorch, webhooks: pyTorchWebhooks,
		invalid: `{apiVersion: kubeflow.org/v1, kind: PyTorchJob, spec: {pytorchReplicaSpecs: {Nobody: {}}}}`,
		args: func(dir string, addr netip.AddrPort) ([]string, error) {
			return []string{"--cert-dir=" + dir, fmt.Sprint("--webhook-port=", addr.Port())}, nil
		},
	})
}

// startOperator returns once the API server calls the operator's webhooks.
func (c *Cluster) startOperator(ctx context.Context, op operator) error {
	addr, err := c.group.Port()
	if err != nil {
		return err
	}
	dir := c.path(op.name)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	args, err := op.args(dir, addr.AddrPort)
	webhooks := strings.NewReplacer("${ADDRESS}", addr.String(), "${CA}", base64.StdEncoding.EncodeToString(c.Cert)).Replace(op.webhooks)
	for name, content := range map[string][]byte{"tls.crt": c.Cert, "tls.key": c.Key, "webhooks.yaml": []byte(webhooks)} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	if err != nil {
		return err
	}
	running, err := c.group.run(ctx, op.program, c.Name+"-"+op.name, append(args, "--kubeconfig="+c.path("admin.kubeconfig"))...)
	if err != nil {
		return err
	}
	if err := c.ApplyFile(ctx, filepath.Join(dir, "webhooks.yaml")); err != nil {
		return err
	}

	probe := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(op.invalid), probe); err != nil {
		return err
	}
	probe.SetNamespace(metav1.NamespaceDefault)
	probe.SetName("probe")
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return running.Await(ctx, op.name+" on "+c.Name, func(ctx context.Context) error {
		err := c.Client.Create(ctx, probe.DeepCopy(), client.DryRunAll)
		if err == nil {
			return errors.New("its webhook is not called")
		}
		if strings.Contains(err.Error(), "denied the request") {
			return nil
		}
		return err
	})
}
