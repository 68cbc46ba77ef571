package dispatch

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/jobkind/declared"
)

func (r *round) jobKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(r.workload.Spec.Job.APIVersion, r.workload.Spec.Job.Kind).GroupKind()
}

// readDisabled reads the copy of a kind that is not enabled, if the time has come to delete it.
func (r *round) readDisabled(ctx context.Context) error {
	r.disabled = true
	if w := r.workload; r.session == nil || w.Status.Assignment.CopyUID == "" || w.DeletionTimestamp == nil && w.Status.Outcome == nil {
		return nil
	}
	resource, err := r.session.Discover(ctx, r.jobKind())
	if err != nil {
		return worker.Explain("discover the kind "+r.jobKind().Kind, err)
	} else if resource.Empty() {
		return nil
	}
	r.kind = declared.Opaque(resource.GroupVersion().WithKind(r.jobKind().Kind), resource.Resource)
	session, connection := *r.session, *r.session.Connection
	if connection.Client, err = connection.ClientFor(r.kind); err != nil {
		return err
	}
	session.Connection, r.session = &connection, &session
	return r.readCopy(ctx)
}
