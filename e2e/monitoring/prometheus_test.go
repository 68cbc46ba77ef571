package monitoring

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/port"
	"github.com/shardfleet/shardfleet/e2e/internal/process"
)

var must = fleettest.Must

// The first replica is scraped in the clear, as the harness scrapes it. The second is scraped as
// docs/admin/monitoring.md says.
const prometheusConfig = `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%[1]q]
scrape_configs:
- job_name: plain
  static_configs:
  - {targets: [%[3]q], labels: {job: shardfleet, namespace: %[2]s, pod: shardfleet-0}}
- job_name: shardfleet
  scheme: https
  authorization: {credentials_file: %[5]q}
  tls_config: {insecure_skip_verify: true}
  static_configs:
  - {targets: [%[4]q], labels: {namespace: %[2]s, pod: shardfleet-1}}
`

type prometheus struct {
	promv1.API
	started time.Time
	// targets is where it expects each replica's metrics.
	targets   [2]string
	tokenFile string
}

func startPrometheus(t *testing.T) *prometheus {
	t.Helper()
	dir := fleettest.Dir(t)
	p := &prometheus{started: time.Now(), targets: [2]string{reserve(t), reserve(t)}, tokenFile: filepath.Join(dir, "token")}
	config, addr := filepath.Join(dir, "prometheus.yaml"), reserve(t)
	must(t, os.WriteFile(p.tokenFile, nil, 0o600))
	must(t, os.WriteFile(config, fmt.Appendf(nil, prometheusConfig, inRepository(t, rulesFile), fleet.Namespace, p.targets[0], p.targets[1], p.tokenFile), 0o600))

	cmd := exec.Command(program(t, "prometheus"), "--config.file="+config, "--storage.tsdb.path="+filepath.Join(dir, "data"), "--web.listen-address="+addr)
	server, err := process.Start(cmd, filepath.Join(dir, "prometheus.log"))
	must(t, err)
	t.Cleanup(server.Kill)
	client, err := api.NewClient(api.Config{Address: "http://" + addr})
	must(t, err)
	p.API = promv1.NewAPI(client)

	ctx, cancel := context.WithTimeout(t.Context(), fleettest.Patience)
	defer cancel()
	must(t, server.Await(ctx, "Prometheus", func(ctx context.Context) error {
		_, err := p.Config(ctx)
		return err
	}))
	return p
}

func (p *prometheus) instant(ctx context.Context, expr string) (model.Vector, error) {
	value, _, err := p.Query(ctx, expr, time.Now())
	vector, _ := value.(model.Vector)
	return vector, err
}

// await waits until expr gives one series, whose value is want.
func (p *prometheus) await(t *testing.T, expr string, want int) {
	t.Helper()
	fleettest.Eventually(t, expr, func(ctx context.Context) error {
		found, err := p.instant(ctx, expr)
		if err == nil && (len(found) != 1 || found[0].Value != model.SampleValue(want)) {
			return fmt.Errorf("it is [%s], want %d", found, want)
		}
		return err
	})
}

func reserve(t *testing.T) string {
	t.Helper()
	reservation, err := port.Reserve()
	must(t, err)
	t.Cleanup(reservation.Release)
	return reservation.String()
}

func program(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%v; it comes with Prometheus, such as Debian's or Homebrew's package prometheus", err)
	}
	return path
}

func inRepository(t *testing.T, path string) string {
	t.Helper()
	root, err := binaries.Repository()
	must(t, err)
	return filepath.Join(root, path)
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(inRepository(t, path))
	must(t, err)
	return text
}
