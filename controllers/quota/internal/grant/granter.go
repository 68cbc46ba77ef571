// Package grant is the half of the quota protocol that a quota's owner runs. It totals the quota's
// shares, and divides what is free among them.
//
// A share's claim on the quota is the largest of its grant, what it uses and reserves, and what is
// set aside for it. No grant is raised unless the claims then still fit the limit. Every raise is
// first set aside on the quota's status, as package setaside describes.
package grant

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/setaside"
	"github.com/shardfleet/shardfleet/controllers/quota/internal/share"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// statusInterval spaces the status writes for which nobody is waiting. Every replica receives each.
const statusInterval = time.Second

// Hub is the API server. Its writes fail with a conflict unless the object is at the given
// resourceVersion, and store the result in their argument.
type Hub interface {
	// ListShares returns a consistent list of a quota's shares, and the list's resourceVersion.
	ListShares(ctx context.Context, quota string) ([]*metav1.PartialObjectMetadata, string, error)
	SaveStatus(ctx context.Context, quota *v1alpha1.ClusterQuota) error
	// SaveShares returns an error or nil for each share.
	SaveShares(ctx context.Context, shares []*v1alpha1.QuotaShare) []error
}

// View is what a replica's caches hold of one quota. A step changes none of it.
type View struct {
	Object *v1alpha1.ClusterQuota
	Quota  *quotaspec.Quota
	// Namespaces is those that the quota selects, each with whether it is terminating. It leaves out the drained.
	Namespaces    map[string]bool
	Shares        []*v1alpha1.QuotaShare
	SharesVersion string
	// Demands is in the order in which they were first posted.
	Demands []notices.Demand

	// Covered is true once the API server calls the webhooks for this generation. Until then,
	// CoverageProblem may say why not.
	Covered         bool
	CoverageProblem string
	// Spacing is the time between two status writes for which nobody is waiting.
	Spacing time.Duration
	// Now is by the hub's clock.
	Now time.Time
}

// Granter runs the protocol for one quota. It is not for concurrent use.
type Granter struct {
	ledger *setaside.Ledger[*v1alpha1.ClusterQuota, *v1alpha1.QuotaShare]
	shard  string
	// listed is the shares that existed at listedAt.
	listed   sets.Set[types.UID]
	listedAt string
}

// NewGranter returns a Granter that signs statuses with the name of its shard.
func NewGranter(hub Hub, shard string) *Granter {
	g := &Granter{shard: shard}
	newest := func(ctx context.Context, quota string) (newest string, err error) {
		shares, version, err := hub.ListShares(ctx, quota)
		if err != nil {
			return "", err
		}
		g.listed, g.listedAt = sets.New[types.UID](), version
		for _, s := range shares {
			if g.listed.Insert(s.UID); listwatch.Older(newest, s.ResourceVersion) {
				newest = s.ResourceVersion
			}
		}
		return newest, nil
	}
	g.ledger = &setaside.Ledger[*v1alpha1.ClusterQuota, *v1alpha1.QuotaShare]{
		Newest: newest, SaveStatus: hub.SaveStatus, SaveHolders: hub.SaveShares,
	}
	return g
}

// knownGone reports whether the last list shows that s has been deleted. A view that still has it may
// also lack its last raise, which the newest of the remaining shares does not reveal.
func (g *Granter) knownGone(s *v1alpha1.QuotaShare) bool {
	return !g.listed.Has(s.UID) && !listwatch.Older(g.listedAt, s.ResourceVersion)
}

// Step brings the quota's grants and status up to date with v. It returns how soon another step is
// due even if nothing changes, or zero, and fails with [share.ErrBehind] if v is too old to act on.
func (g *Granter) Step(ctx context.Context, v View) (recheck time.Duration, err error) {
	current, err := g.ledger.CatchUp(ctx, v.Object, v.SharesVersion)
	if err != nil {
		return 0, err
	}
	trusted := g.ledger.Pool()
	if !current || slices.ContainsFunc(v.Shares, g.knownGone) || trusted.Generation != v.Quota.Generation {
		return 0, share.ErrBehind
	}
	tally := newTally(v, trusted.Status.SetAside)
	lower, raise := tally.plan(v.Demands)

	next := trusted.DeepCopy()
	tally.report(&next.Status, v, g.shard)
	if !equality.Semantic.DeepEqual(next.Status, trusted.Status) {
		var spacing time.Duration
		if !raise && sameButForFigures(&next.Status, &trusted.Status) {
			if spacing = statusInterval; uncontended(&next.Status) && uncontended(&trusted.Status) && !tally.short(v.Demands) {
				spacing = max(spacing, v.Spacing)
			}
		}
		if recheck, err = g.ledger.Record(ctx, next, v.Now, spacing); err != nil {
			return 0, err
		}
	}
	_, err = g.ledger.Write(ctx, slices.Concat(lower, tally.raises()))
	return recheck, err
}

func uncontended(status *v1alpha1.ClusterQuotaStatus) bool {
	return status.WaitingPods == 0 && len(status.Scarce) == 0
}

// sameButForFigures reports whether two statuses differ in nothing but their figures.
func sameButForFigures(a, b *v1alpha1.ClusterQuotaStatus) bool {
	if a.Shard != b.Shard || len(a.Conditions) != len(b.Conditions) {
		return false
	}
	for i, c := range a.Conditions {
		if c.Reason != b.Conditions[i].Reason || c.ObservedGeneration != b.Conditions[i].ObservedGeneration {
			return false
		}
	}
	return true
}
