package cluster

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// awaitHubID reports false if ctx ends first. Without the ID, a worker cannot be told from the hub.
func (c *controller) awaitHubID(ctx context.Context) (types.UID, bool) {
	known := control.Retry(ctx, hubRetry, "Cannot read the hub's kube-system namespace", func() error {
		if c.hubID.Load() != nil {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, c.opts.ProbeTimeout)
		defer cancel()
		id, err := worker.ClusterID(ctx, c.replica.Client())
		if err == nil {
			c.hubID.Store(&id)
		}
		return err
	})
	return ptr.Deref(c.hubID.Load(), ""), known
}

// checkDuplicate fails if another RemoteCluster takes precedence for the cluster with this ID.
func (c *connector) checkDuplicate(ctx context.Context, id types.UID) *worker.Error {
	var all v1alpha1.RemoteClusterList
	if err := c.shared.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return &worker.Error{Reason: v1alpha1.ReasonUnreachable, Message: "cannot list RemoteClusters: " + err.Error()}
	}
	if first := holder(c.cluster, id, all.Items); first != c.cluster.Name {
		return &worker.Error{
			Reason:  v1alpha1.ReasonDuplicateCluster,
			Message: fmt.Sprintf("RemoteCluster %q reached the same cluster and takes precedence; delete one of the two", first),
		}
	}
	return nil
}

// holder names the RemoteCluster that serves the cluster that self has reached: the oldest to have
// that ID, then the first by name. Every replica comes to the same answer, and an outage does not
// change it, since status keeps the last ID.
func holder(self *v1alpha1.RemoteCluster, id types.UID, all []v1alpha1.RemoteCluster) string {
	first := self
	for i := range all {
		other := &all[i]
		if other.Status.ClusterID == id && cmp.Or(other.CreationTimestamp.Compare(first.CreationTimestamp.Time), cmp.Compare(other.Name, first.Name)) < 0 {
			first = other
		}
	}
	return first.Name
}

// mayActivate keeps two RemoteClusters from being Active for one worker. Each first claims it, with the
// cluster ID and an Active of Unknown, and goes on once no other has a claim. The newer gives its own
// up, as a duplicate, when it sees the older's.
func mayActivate(self *v1alpha1.RemoteCluster, id types.UID, all []v1alpha1.RemoteCluster) bool {
	claims := func(cluster *v1alpha1.RemoteCluster) bool {
		return cluster.Status.ClusterID == id && !meta.IsStatusConditionFalse(cluster.Status.Conditions, v1alpha1.RemoteClusterActive)
	}
	if !claims(self) || meta.IsStatusConditionTrue(self.Status.Conditions, v1alpha1.RemoteClusterActive) {
		return claims(self)
	}
	for i := range all {
		if all[i].Name != self.Name && claims(&all[i]) {
			return false
		}
	}
	return true
}
