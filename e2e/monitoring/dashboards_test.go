package monitoring

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

type dashboard struct {
	text       string
	UID        string
	Panels     []panel
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
}

type panel struct {
	ID                       int
	Type, Title, Description string
	GridPos                  struct{ X, Y, W, H int }
	Targets                  []target
}

type target struct {
	Expr, LegendFormat string
	Instant            bool
}

func readDashboard(t *testing.T, name string) dashboard {
	t.Helper()
	text := read(t, "charts/shardfleet/dashboards/"+name+".json")
	d := dashboard{text: string(text)}
	must(t, json.Unmarshal(text, &d))
	return d
}

// choice is a value for each of a dashboard's variables, as pairs for a strings.Replacer.
type choice []string

// The interval is what Grafana would use for a scrape every 15 seconds.
var builtIn = choice{"$__rate_interval", "1m", "$__range", "1h"}

func (c choice) with(variable, value string) choice {
	return append(slices.Clone(c), "$"+variable, value)
}

func (c choice) expand(query string) string { return strings.NewReplacer(c...).Replace(query) }

// choices runs the variables' queries, and returns everything that a user could select.
func choices(t *testing.T, p *prometheus, d dashboard) []choice {
	t.Helper()
	want := map[string]model.LabelValues{
		"namespace": {fleet.Namespace}, "shard": {"shardfleet-0", "shardfleet-1"}, "resource": {"cpu", gpu}, "cohort": {cohort},
	}
	all := []choice{builtIn}
	for _, variable := range d.Templating.List {
		if variable.Type == "datasource" {
			continue
		}
		var longer []choice
		for _, c := range all {
			call := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(c.expand(variable.Query))
			if call == nil {
				t.Fatalf("this test cannot run the query of $%s: %s", variable.Name, variable.Query)
			}
			values, _, err := p.LabelValues(t.Context(), call[2], call[1:2], p.started, time.Now())
			if err != nil || len(values) == 0 || !slices.Equal(values, want[variable.Name]) {
				t.Fatalf("$%s offers %v, want %v (error: %v)", variable.Name, values, want[variable.Name], err)
			}
			for _, value := range values {
				longer = append(longer, c.with(variable.Name, string(value)))
			}
		}
		all = longer
	}
	return all
}

// testQueries wants data for at least one choice, as a shard shows only the keys that it has owned.
func testQueries(t *testing.T, p *prometheus, d dashboard) {
	all := choices(t, p, d)
	var queries int
	fleettest.Eventually(t, "data in every panel", func(ctx context.Context) error {
		var errs []error
		queries = 0
		for _, panel := range d.Panels {
			for _, target := range panel.Targets {
				queries++
				var err error
				for _, c := range all {
					if err = target.check(ctx, p, c); err == nil {
						break
					}
				}
				if err != nil {
					errs = append(errs, fmt.Errorf("%s: %s: %w", panel.Title, target.Expr, err))
				}
			}
		}
		return errors.Join(errs...)
	})
	if queries == 0 {
		t.Error("the dashboard has no query")
	}
	t.Logf("%d queries have data", queries)
}

// run asks as Grafana would: for the present, or for the whole of the test.
func (q target) run(ctx context.Context, p *prometheus, c choice) (model.Matrix, error) {
	if !q.Instant {
		value, _, err := p.QueryRange(ctx, c.expand(q.Expr), promv1.Range{Start: p.started, End: time.Now(), Step: time.Second})
		matrix, _ := value.(model.Matrix)
		return matrix, err
	}
	vector, err := p.instant(ctx, c.expand(q.Expr))
	var matrix model.Matrix
	for _, sample := range vector {
		matrix = append(matrix, &model.SampleStream{Metric: sample.Metric, Values: []model.SamplePair{{Value: sample.Value}}})
	}
	return matrix, err
}

var legendLabel = regexp.MustCompile(`{{(\w+)}}`)

// check allows NaN beside numbers: it is the latency of a controller that was idle, and is drawn as a gap.
func (q target) check(ctx context.Context, p *prometheus, c choice) error {
	matrix, err := q.run(ctx, p, c)
	if err != nil {
		return err
	}
	var numbers int
	legends := map[string]bool{}
	for _, series := range matrix {
		legend := legendLabel.ReplaceAllStringFunc(q.LegendFormat, func(label string) string {
			if value := series.Metric[model.LabelName(strings.Trim(label, "{}"))]; value != "" {
				return string(value)
			}
			return label
		})
		if strings.Contains(legend, "{{") || legend != "" && legends[legend] {
			return fmt.Errorf("the legend %q does not identify %s", legend, series.Metric)
		}
		legends[legend] = true
		for _, point := range series.Values {
			switch value := float64(point.Value); {
			case math.IsInf(value, 0), value < 0:
				return fmt.Errorf("%s is %v", series.Metric, value)
			case !math.IsNaN(value):
				numbers++
			}
		}
	}
	if numbers == 0 {
		return fmt.Errorf("its %d series hold no number", len(matrix))
	}
	return nil
}

