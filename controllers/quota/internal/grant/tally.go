package grant

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/internal/share"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// These keep a ClusterQuota small, however many namespaces want a grant at once.
const (
	maxSetAside      = 64
	maxSetAsideBytes = 8 << 10
)

// tally is a quota's shares during one step.
type tally struct {
	quota   *quotaspec.Quota
	holders []*holder // sorted by namespace
	// unreported is the selected namespaces whose usage under this generation is unknown, sorted.
	unreported []string
	scarce     []corev1.ResourceName
}

// holder is one share.
type holder struct {
	*v1alpha1.QuotaShare
	// current is true if it has reported under this generation and is not being deleted.
	current bool
	// committed is what it uses and has reserved.
	committed resources.List
	// setAside is a raise that may yet be written to it, or nil.
	setAside *v1alpha1.SetAside
	// target is the grant that it should have, and rank orders those that need more, from 1.
	target resources.List
	rank   int
}

func newTally(v View, setAside []v1alpha1.SetAside) *tally {
	t := &tally{quota: v.Quota}
	byNamespace := make(map[string]*holder, len(v.Shares))
	for _, s := range v.Shares {
		if s.Spec.QuotaUID != v.Quota.UID {
			continue
		}
		h := &holder{QuotaShare: s, committed: share.Committed(s)}
		h.current = s.Status.QuotaGeneration == v.Quota.Generation && s.Status.State != "" && s.DeletionTimestamp == nil
		t.holders, byNamespace[s.Namespace] = append(t.holders, h), h
	}
	slices.SortFunc(t.holders, func(x, y *holder) int { return strings.Compare(x.Namespace, y.Namespace) })

	// Once a share is past an entry's version, the raise has either landed or never will.
	for i, entry := range setAside {
		if h := byNamespace[entry.Namespace]; h != nil && !listwatch.Older(entry.ResourceVersion, h.ResourceVersion) {
			h.setAside = &setAside[i]
		}
	}
	for name, terminating := range v.Namespaces {
		h := byNamespace[name]
		if h != nil && (h.current || terminating && h.Status.QuotaGeneration == v.Quota.Generation) {
			continue
		}
		t.unreported = append(t.unreported, name)
	}
	slices.Sort(t.unreported)
	return t
}

// claim returns the most that the share may come to use without another raise.
func (h *holder) claim() resources.List {
	claim := maps.Clone(h.committed)
	resources.Raise(claim, h.Spec.Granted)
	resources.Raise(claim, h.Status.NativeHard)
	if h.setAside != nil {
		resources.Raise(claim, h.setAside.Granted)
	}
	return claim
}

func (t *tally) sum(part func(*holder) resources.List) resources.List {
	sum := resources.List{}
	for _, h := range t.holders {
		resources.Add(sum, part(h))
	}
	return sum
}

// plan returns the shares whose grants come down, and sets aside the raises for which there is
// room now. The room that lowering frees is handed out in a later step, once it is seen to be free.
func (t *tally) plan(demands []notices.Demand) (lower []*v1alpha1.QuotaShare, raised bool) {
	if !t.quota.Enforces() || t.quota.Err != nil {
		return nil, false
	}
	for _, h := range t.holders {
		h.target = resources.List{}
	}
	free := resources.Left(t.quota.Spec.Hard, t.sum(func(h *holder) resources.List { return h.committed }))
	t.scarce = targetPods(t.quota.PodHard, free, t.holders)
	targetNative(t.quota.NativeHard, free, t.holders, demands)

	var asking []*holder
	for _, h := range t.holders {
		switch {
		case h.setAside != nil:
		case !resources.Fits(h.Spec.Granted, h.target):
			lower = append(lower, t.withGrant(h, resources.Left(h.Spec.Granted, resources.Left(h.Spec.Granted, h.target))))
		case h.current && !resources.Fits(h.target, h.Spec.Granted):
			asking = append(asking, h)
		}
	}
	if len(t.unreported) > 0 {
		return lower, false
	}
	slices.SortStableFunc(asking, func(x, y *holder) int { return compareRanks(x.rank, y.rank) })
	return lower, t.setAside(asking)
}

// compareRanks puts zero, which is no rank, last.
func compareRanks(a, b int) int {
	if a == 0 || b == 0 {
		return b - a
	}
	return a - b
}

// setAside is the one place where room is given out, so it alone must be right for a quota to hold.
func (t *tally) setAside(asking []*holder) (raised bool) {
	unclaimed := resources.Left(t.quota.Spec.Hard, t.sum((*holder).claim))
	entries, size := 0, 0
	for _, h := range t.holders {
		if h.setAside != nil {
			entries, size = entries+1, size+entrySize(h.setAside)
		}
	}

	for _, h := range asking {
		claim, granted := h.claim(), resources.List{}
		maps.Copy(granted, h.Spec.Granted)
		for name, amount := range h.target {
			// A grant no higher than what is already in use would allow nothing.
			if resources.Less(h.committed[name], amount) && !resources.Less(unclaimed[name], resources.Minus(amount, claim[name])) {
				granted[name] = amount
			}
		}
		if resources.Equal(granted, h.Spec.Granted) {
			continue
		}
		entry := &v1alpha1.SetAside{Namespace: h.Namespace, ResourceVersion: h.ResourceVersion, Granted: granted}
		if entries, size = entries+1, size+entrySize(entry); entries > maxSetAside || entries > 1 && size > maxSetAsideBytes {
			break
		}
		resources.Take(unclaimed, resources.Left(granted, claim))
		h.setAside, raised = entry, true
	}
	return raised
}

// entrySize is a little over an entry's size in JSON.
func entrySize(entry *v1alpha1.SetAside) int {
	size := 56 + len(entry.Namespace) + len(entry.ResourceVersion)
	for name := range entry.Granted {
		size += len(name) + 24
	}
	return size
}

// raises returns the shares to write for what is set aside.
func (t *tally) raises() []*v1alpha1.QuotaShare {
	var shares []*v1alpha1.QuotaShare
	for _, h := range t.holders {
		if h.setAside != nil && h.setAside.ResourceVersion == h.ResourceVersion {
			shares = append(shares, t.withGrant(h, h.setAside.Granted))
		}
	}
	return shares
}

func (t *tally) withGrant(h *holder, granted resources.List) *v1alpha1.QuotaShare {
	s := h.DeepCopy()
	s.Spec.Granted = granted.DeepCopy()
	if native := t.quota.NativeHard; !resources.Equal(resources.Only(granted, native), resources.Only(h.Spec.Granted, native)) {
		s.Spec.NativeRevision++
	}
	return s
}
