// Package charts gives the replicas the manifests that they check the hub against.
package charts

import "embed"

// Policies holds the hub's admission policies and their bindings.
//
//go:embed shardfleet/manifests/hub/policy-*.yaml
var Policies embed.FS
