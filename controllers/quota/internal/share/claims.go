package share

import (
	"cmp"
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
)

// withClaims adds a namespace's ResourceClaims to its other consumers, and tells each waiting pod which
// claims must be charged along with it. Unless gate is set, nothing keeps a claim from being allocated.
//
// A claim that is for waiting pods alone is charged with the first of them. If it took room earlier,
// pods that each need two things could hold one each for ever.
func withClaims(consumers []consumer, claims []*resourcev1.ResourceClaim, gate bool) []consumer {
	pods, named, first := map[types.UID]phase{}, sets.New[string](), len(consumers)
	for _, who := range consumers {
		if who.pod != nil {
			names, _ := quotaspec.ClaimNames(who.pod)
			pods[who.GetUID()] = who.phase
			named.Insert(names...)
		}
	}
	for _, claim := range claims {
		who, owner := consumer{Object: claim, claim: claim, created: claim.CreationTimestamp}, quotaspec.MadeFor(claim)
		switch {
		case quotaspec.ServesRequests(claim) && pods[owner] != idle && !named.Has(claim.Name): // Its pod's requests pay.
		case quotaspec.Charged(claim) || quotaspec.ServesRequests(claim) || !gate: // Nothing keeps it from its devices.
			who.phase = running
		case claim.DeletionTimestamp == nil:
			who.phase, who.follows = gated, owner != ""
		}
		consumers = append(consumers, who)
	}
	if !gate {
		return consumers
	}

	byName := make(map[string]*consumer, len(claims))
	for i := first; i < len(consumers); i++ {
		byName[consumers[i].GetName()] = &consumers[i]
	}
	// Running pods come last: a claim that was replaced behind one has no gate to wait for.
	for _, stage := range []phase{gated, running} {
		for i := range first {
			if who := &consumers[i]; who.pod != nil && who.phase == stage {
				who.link(byName)
			}
		}
	}
	return consumers
}

func (c *consumer) link(claims map[string]*consumer) {
	names, err := quotaspec.ClaimNames(c.pod)
	for _, name := range names {
		switch claim := claims[name]; {
		case claim == nil || claim.GetDeletionTimestamp() != nil:
			err = cmp.Or(err, fmt.Errorf("ResourceClaim %q does not exist", name))
		case quotaspec.ServesRequests(claim.claim): // It may have been free until now, and has no gate to wait at.
			err = cmp.Or(err, fmt.Errorf("ResourceClaim %q was made by the scheduler for another pod", name))
		case claim.phase != gated:
		case c.phase == gated:
			claim.follows, c.claims = true, append(c.claims, *claim)
		default:
			claim.follows, claim.priority, claim.created = false, c.priority, c.created
		}
	}
	if c.phase == gated {
		c.missingClaim = err
	}
}

// members returns the consumer, and the claims that must be charged with it.
func (c consumer) members() []consumer { return slices.Concat([]consumer{c}, c.claims) }
