package main

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/spf13/cobra"
)

func files(pathsAndTexts ...string) fs.FS {
	all := fstest.MapFS{}
	for pair := range slices.Chunk(pathsAndTexts, 2) {
		all[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return all
}

// expectEnd fails unless the page ends with want, in which ' stands for a backquote.
func expectEnd(t *testing.T, p *page, err error, want string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	if want = strings.ReplaceAll(want, "'", "`"); !strings.HasSuffix(p.String(), want) {
		t.Errorf("the page is\n%s\nand should end with\n%s", p, want)
	}
}

func TestAPI(t *testing.T) {
	p, err := apiPage(files(strings.Replace(crdFiles, "*", "things", 1), `
spec:
  group: example.com
  names: {kind: Thing, plural: things}
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: "Thing is\nshort."
        required: [spec]
        properties:
          metadata: {type: object}
          spec:
            type: object
            x-kubernetes-validations: [{message: mode is immutable}]
            properties:
              mode: {type: string, default: A, enum: [A, B], description: "a|b <c> *"}
              parts: {type: array, maxItems: 4, items: {type: object, properties: {size: {type: integer, minimum: 1}}}}
              selector: {type: object, properties: {matchLabels: {type: object}, matchExpressions: {type: array}}}
`))
	expectEnd(t, p, err, `'example.com/v1'. Thing is short.

| Field | Type | Default | Description |
|---|---|---|---|
| 'spec' | object | Required | Checked: mode is immutable. |
| 'spec.mode' | string | 'A' | a\|b &lt;c> \* One of 'A', 'B'. |
| 'spec.parts' | list of object |  | At most 4 entries. |
| 'spec.parts[].size' | integer |  | At least 1. |
| 'spec.selector' | LabelSelector |  |  |
`)
}

func TestValues(t *testing.T) {
	const values = "shards: 3\nimage: {tag: ''}\nlabels: {a: b}"
	const described = `{"additionalProperties": false, "properties": {
		"shards": {"description": "Replicas.", "type": "integer", "minimum": 1, "maximum": 9},
		"image": {"description": "Image.", "type": "object", "additionalProperties": false, "properties": {"tag": {"description": "Tag.", "type": ["string", "number"]}}},
		"labels": {"description": "Labels.", "type": "object", "additionalProperties": {"type": "string"}}}}`
	p, err := valuesPage(files(valuesFile, values, schemaFile, described))
	expectEnd(t, p, err, `|---|
| 'shards' | integer | '3' | Replicas. From 1 to 9. |
| 'image' | object |  | Image. |
| 'image.tag' | string or number | '""' | Tag. |
| 'labels' | map of string | '{"a":"b"}' | Labels. |
`)

	_, err = valuesPage(files(valuesFile, values, schemaFile, strings.Replace(described, "Tag.", "", 1)))
	if err == nil || !strings.Contains(err.Error(), "no description of image.tag") {
		t.Errorf("a value without a description gives %v", err)
	}
}

func TestCommands(t *testing.T) {
	run := func(*cobra.Command, []string) {}
	root := &cobra.Command{Use: "tool", Short: "Do things"}
	root.PersistentFlags().Bool("quiet", false, "Say less.")
	get := &cobra.Command{Use: "get NAME", Short: "Get it", Long: "Get a\nthing.\n\nCodes:\n  0  found", Example: "  tool get a", Run: run}
	get.Flags().StringP("output", "o", "text", "As `format`, or $FORMAT.")
	root.AddCommand(get, &cobra.Command{Use: "secret", Hidden: true, Run: run})
	p, err := commandsPage(root)
	if strings.Contains(p.String(), "secret") {
		t.Errorf("the page shows a hidden command:\n%s", p)
	}
	expectEnd(t, p, err, `## tool get

Get it

### Synopsis

Get a thing.

'''
Codes:
  0  found
'''

'''
tool get NAME [flags]
'''

### Examples

'''
  tool get a
'''

### Options

'''
  -h, --help            help for get
  -o, --output format   As format, or $FORMAT. (default "text")
'''

### Options inherited from parent commands

'''
      --quiet   Say less.
'''

### SEE ALSO

* [tool](#tool)	 - Do things

`)
}

func TestMetrics(t *testing.T) {
	p, err := metricsPage(files(
		"a/labels.go", `package a; const worker = "worker"; var byWorker = []string{worker}`,
		"a/metrics.go", `package a
			var b = factory.NewHistogramVec(prometheus.HistogramOpts{Name: "shardfleet_b", Help: "In " + "parts.", ConstLabels: prometheus.Labels{"x": f()}}, byWorker)
			func f() { prometheus.NewDesc("shardfleet_a_total", "Collected.", []string{worker, "y"}, nil) }`,
		"a/a_test.go", `package a; const name = "shardfleet_only_in_a_test"`,
	))
	expectEnd(t, p, err, `|---|
| 'shardfleet_a_total' | counter | 'worker', 'y' | Collected. |
| 'shardfleet_b' | histogram | 'x', 'worker' | In parts. |
`)

	for what, source := range map[string]string{
		"options in a variable": `var o = prometheus.GaugeOpts{Name: "shardfleet_a", Help: "A."}`,
		"a name in parts":       `var _ = f.NewGauge(prometheus.GaugeOpts{Namespace: "shardfleet", Name: "a", Help: "A."})`,
		"computed labels":       `var _ = prometheus.NewDesc("shardfleet_a", "A.", labels(), nil)`,
		"a computed name":       `var _ = prometheus.NewDesc(name(), "A.", nil, nil)`,
	} {
		if _, err := findMetrics(files("a/a.go", "package a\n"+source)); err == nil || !strings.Contains(err.Error(), "a/a.go:2:") {
			t.Errorf("%s gives %v, want an error with its place", what, err)
		}
	}
}

// A new label must not be one that Prometheus gives to targets, nor grow with namespaces or Jobs.
func TestEveryLabelIsKnownToBeBounded(t *testing.T) {
	closedSets := []string{"cause", "kind", "phase", "reason", "split_by", "state", "verb", "version"}
	madeByAdmins := []string{"by", "cluster", "cohort", "customconfig", "flavor", "queue", "quota", "resource"}
	metrics, err := findMetrics(os.DirFS("../.."))
	if err != nil || len(metrics) == 0 {
		t.Fatalf("found %d metrics: %v", len(metrics), err)
	}
	for _, m := range metrics {
		for _, label := range m.labels {
			if !slices.Contains(closedSets, label) && !slices.Contains(madeByAdmins, label) {
				t.Errorf("%s has the new label %q; if its values are bounded, list it here and in docs/admin/monitoring.md", m.name, label)
			}
		}
	}
}
