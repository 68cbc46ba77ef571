package controlplane

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
)

// An Operator is the real controller of a job kind, with the CRDs and webhooks of its pinned release.
type Operator struct {
	name    string
	program binaries.Program
	// crds and webhooks are files in its module.
	crds     []string
	webhooks string
	// resources are those whose webhooks are registered.
	resources []string
	// args makes it serve its webhooks at addr, with the certificate in dir.
	args func(dir string, addr netip.AddrPort) ([]string, error)
	// invalid is an object that only its validating webhook refuses.
	invalid string
}

// The operators. The Jobs that they make need job-controller, and garbage-collector-controller to go with their owners.
var (
	// JobSet lacks its webhooks for pods, which serve only exclusive placement.
	JobSet = Operator{
		name: "jobset", program: binaries.JobSet,
		crds:     []string{"config/components/crd/bases/jobset.x-k8s.io_jobsets.yaml"},
		webhooks: "config/components/webhook/manifests.yaml", resources: []string{"jobsets"},
		invalid: `{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: probe}, spec: {managedBy: no-domain}}`,
		args: configured(`apiVersion: config.jobset.x-k8s.io/v1alpha1
kind: Configuration
webhook: {host: "$HOST", port: $PORT, certDir: "$DIR"}
internalCertManagement: {enable: false}
`, "--metrics-bind-address=0", "--health-probe-bind-address=0", "--leader-elect=false", "--zap-log-level=info"),
	}
	// Training runs PyTorchJobs and TFJobs.
	Training = Operator{
		name: "training", program: binaries.PyTorch, args: webhookFlags,
		crds:     []string{"manifests/base/crds/kubeflow.org_pytorchjobs.yaml", "manifests/base/crds/kubeflow.org_tfjobs.yaml"},
		webhooks: "manifests/base/webhook/manifests.yaml", resources: []string{"pytorchjobs", "tfjobs"},
		invalid: `{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: probe}, spec: {pytorchReplicaSpecs: {Nobody: {}}}}`,
	}
	// Ray takes a RayJob's program to have ended as its submitter does.
	Ray = Operator{
		name: "ray", program: binaries.Ray, args: webhookFlags,
		crds:     []string{"config/crd/bases/ray.io_rayjobs.yaml", "config/crd/bases/ray.io_rayclusters.yaml"},
		webhooks: "config/webhook/manifests.yaml", resources: []string{"rayjobs", "rayclusters"},
		invalid: `{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: 0-probe}, spec: {}}`,
	}
	// Trainer runs TrainJobs, and needs [JobSet] first.
	Trainer = Operator{
		name: "trainer", program: binaries.Trainer,
		crds: []string{
			"manifests/base/crds/trainer.kubeflow.org_trainjobs.yaml", "manifests/base/crds/trainer.kubeflow.org_trainingruntimes.yaml",
			"manifests/base/crds/trainer.kubeflow.org_clustertrainingruntimes.yaml",
		},
		webhooks: "manifests/base/webhook/manifests.yaml", resources: []string{"trainjobs", "trainingruntimes", "clustertrainingruntimes"},
		invalid: `{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, metadata: {name: probe}, spec: {runtimeRef: {name: none}}}`,
		args: configured(`apiVersion: config.trainer.kubeflow.org/v1alpha1
kind: Configuration
webhook: {host: "$HOST", port: $PORT}
metrics: {bindAddress: "0"}
health: {healthProbeBindAddress: "0"}
certManagement: {enable: false}
`),
	}
	// MPI has no webhook.
	MPI = Operator{
		name: "mpi", program: binaries.MPI, crds: []string{"manifests/base/kubeflow.org_mpijobs.yaml"},
		args: func(string, netip.AddrPort) ([]string, error) { return nil, nil },
	}
)

func webhookFlags(dir string, addr netip.AddrPort) ([]string, error) {
	return []string{"--cert-dir=" + dir, fmt.Sprint("--webhook-port=", addr.Port())}, nil
}

// configured is for an operator that takes a file.
func configured(config string, args ...string) func(string, netip.AddrPort) ([]string, error) {
	return func(dir string, addr netip.AddrPort) ([]string, error) {
		path := filepath.Join(dir, "config.yaml")
		text := strings.NewReplacer("$HOST", addr.Addr().String(), "$PORT", fmt.Sprint(addr.Port()), "$DIR", dir).Replace(config)
		return append(slices.Clone(args), "--config="+path), os.WriteFile(path, []byte(text), 0o600)
	}
}

// InstallCRDs installs an operator's CRDs alone.
func (c *Cluster) InstallCRDs(ctx context.Context, op Operator) error {
	for _, crd := range op.crds {
		path, err := op.program.Source(ctx, crd)
		if err != nil {
			return err
		}
		if err := c.ApplyFile(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

// StartOperators installs each and runs it until the group closes. It returns once the API server calls their webhooks.
func (c *Cluster) StartOperators(ctx context.Context, operators ...Operator) error {
	for _, op := range operators {
		if err := c.startOperator(ctx, op); err != nil {
			return fmt.Errorf("starting %s on %s: %w", op.name, c.Name, err)
		}
	}
	return nil
}

func (c *Cluster) startOperator(ctx context.Context, op Operator) error {
	addr, errPort := c.group.Port()
	program, errProgram := c.group.Find(ctx, op.program)
	// This is where controller-runtime looks by default, under TMPDIR.
	dir := filepath.Join(c.path(op.name), "k8s-webhook-server", "serving-certs")
	if err := errors.Join(errPort, errProgram, c.InstallCRDs(ctx, op), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	args, err := op.args(dir, addr.AddrPort)
	for name, content := range map[string][]byte{"tls.crt": c.Cert, "tls.key": c.Key} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	if err != nil {
		return err
	}
	cmd := exec.Command(program, append(args, "--kubeconfig="+c.path("admin.kubeconfig"))...)
	cmd.Env = []string{"TMPDIR=" + c.path(op.name), "GOGC=300"}
	running, err := c.group.Run(cmd, c.Name+"-"+op.name)
	if err != nil || op.webhooks == "" {
		return err
	}

	probe := &unstructured.Unstructured{}
	if err := errors.Join(c.registerWebhooks(ctx, op, addr.AddrPort), yaml.Unmarshal([]byte(op.invalid), probe)); err != nil {
		return err
	}
	probe.SetNamespace(metav1.NamespaceDefault)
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

// registerWebhooks applies the operator's own configurations, with addr in place of their Service.
func (c *Cluster) registerWebhooks(ctx context.Context, op Operator, addr netip.AddrPort) error {
	path, err := op.program.Source(ctx, op.webhooks)
	if err != nil {
		return err
	}
	configurations, err := readManifest(path)
	if err != nil {
		return err
	}
	for _, configuration := range configurations {
		var kept []any
		for _, item := range configuration.Object["webhooks"].([]any) {
			hook := item.(map[string]any)
			resources, _, _ := unstructured.NestedStringSlice(hook["rules"].([]any)[0].(map[string]any), "resources")
			if slices.Contains(op.resources, resources[0]) {
				path, _, _ := unstructured.NestedString(hook, "clientConfig", "service", "path")
				hook["clientConfig"] = map[string]any{"url": "https://" + addr.String() + path, "caBundle": base64.StdEncoding.EncodeToString(c.Cert)}
				kept = append(kept, hook)
			}
		}
		configuration.Object["webhooks"] = kept
		configuration.SetName("operator-" + op.name)
	}
	return c.apply(ctx, configurations)
}
