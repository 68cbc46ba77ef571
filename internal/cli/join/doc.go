// Package join adds a worker to a fleet and takes it out again, with the user's own credentials for
// both clusters.
//
// What it makes carries a label, and it changes or deletes nothing that lacks one. Each step can be
// repeated, so a run that was cut short is finished by another.
package join

const (
	// hubLabel holds the hub's cluster ID, on the objects of its account on a worker.
	hubLabel = "shardfleet.dev/hub-id"
	// rightsAnnotation records, on the account's ClusterRole, the Rights that it was given.
	rightsAnnotation = "shardfleet.dev/rights"
	// createdLabel marks a namespace that join created on a worker, for whichever hub.
	createdLabel = "shardfleet.dev/created-by-join"

	// secretLabel holds the RemoteCluster's name, on a Secret that join made.
	secretLabel = "shardfleet.dev/remotecluster"
	// clusterIDAnnotation holds the ID of the cluster that the Secret reaches. Unlike the
	// RemoteCluster's status, it is there before any replica has connected.
	clusterIDAnnotation = "shardfleet.dev/cluster-id"
	// overridesAnnotation lists the fields of the Secret's kubeconfig that came from an Address.
	overridesAnnotation = "shardfleet.dev/overrides"
)