func testFigures(t *testing.T, p *prometheus) {
	panels := readDashboard(t, "fleet").Panels
	for title, want := range map[string]int{
		"Replicas": 2, "Unowned": 0, "Oldest handover": 0, "Lost workers": 1,
		"Unenforced quotas": 0, "Waiting pods": waitingPods, "Pending Jobs": 2,
	} {
		i := slices.IndexFunc(panels, func(p panel) bool { return p.Title == title })
		if i < 0 {
			t.Fatalf("there is no panel %q", title)
		}
		p.await(t, builtIn.with("namespace", fleet.Namespace).expand(panels[i].Targets[0].Expr), want)
	}
}

// testCohort expects what addCohort leaves.
func testCohort(t *testing.T, p *prometheus) {
	panels, chosen := readDashboard(t, "cohorts").Panels, builtIn.with("namespace", fleet.Namespace).with("resource", gpu).with("cohort", cohort)
	for _, test := range []struct {
		title  string
		target int
		// in has the panel's query in place of %s.
		in   string
		want int
	}{
		{"Devices", 0, "%s", 16}, {"Used", 0, "%s", 9}, {"Held", 0, "%s", 0}, {"Free", 0, "%s", 7},
		{"Room", 0, "%s", 10}, {"Room", 1, "%s", 9},
		{"Borrowed", 0, "(%s) > 0", 3}, {"Lent", 0, "sum(%s) > bool 0", 1}, {"Held against the guarantee", 0, "max(%s)", 4},
		{"Pending Jobs", 0, "sum(%s)", 1}, {"Recent use for weight", 0, "count((%s) > 0)", 1},
		{"Who reclaims from whom", 0, "max_over_time((%s)[10m:1s])", 1},
		{"Own hours", 0, "%s > bool 0", 1}, {"Borrowed hours", 0, "%s > bool 0", 1}, {"Lost hours", 0, "%s > bool 0", 1},
	} {
		i := slices.IndexFunc(panels, func(p panel) bool { return p.Title == test.title })
		if i < 0 {
			t.Fatalf("there is no panel %q", test.title)
		}
		p.await(t, fmt.Sprintf(test.in, chosen.expand(panels[i].Targets[test.target].Expr)), test.want)
	}
}

func TestDashboardsAreWellFormed(t *testing.T) {
	fleetPage, shardPage, cohortsPage := readDashboard(t, "fleet"), readDashboard(t, "shard"), readDashboard(t, "cohorts")
	const fleetScope = `job="shardfleet", namespace="$namespace"`
	for _, test := range []struct {
		page  dashboard
		links []string
		scope string
	}{
		{fleetPage, []string{shardPage.UID, cohortsPage.UID}, fleetScope},
		{shardPage, []string{fleetPage.UID}, fleetScope + `, pod="$shard"`},
		{cohortsPage, []string{fleetPage.UID}, fleetScope},
	} {
		d, links := test.page, sets.New[string]()
		for _, link := range regexp.MustCompile(`"/d/([\w-]+)`).FindAllStringSubmatch(d.text, -1) {
			links.Insert(link[1])
		}
		if !links.Equal(sets.New(test.links...)) {
			t.Errorf("%s links to %v, want %v", d.UID, sets.List(links), test.links)
		}
		for i, p := range d.Panels {
			if p.Type != "row" && (p.Description == "" || len(p.Targets) == 0) {
				t.Errorf("%s: %q lacks a description or a query", d.UID, p.Title)
			}
			if slices.ContainsFunc(d.Panels[:i], func(o panel) bool { return o.ID == p.ID || o.area().Overlaps(p.area()) }) || p.area().Max.X > 24 {
				t.Errorf("%s: %q shares its ID or its place, or is off the page", d.UID, p.Title)
			}
			for _, q := range p.Targets {
				selectors := regexp.MustCompile(`\b(shardfleet|controller_runtime|workqueue|rest_client|go|process)_\w+`).FindAllString(q.Expr, -1)
				if len(selectors) == 0 || strings.Count(q.Expr, "{"+test.scope) != len(selectors) || strings.Contains(q.Expr, "vector(") {
					t.Errorf("%s: %q must read only metrics of {%s}, and make up no data: %s", d.UID, p.Title, test.scope, q.Expr)
				}
			}
		}
	}
}

func (p panel) area() image.Rectangle {
	return image.Rect(p.GridPos.X, p.GridPos.Y, p.GridPos.X+p.GridPos.W, p.GridPos.Y+p.GridPos.H)
}
