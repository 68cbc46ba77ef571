package place

import (
	"math"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
)

// Room returns what the offer shows. Its nodes must not be changed.
func (o *Offer) Room() fit.Room { return o.room }

// Suppose returns the offer as it would be with other room on the same nodes, which counts every accepted Job.
func (o *Offer) Suppose(room fit.Room, unfit []v1alpha1.UnfitShape) *Offer {
	supposed, shown := *o, *o.Offer
	shown.Accepted, shown.Unfit = math.MaxInt64, unfit
	supposed.Offer, supposed.room = &shown, room
	return &supposed
}
