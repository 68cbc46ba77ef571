package monitoring

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const (
	rulesFile    = "charts/shardfleet/alerts/rules.yaml"
	ruleTests    = "charts/shardfleet/alerts/*_test.yaml"
	runbooksFile = "docs/admin/runbooks.md"
)

type rule struct {
	Alert, Expr         string
	Labels, Annotations map[string]string
}

func readRules(t *testing.T) (all []rule) {
	t.Helper()
	var file struct{ Groups []struct{ Rules []rule } }
	must(t, yaml.Unmarshal(read(t, rulesFile), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	if len(all) == 0 {
		t.Fatalf("%s has no rule", rulesFile)
	}
	return all
}

func TestEachAlertFiresAndStaysQuietInPromtool(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(inRepository(t, ruleTests))
	must(t, err)
	for _, args := range [][]string{{"check", "rules", inRepository(t, rulesFile)}, append([]string{"test", "rules"}, files...)} {
		if out, err := exec.CommandContext(t.Context(), program(t, "promtool"), args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s rules: %v\n%s", args[0], err, out)
		}
	}

	type outcome struct {
		alert  string
		firing bool
	}
	shown := map[outcome]bool{}
	for _, path := range files {
		var file struct {
			Tests []struct {
				Cases []struct {
					AlertName string
					Alerts    []json.RawMessage `json:"exp_alerts"`
				} `json:"alert_rule_test"`
			}
		}
		text, err := os.ReadFile(path)
		must(t, err)
		must(t, yaml.Unmarshal(text, &file))
		for _, test := range file.Tests {
			for _, c := range test.Cases {
				shown[outcome{c.AlertName, len(c.Alerts) > 0}] = true
			}
		}
	}
	for _, r := range readRules(t) {
		if r.Alert != "" && (!shown[outcome{r.Alert, true}] || !shown[outcome{r.Alert, false}]) {
			t.Errorf("%s needs a test in which it fires, and one in which it does not", r.Alert)
		}
	}
}

func TestEachAlertHasARunbook(t *testing.T) {
	var entries, alerts []string
	for _, heading := range regexp.MustCompile(`(?m)^## (.+)$`).FindAllSubmatch(read(t, runbooksFile), -1) {
		entries = append(entries, string(heading[1]))
	}
	for _, r := range readRules(t) {
		if r.Alert == "" {
			continue
		}
		alerts = append(alerts, r.Alert)
		if got, want := r.Annotations["runbook"], runbooksFile+"#"+strings.ToLower(r.Alert); got != want {
			t.Errorf("the runbook of %s is %q, want %q", r.Alert, got, want)
		}
	}
	if !slices.Equal(entries, alerts) {
		t.Errorf("%s has entries for %v, and the alerts are %v", runbooksFile, entries, alerts)
	}
}

// promtool's input is made up, so it would not notice a metric that is renamed.
func TestRulesReadMetricsThatExist(t *testing.T) {
	known := documented(t)
	for _, r := range readRules(t) {
		for _, match := range regexp.MustCompile(`(\w+)\{`).FindAllStringSubmatch(r.Expr, -1) {
			if _, ok := known[match[1]]; !ok {
				t.Errorf("there is no metric %s, in %s", match[1], r.Expr)
			}
		}
	}
}

// awaitAlerts waits until every rule evaluates, and exactly these alerts are pending or firing.
func awaitAlerts(t *testing.T, p *prometheus, want ...string) {
	t.Helper()
	count := len(readRules(t))
	fleettest.Eventually(t, "the alerts", func(ctx context.Context) error {
		loaded, err := p.Rules(ctx, nil)
		if err != nil {
			return err
		}
		var healthy int
		var active []string
		for _, group := range loaded.Groups {
			for _, r := range group.Rules {
				var health promv1.RuleHealth
				switch r := r.(type) {
				case promv1.RecordingRule:
					health = r.Health
				case promv1.AlertingRule:
					health = r.Health
					for _, alert := range r.Alerts {
						active = append(active, fmt.Sprint(r.Name, " ", alert.Labels["cluster"]))
					}
				}
				if health == promv1.RuleHealthGood {
					healthy++
				}
			}
		}
		if healthy != count || !slices.Equal(active, want) {
			return fmt.Errorf("%d of %d rules evaluate, and the alerts are %q, want %q", healthy, count, active, want)
		}
		return nil
	})
}
