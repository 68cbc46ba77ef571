package worker

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Copy is all that a replica keeps of a worker's job that carries this hub's origin.
type Copy struct {
	UID             types.UID
	ResourceVersion string
	// JobUID is the hub Job that its label names, if any.
	JobUID types.UID
	Stamp  workload.Stamp
	// Via is the RemoteCluster that it was made through.
	Via types.UID
	// Started is false while it is as it was created, and so suspended.
	Started bool
	// Exempt jobs are being deleted already, or have an owner. The fleet makes none with an owner: such
	// a job inherited the label, and goes when its owner does.
	Exempt bool
}

// CopyOf reads a job's metadata.
func CopyOf(job *metav1.PartialObjectMetadata) Copy {
	return Copy{
		UID:             job.UID,
		ResourceVersion: job.ResourceVersion,
		JobUID:          types.UID(job.Labels[v1alpha1.JobUIDLabel]),
		Stamp:           workload.StampOf(job),
		Via:             types.UID(job.Labels[v1alpha1.RemoteClusterUIDLabel]),
		Started:         job.Generation > 1,
		Exempt:          job.DeletionTimestamp != nil || len(job.OwnerReferences) > 0,
	}
}

// CopySource lists and watches the jobs of one kind that carry origin, trimmed to what [CopyOf] reads.
func CopySource(conn *Connection, kind schema.GroupVersionKind, origin string) listwatch.Source[*metav1.PartialObjectMetadata] {
	return Collection(conn, kind.Kind+"s", listwatch.Metadata(kind), func(job *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata {
		job.ManagedFields, job.Finalizers = nil, nil
		job.Annotations = map[string]string{v1alpha1.WorkloadAnnotation: job.Annotations[v1alpha1.WorkloadAnnotation]}
		own := map[string]string{}
		for _, key := range []string{v1alpha1.JobUIDLabel, v1alpha1.RemoteClusterUIDLabel, v1alpha1.WorkloadUIDLabel, v1alpha1.AttemptLabel} {
			own[key] = job.Labels[key]
		}
		job.Labels = own
		return job
	}, client.MatchingLabels{v1alpha1.OriginLabel: origin})
}
