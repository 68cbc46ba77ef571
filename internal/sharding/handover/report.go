// Package handover holds what the coordinator and the replicas say to each other: the assignment
// in the ShardMap, and the report in each replica's Lease.
package handover

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// Protocol rises when replicas learn something that cannot be used until all of them know it. With 1,
// they serve the webhooks at paths that end in a token.
const Protocol = 1

// Report is a replica's answer to the ShardMap. Its JSON form is stored in Leases, and replicas of
// different releases read it, so fields are only ever added.
type Report struct {
	// Protocol is the replica's [Protocol].
	Protocol int `json:"protocol,omitempty"`
	// Map and Epoch name the version of the ShardMap that the replica answers.
	Map   types.UID `json:"map,omitempty"`
	Epoch int64     `json:"epoch,omitempty"`
	// Warm is the warming partitions that the replica is ready to own.
	Warm partition.Set `json:"warm,omitzero"`
	// Released is the releasing partitions for which it has no watch and no call in flight.
	Released partition.Set `json:"released,omitzero"`
	// Leaving asks for all its partitions to be moved.
	Leaving bool `json:"leaving,omitempty"`
	// Weights holds for the owned partitions in Weighed, and says nothing of the others.
	Weighed partition.Set `json:"weighed,omitzero"`
	Weights Weights       `json:"weights,omitzero"`
}

// String returns the stored form.
func (r Report) String() string {
	text, _ := json.Marshal(r) // No field can fail to marshal.
	return string(text)
}

// ParseReport reads the stored form. What cannot be read acknowledges nothing, which is safe.
func ParseReport(text string) Report {
	var r Report
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		return Report{}
	}
	return r
}
