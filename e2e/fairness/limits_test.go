package fairness

import (
	"context"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// TestLimits holds the product to docs/admin/limits.md. The limits that need no API server are tested beside
// their code.
func TestLimits(t *testing.T) {
	t.Parallel()
	env := fleettest.Start(t, fleet.Options{Workers: 1})
	replica := env.LaunchN(1)[0]

	t.Run("a kubeconfig of 1 MiB", func(t *testing.T) {
		worker := env.Workers[0]
		kubeconfig := env.Kubeconfig(worker, worker.Addr)
		kubeconfig = append(kubeconfig, strings.Repeat("#", 1<<20-len(kubeconfig))...)
		if err := env.Join(t.Context(), worker.Name, append(kubeconfig, '#')); err == nil || !strings.Contains(err.Error(), "1048576") {
			t.Errorf("with a byte more: got %v", err)
		}
		must(t, env.Join(t.Context(), worker.Name, kubeconfig))
		awaitCondition(t, env, worker.Name, v1alpha1.RemoteClusterActive, v1alpha1.ReasonConnected, "")
	})
	t.Run("objects", func(t *testing.T) { testObjects(t, env.Hub.Client) })
	t.Run("workers", func(t *testing.T) { testGreedyWorkers(t, env, replica) })
}

// A filler makes the part of a manifest that has a size of n.
type filler func(n int) string

func text(n int) string { return strings.Repeat("a", n) }

// items numbers a pattern wherever it has a #.
func items(pattern string) filler {
	return func(n int) string {
		all := make([]string, n)
		for i := range all {
			all[i] = strings.ReplaceAll(pattern, "#", fmt.Sprint(i))
		}
		return strings.Join(all, ", ")
	}
}

func testObjects(t *testing.T, hub client.Client) {
	own := func(kind, name, spec string) string {
		return "{apiVersion: shardfleet.dev/v1alpha1, kind: " + kind + ", metadata: {namespace: default, name: " + name + "}, spec: {" + spec + "}}"
	}
	quota := func(spec string) string { return own("ClusterQuota", "x", "selector: {annotations: {a: b}}, "+spec) }
	selector := func(spec string) string { return own("ClusterQuota", "x", "selector: {"+spec+"}") }
	flavor := func(spec string) string { return own("ClusterQueue", "x", "flavors: [{name: f, "+spec+"}]") }
	config := func(keys string) string {
		return own("CustomConfig", "x", "targetType: {group: example.com, version: v1, resource: logs}, allowedSelectorKeys: ["+keys+"]")
	}
	job := func(labels, annotations string) string {
		return "{apiVersion: batch/v1, kind: Job, metadata: {namespace: default, name: x, labels: {shardfleet.dev/queue: main, " + labels + "}, annotations: {" +
			annotations + "}}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}}"
	}
	digits := func(n int) string { return strings.Repeat("1", n) }
	labels, expressions := items("key-#: a"), items("{key: key-#, operator: Exists}")

	for name, c := range map[string]struct {
		manifest string
		fill     filler
		limit    int
		// says is in the refusal. It is the limit unless it is given.
		says string
	}{
		"a quota's name":          {own("ClusterQuota", "@", "selector: {annotations: {a: b}}"), text, 200, ""},
		"keys in hard":            {quota("hard: {@}"), items("example.com/key-#: 1"), 64, ""},
		"an amount":               {quota("hard: {cpu: '@'}"), digits, 40, ""},
		"an exponent":             {quota("hard: {cpu: '1e-@'}"), digits, 2, "two digits"},
		"rules":                   {quota("hard: {cpu: 1}, rules: [@]"), items("{name: rule-#, match: 'true', cost: {cpu: '1'}}"), 16, ""},
		"a rule's costs":          {quota("hard: {" + items("requests.example.com/key-#: 1")(17) + "}, rules: [{name: r, match: 'true', cost: {@}}]"), items("requests.example.com/key-#: '1'"), 16, ""},
		"an expression":           {quota("hard: {cpu: 1}, rules: [{name: r, match: '@', cost: {cpu: '1'}}]"), func(n int) string { return "true" + strings.Repeat(" ", n-4) }, 2048, ""},
		"a scope selector":        {quota("scopeSelector: {matchExpressions: [@]}"), items("{scopeName: PriorityClass, operator: NotIn, values: [c#]}"), 32, ""},
		"selected annotations":    {selector("annotations: {@}"), labels, 16, ""},
		"selected labels":         {selector("labels: {matchLabels: {@}}"), labels, 32, ""},
		"an expression's values":  {selector("labels: {matchExpressions: [{key: a, operator: In, values: [@]}]}"), items("value-#"), 1000, ""},
		"flavors":                 {own("ClusterQueue", "x", "flavors: [@]"), items("{name: flavor-#, quota: {cpu: 1}}"), 64, ""},
		"a namespace selector":    {own("ClusterQueue", "x", "flavors: [{name: f}], namespaceSelector: {matchExpressions: [@]}"), expressions, 32, ""},
		"a flavor's selector":     {flavor("clusterSelector: {matchExpressions: [@]}"), expressions, 32, ""},
		"a flavor's resources":    {flavor("quota: {@}"), items("example.com/key-#: 1"), 64, ""},
		"a flavor's amount":       {flavor("quota: {cpu: '1e@'}"), digits, 2, "two digits"},
		"a flavor's node labels":  {flavor("nodeLabels: {@}"), labels, 8, ""},
		"a flavor's tolerations":  {flavor("tolerations: [@]"), expressions, 8, ""},
		"a LocalQueue's name":     {own("LocalQueue", "@", "clusterQueue: q"), text, 63, ""},
		"a RemoteCluster's name":  {own("RemoteCluster", "@", ""), text, 63, ""},
		"a regular expression":    {own("RemoteCluster", "x", "virtualNode: {excludedLabelsRegexp: @}"), text, 1024, ""},
		"priorities of a type":    {config("@"), items("{priority: #, keys: [a]}"), 32, ""},
		"keys of a priority":      {config("{priority: 0, keys: [@]}"), items("key-#"), 32, ""},
		"workers in an override":  {own("ClusterTuning", "x", "config: {}, override: {duration: 1h, clusters: [@]}"), items("worker-#"), 256, ""},
		"a Job's labels":          {job("@", ""), func(n int) string { return labels(n - 1) }, 256, ""},
		"a Job's annotations":     {job("", "@"), labels, 256, ""},
		"a Job's worker selector": {job("", "shardfleet.dev/cluster-selector: '@'"), func(n int) string { return strings.Repeat(" ", n-1) + "a" }, 1024, ""},
	} {
		t.Run(name, func(t *testing.T) {
			try := func(ctx context.Context, n int) error {
				obj := &unstructured.Unstructured{}
				must(t, yaml.Unmarshal([]byte(strings.Replace(c.manifest, "@", c.fill(n), 1)), obj))
				return hub.Create(ctx, obj, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
			}
			if c.says == "" {
				c.says = fmt.Sprint(" ", c.limit)
			}
			// Policies and webhooks take a moment to come into force.
			fleettest.Eventually(t, "a refusal", func(ctx context.Context) error {
				if err := try(ctx, c.limit+1); err == nil || !strings.Contains(err.Error(), c.says) {
					return fmt.Errorf("past the limit, the hub answers: %.500s", fmt.Sprint(err))
				}
				return nil
			})
			must(t, try(t.Context(), c.limit))
		})
	}
}
