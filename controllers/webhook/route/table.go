package route

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// MaxEntries bounds a Table. The API server tries each entry on each request, and a configuration
// must fit in one value of etcd.
const MaxEntries = 256

// Table is hooks, each with the namespaces that it applies to. The zero value is empty.
type Table struct {
	routes  map[string]route // by the whole of the hook, as text
	entries int
}

type route struct {
	hook      Hook
	selectors []Selector
}

// Add applies hooks to the selected namespaces. If that would pass [MaxEntries], it adds none of
// them and reports false.
func (t *Table) Add(namespaces Selector, hooks ...Hook) bool {
	return t.add(MaxEntries, namespaces, hooks)
}

// Require is [Table.Add] for the few hooks that no number of quotas may crowd out.
func (t *Table) Require(namespaces Selector, hooks ...Hook) { t.add(math.MaxInt, namespaces, hooks) }

func (t *Table) add(limit int, namespaces Selector, hooks []Hook) bool {
	changed, entries := map[string]route{}, t.entries
	for _, hook := range hooks {
		id := fmt.Sprintf("%#v", hook)
		if _, repeated := changed[id]; repeated {
			continue
		}
		before := t.routes[id].selectors
		changed[id] = route{hook, including(before, namespaces)}
		entries += len(changed[id].selectors) - len(before)
	}
	if entries > limit {
		return false
	}
	if t.routes == nil {
		t.routes = map[string]route{}
	}
	maps.Copy(t.routes, changed)
	t.entries = entries
	return true
}

func including(selectors []Selector, added Selector) []Selector {
	selectors = slices.Clone(selectors)
	for i, s := range selectors {
		if union, ok := s.union(added); ok {
			selectors[i] = union
			return selectors
		}
	}
	return append(selectors, added)
}

// Entries are the contents of the two webhook configurations.
type Entries struct {
	Mutating   []registrationv1.MutatingWebhook
	Validating []registrationv1.ValidatingWebhook

	endpoint Endpoint
	bundle   []byte
}

// Entries converts the table. No entry matches kube-system, the fleet's namespace or a bypassed one.
func (t *Table) Entries(endpoint Endpoint, bundle []byte) *Entries {
	exempt := Selector{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: sortedSet([]string{metav1.NamespaceSystem, endpoint.Namespace})},
		{Key: v1alpha1.BypassLabel, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"true"}},
	}
	entries, named := &Entries{endpoint: endpoint, bundle: bundle}, map[string]int{}
	for _, id := range slices.Sorted(maps.Keys(t.routes)) {
		r := t.routes[id]
		if r.hook.AfterUpgrade && endpoint.Token == "" {
			continue
		}
		for _, selector := range r.selectors {
			named[r.hook.Name]++
			entries.Append(fmt.Sprintf("%s-%d", r.hook.Name, named[r.hook.Name]), r.hook, slices.Concat(selector, exempt))
		}
	}
	return entries
}

// NamesEntry reports whether [Table.Entries] gives such a name to the hook's entries.
func (h Hook) NamesEntry(name string) bool {
	i := strings.LastIndex(name, "-")
	return i >= 0 && name[:i] == h.Name
}

// Append adds one entry for exactly the selected namespaces, exempt or not.
func (e *Entries) Append(name string, hook Hook, namespaces Selector) {
	entry := hook.entry(name+".shardfleet.dev", namespaces, e.endpoint, e.bundle)
	if hook.Mutating {
		e.Mutating = append(e.Mutating, mutating(entry))
	} else {
		e.Validating = append(e.Validating, entry)
	}
}
