package workload

import (
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Name is that of a Job's Workload. It differs for each Job ever made, and is short enough for a label's value.
func Name(job v1alpha1.JobReference) string {
	return Suffixed(strings.ToLower(job.Kind)+"-"+job.Name, string(job.UID))
}

// Suffixed returns an object name of at most 63 characters that ends in a hash of identity.
func Suffixed(prefix, identity string) string {
	return fmt.Sprintf("%s-%010x", strings.TrimRight(prefix[:min(len(prefix), 52)], ".-"), xxhash.Sum64String(identity)>>24)
}
