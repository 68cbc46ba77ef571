package shard

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
	"github.com/shardfleet/shardfleet/lease"
)

func TestWriteTarget(t *testing.T) {
	for path, want := range map[string]struct {
		name   string
		exempt bool
	}{
		"/api/v1/namespaces/a/pods/p/status":                 {"a", false},
		"/api/v1/namespaces/a":                               {"a", false},
		"/k8s/clusters/c/apis/batch/v1/namespaces/a/jobs":    {"a", false},
		"/api/v1/nodes/n/status":                             {"n", false},
		"/api/v1/nodes":                                      {"", false},
		"/api/v1/namespaces/a/events":                        {"a", true},
		"/apis/events.k8s.io/v1/namespaces/a/events/e":       {"a", true},
		"/apis/example.com/v1/namespaces/a/events":           {"a", false},
		"/api/v1/namespaces/events/pods/events":              {"events", false},
		"/apis/authorization.k8s.io/v1/subjectaccessreviews": {"", true},
	} {
		if name, exempt := writeTarget(path); name != want.name || exempt != want.exempt {
			t.Errorf("%s: %q, exempt: %t", path, name, exempt)
		}
	}
}

func TestIdentityComesFromThePod(t *testing.T) {
	t.Setenv("POD_NAME", "pod")
	t.Setenv("POD_NAMESPACE", "system")
	t.Setenv("POD_UID", "uid")
	s, err := newManagerSettings(manager.Options{LeaderElectionID: "1a.example.com"}, nil)
	if want := (lease.Options{Fleet: "1a-example-com", Namespace: "system", Identity: "pod", PodUID: "uid"}); err != nil || s.lease != want {
		t.Errorf("got %+v, %v", s.lease, err)
	}
}

func TestOptionsThatCannotBeSharded(t *testing.T) {
	for want, options := range map[string]manager.Options{
		"LeaderElectionID": {},
		"NewCache":         {NewCache: cache.New},
		"ReadYourWrites":   {Client: client.Options{Cache: &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}}},
	} {
		if _, err := newManagerSettings(options, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, which does not name %s", err, want)
		}
	}
}

func TestCacheOptionsAreDefaultedAsAStockCacheDoes(t *testing.T) {
	from := func(level string) labels.Selector { return labels.SelectorFromSet(labels.Set{"from": level}) }
	opts := cache.Options{DefaultLabelSelector: from("default"), DefaultNamespaces: map[string]cache.Config{"a": {LabelSelector: from("a")}, "b": {}}}
	for _, tc := range []struct {
		kind            cache.ByObject
		namespaced      bool
		namespace, want string
	}{
		{cache.ByObject{}, true, "a", "from=a"},
		{cache.ByObject{}, true, "b", "from=default"},
		{cache.ByObject{}, true, "c", ""},
		{cache.ByObject{}, false, "", "from=default"},
		{cache.ByObject{Label: from("kind")}, true, "b", "from=kind"},
		{cache.ByObject{Namespaces: map[string]cache.Config{}}, true, "c", "from=default"},
	} {
		k := cachedKind{configs: configsByNamespace(opts, tc.kind, tc.namespaced)}
		if config, ok := k.configFor(tc.namespace); ok != (tc.want != "") || ok && config.LabelSelector.String() != tc.want {
			t.Errorf("%+v: got %v, %t", tc, config.LabelSelector, ok)
		}
	}
}

func TestOnlyADeathEndsAnOwner(t *testing.T) {
	owner, leaver := v1alpha1.Shard{Incarnation: "a", Owned: "1"}, v1alpha1.Shard{Incarnation: "b"}
	if both := []v1alpha1.Shard{owner, leaver}; ownerEnded(both, both[:1]) || !ownerEnded(both, both[1:]) {
		t.Error("a clean exit and a death are not told apart")
	}
}

func TestALastingRateOfChangeWeighsAndABurstDoesNot(t *testing.T) {
	var (
		counts changeCounts
		rates  changeRates
	)
	for i, period := range []struct{ changes, weight int32 }{{0, 0}, {0, 0}, {900, 0}, {0, 0}, {50, 0}, {50, 50}, {70, 50}, {0, 0}} {
		var weights handover.Weights
		counts[7].Add(period.changes)
		if rates.addWeights(&weights, &counts, 10*time.Second, partition.Of(7)); weights[7] != period.weight {
			t.Errorf("period %d weighs %d, want %d", i, weights[7], period.weight)
		}
	}
}

func TestManifestsRefuseANameThatIsNone(t *testing.T) {
	if _, err := Manifests("a", `b", kind: Group`); err == nil {
		t.Error("it was accepted")
	}
}
