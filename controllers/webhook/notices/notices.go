// Package notices carries what the webhooks learn to the quota controller, which is usually in
// another process. The notices are two small ConfigMaps in the fleet's namespace that every replica watches.
package notices

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// label is on both ConfigMaps.
	label = "shardfleet.dev/notice"
	// DataKey holds a ConfigMap's notice, as JSON.
	DataKey = "notice.json"
	// CoverageName holds a [Coverage]. Only the owner of the webhook configurations writes it.
	CoverageName = "shardfleet-coverage"
	// DemandsName holds a list of [Demand], oldest first. It belongs to no key: whichever replica serves the
	// webhook adds to it, by compare-and-swap.
	DemandsName = "shardfleet-demands"

	// DemandLifetime is how long a demand stands after its request last renewed it.
	DemandLifetime = 5 * time.Second
)

// Coverage says for which quotas the API server is known to call the webhooks.
type Coverage struct {
	// Quotas holds the [Fingerprint] of each.
	Quotas []string `json:"quotas,omitempty"`
	// Problem says why others are not covered, if that is more than a moment's delay.
	Problem string `json:"problem,omitempty"`
}

// ParseCoverage treats a damaged notice as empty.
func ParseCoverage(text string) Coverage {
	var coverage Coverage
	if json.Unmarshal([]byte(text), &coverage) != nil {
		return Coverage{}
	}
	return coverage
}

// Fingerprint is a short name for one generation of a quota.
func Fingerprint(uid types.UID, generation int64) string {
	return strconv.FormatUint(xxhash.Sum64String(fmt.Sprintf("%s/%d", uid, generation)), 36)
}

// Demand records that a request is about to take room from a managed ResourceQuota, or waits for some.
type Demand struct {
	Quota     string              `json:"quota"`
	Namespace string              `json:"namespace"`
	Resource  corev1.ResourceName `json:"resource"`
	Request   string              `json:"request,omitempty"`
	// Cost is what the request will take. It is zero for a dry run, and while the whole quota looks full.
	Cost resource.Quantity `json:"cost,omitzero"`
	// Need is the limit under which the request passes: what is used, plus its cost and those ahead of it.
	Need resource.Quantity `json:"need"`
	// Since is when it was posted or last renewed, by the hub's clock.
	Since time.Time `json:"since"`
}
