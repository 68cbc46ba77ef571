package upgrade

import (
	"net/http"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/history"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

func put(cluster string, uid types.UID, obj client.Object) history.Change {
	obj.SetUID(uid)
	return history.Change{Cluster: cluster, Object: obj}
}

func gone(c history.Change) history.Change {
	c.Gone = true
	return c
}

// TestEachJudgeCanFail gives each a story that passes, and the stories that it is there to catch.
func TestEachJudgeCanFail(t *testing.T) {
	const namespace = "team-0"
	pod := func(uid types.UID, job string) history.Change {
		pod := newPod(namespace, string(uid))
		pod.Labels = map[string]string{batchv1.JobNameLabel: job}
		return put("worker-1", uid, pod)
	}
	configMap := func(uid types.UID) history.Change {
		return put(hub, uid, &corev1.ConfigMap{ObjectMeta: named(namespace, string(uid))})
	}
	limits := func(t tenant, changes ...history.Change) error {
		t.name = "team"
		return judgeLimits([]tenant{t}, changes)
	}
	starts := func(changes ...history.Change) error { return judgeStarts(changes) }
	copyOn := func(worker string) history.Change {
		return put(worker, types.UID(worker), newJob(namespace, "job", nil))
	}
	config := func(text string) history.Change {
		return put("worker-1", "config", &corev1.ConfigMap{ObjectMeta: named("", delivered), Data: map[string]string{configKey: text}})
	}
	rollout := func(changes ...history.Change) error { return judgeRollout(changes) }
	schema := func(now string) error {
		const was = `{properties: {list: {items: {properties: {mode: {type: string, enum: [a, b]}}}}}}`
		now = `{properties: {list: {items: ` + now + `}}}`
		return judgeSchema("Kind", parse[apiextensionsv1.JSONSchemaProps](t, was), parse[apiextensionsv1.JSONSchemaProps](t, now))
	}
	queue := func(spec string) *unstructured.Unstructured {
		return parse[*unstructured.Unstructured](t, `{apiVersion: shardfleet.dev/v1alpha1, kind: ClusterQueue, spec: `+spec+`}`)
	}
	stored := func(now string) error {
		return judgeStored(contents{"q": *queue(`{start: {timeout: 1h}, flavors: [{name: a}]}`)}, contents{"q": *queue(now)})
	}
	scheme := runtime.NewScheme()
	must(t, v1alpha1.AddToScheme(scheme))
	typed := func(spec string) error { return judgeTypes(scheme, []history.Change{{Object: queue(spec)}}) }

	for name, tc := range map[string]struct {
		got  error
		want string
	}{
		"pods take turns":        {limits(tenant{quota: 1, queue: 1}, pod("a", "a"), gone(pod("a", "a")), pod("b", "b")), ""},
		"a quota is passed":      {limits(tenant{quota: 1}, pod("a", ""), pod("b", "")), "2 pods in its quota"},
		"a queue is passed":      {limits(tenant{queue: 1}, pod("a", "a"), pod("b", "b")), "2 pods in its queue"},
		"a count is passed":      {limits(tenant{configMaps: 1}, configMap("a"), configMap("b")), "2 ConfigMaps"},
		"a quota never fills":    {limits(tenant{quota: 2}, pod("a", "")), "never had more than 1"},
		"a Job runs once":        {starts(copyOn("worker-1"), pod("a", "job"), gone(pod("a", "job"))), ""},
		"a Job gets another pod": {starts(pod("a", "job"), gone(pod("a", "job")), pod("b", "job")), "further pod"},
		"a Job moves":            {starts(copyOn("worker-1"), copyOn("worker-2")), "further started copy"},
		"a rollout goes on":      {rollout(config(stableConfig), config(canaryConfig)), ""},
		"a rollout goes back":    {rollout(config(stableConfig), config(canaryConfig), config(stableConfig), config(canaryConfig)), "has had"},
		"a config goes":          {rollout(config(stableConfig), gone(config(stableConfig)), config(canaryConfig)), "nothing"},
		"a worker refuses":       {judgeAccounts([]audit.Request{{Worker: "worker-1", Resource: "jobs", Code: http.StatusForbidden}}), "jobs"},
		"a schema grows":         {schema(`{properties: {mode: {type: string, enum: [a, b, c]}, more: {}}}`), ""},
		"a kind goes":            {judgeCRDs(schemas{queue(`{}`).GroupVersionKind(): {}}, nil), "no longer served"},
		"a field goes":           {schema(`{}`), "Kind.list[] has lost .mode"},
		"a value goes":           {schema(`{properties: {mode: {type: string, enum: [a]}}}`), `no longer allows "b"`},
		"a type changes":         {schema(`{properties: {mode: {type: integer}}}`), "changed its type"},
		"a field is required":    {schema(`{required: [mode], properties: {mode: {type: string}}}`), "now requires mode"},
		"an object grows":        {stored(`{start: {timeout: 1h0m0s, maxAttempts: 5}, flavors: [{name: b}, {name: a}]}`), ""},
		"a value changes":        {stored(`{start: {timeout: 2h}, flavors: [{name: a}]}`), "spec.start.timeout was 1h"},
		"an item goes":           {stored(`{start: {timeout: 1h}, flavors: [{name: b}]}`), "spec.flavors had"},
		"an object goes":         {judgeStored(contents{"q": *queue(`{}`)}, nil), "has gone"},
		"the types hold a field": {typed(`{runOn: Hub}`), ""},
		"the types lack a field": {typed(`{runsOn: Hub}`), "spec.runsOn was Hub"},
	} {
		if (tc.got == nil) != (tc.want == "") || tc.got != nil && !strings.Contains(tc.got.Error(), tc.want) {
			t.Errorf("%s: got the error %v, want %q", name, tc.got, tc.want)
		}
	}
}
