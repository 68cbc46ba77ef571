package dashboard

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/shard"
)

const maxHits = 20

// hit is one result of a search.
type hit struct {
	// View and then Path make its URL.
	View string   `json:"view"`
	Path []string `json:"path"`
	// Unseen is set for a namespace that has no quota, LocalQueue or Job, and so may not exist.
	Unseen  bool   `json:"unseen,omitempty"`
	Replica string `json:"replica"`

	key shard.Key
}

// search puts whole names first, then those that begin with the text, and then those that contain it.
// NAMESPACE/NAME looks in one namespace.
func (s *snapshot) search(text string) listPage[hit] {
	text = strings.ToLower(strings.TrimSpace(text))
	within, name, scoped := strings.Cut(text, "/")
	if !scoped {
		within, name = "", text
	}
	var ranks [3][]hit
	total := 0
	consider := func(view string, key shard.Key, path ...string) {
		own := path[len(path)-1]
		if !strings.Contains(own, name) || scoped && (len(path) == 1 || path[0] != within) {
			return
		}
		total++
		if rank := slices.Index([]bool{own == name, strings.HasPrefix(own, name), true}, true); len(ranks[rank]) < maxHits {
			ranks[rank] = append(ranks[rank], hit{View: view, Path: slices.Clone(path), key: key})
		}
	}
	s.eachNamed(consider)

	hits := append([]hit{}, slices.Concat(ranks[:]...)...)
	if hits = hits[:min(len(hits), maxHits)]; total == 0 && len(validation.IsDNS1123Label(text)) == 0 {
		hits = append(hits, hit{View: "namespace", Path: []string{text}, Unseen: true, key: shard.NamespaceKey(text)})
	}
	for i := range hits {
		hits[i].Replica = s.owner(hits[i].key)
	}
	return listPage[hit]{Total: total, Items: hits}
}

// eachNamed visits all that has a view of its own, with the key whose owner serves it.
func (s *snapshot) eachNamed(visit func(view string, key shard.Key, path ...string)) {
	seen := map[shard.Key]bool{}
	once := func(view string, key shard.Key) {
		if key.Name != "" && !seen[key] {
			seen[key] = true
			visit(view, key, key.Name)
		}
	}
	for _, w := range s.facts.Workers {
		visit("worker", keyof.Cluster(w.Name), w.Name)
	}
	for _, q := range s.facts.Queues {
		visit("queue", inspect.PoolKey(q), q.Name)
		once("cohort", keyof.Cohort(q.Status.Cohort))
	}
	for _, q := range s.LocalQueues {
		visit("localqueue", shard.NamespaceKey(q.Namespace), q.Namespace, q.Name)
	}
	for _, q := range s.Report.Quotas {
		visit("quota", keyof.Quota(q.Name), q.Name)
	}
	for _, q := range s.facts.Shares {
		once("namespace", shard.NamespaceKey(q.Namespace))
	}
	for _, q := range s.facts.LocalQueues {
		once("namespace", shard.NamespaceKey(q.Namespace))
	}
	for i := range s.jobs {
		j := &s.jobs[i]
		once("namespace", shard.NamespaceKey(j.Namespace))
		visit("job", shard.NamespaceKey(j.Namespace), j.Namespace, j.Kind, j.Name)
	}
}
