package quotaspec

import (
	"cmp"
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Catalog reads ClusterQuotas, and compiles each generation once.
type Catalog struct {
	reader         client.Reader
	fleetNamespace string

	mu       sync.Mutex // guards compiled
	compiled map[types.UID]*Quota
}

// Entry is a quota and its latest status, neither of which may be changed.
type Entry struct {
	*Quota
	Status *v1alpha1.ClusterQuotaStatus
}

// NewCatalog reads through reader, which is usually the manager's cache.
func NewCatalog(reader client.Reader, fleetNamespace string) *Catalog {
	return &Catalog{reader: reader, fleetNamespace: fleetNamespace, compiled: map[types.UID]*Quota{}}
}

// Compile is [Compile], remembered.
func (c *Catalog) Compile(cq *v1alpha1.ClusterQuota) *Quota {
	c.mu.Lock()
	defer c.mu.Unlock()
	q := c.compiled[cq.UID]
	if q == nil || q.Generation != cq.Generation {
		q = Compile(cq, c.fleetNamespace)
		c.compiled[cq.UID] = q
	}
	return q
}

// All returns every quota, sorted by name.
func (c *Catalog) All(ctx context.Context) ([]Entry, error) {
	return c.matching(ctx, func(*Quota) bool { return true })
}

// Selecting returns the quotas that select namespace, sorted by name.
func (c *Catalog) Selecting(ctx context.Context, namespace metav1.Object) ([]Entry, error) {
	return c.matching(ctx, func(q *Quota) bool { return q.Selects(namespace) })
}

func (c *Catalog) matching(ctx context.Context, match func(*Quota) bool) ([]Entry, error) {
	var list v1alpha1.ClusterQuotaList
	if err := c.reader.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	entries := c.entriesOf(list.Items, match)
	c.forgetDeleted(list.Items)
	return sortedByName(entries), nil
}

func (c *Catalog) entriesOf(quotas []v1alpha1.ClusterQuota, match func(*Quota) bool) (entries []Entry) {
	for i := range quotas {
		if q := c.Compile(&quotas[i]); match(q) {
			entries = append(entries, Entry{q, &quotas[i].Status})
		}
	}
	return entries
}

// sortedByName puts the newer of two generations first.
func sortedByName(entries []Entry) []Entry {
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(b.Generation, a.Generation))
	})
	return entries
}

func (c *Catalog) forgetDeleted(existing []v1alpha1.ClusterQuota) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.compiled) <= len(existing) {
		return
	}
	kept := make(map[types.UID]*Quota, len(existing))
	for i := range existing {
		if q := c.compiled[existing[i].UID]; q != nil {
			kept[q.UID] = q
		}
	}
	c.compiled = kept
}
