// Package leasemeta says how a replica's Lease is marked, for package lease and for the commands that
// read Leases without being members.
package leasemeta

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
)

const (
	// FleetLabel holds the fleet's name.
	FleetLabel = "shardfleet.dev/fleet"
	// PodUIDAnnotation lets a restarted container know its predecessor's Lease.
	PodUIDAnnotation = "shardfleet.dev/pod-uid"
	// ReportAnnotation holds what the holder last published.
	ReportAnnotation = "shardfleet.dev/report"
)

// Holder returns the incarnation that holds a Lease. It is empty if the Lease is vacant.
func Holder(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }
