// Package remotecluster is what the controllers that each own a part of a RemoteCluster's status share.
package remotecluster

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// PatchStatus writes the difference between two statuses, if there is one, and updates after from the
// answer. It fails with a conflict unless the RemoteCluster is still at before's version, since a
// merge patch replaces the whole list of conditions.
func PatchStatus(ctx context.Context, hub client.Client, before, after *v1alpha1.RemoteCluster) error {
	if equality.Semantic.DeepEqual(before.Status, after.Status) {
		return nil
	}
	return hub.Status().Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// IgnoreStale returns nil if a write failed because the RemoteCluster had changed or gone. It is for
// callers that run again on the newer version.
func IgnoreStale(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
