package workload

import (
	"errors"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Stamp is what a copy says of the attempt that it was made for. It is zero for a copy that does not say.
type Stamp struct {
	Name    string
	UID     types.UID
	Attempt string
}

// StampOf reads a copy's stamp.
func StampOf(obj metav1.Object) Stamp {
	return Stamp{
		Name:    obj.GetAnnotations()[v1alpha1.WorkloadAnnotation],
		UID:     types.UID(obj.GetLabels()[v1alpha1.WorkloadUIDLabel]),
		Attempt: obj.GetLabels()[v1alpha1.AttemptLabel],
	}
}

// StampFor returns the stamp of w's latest attempt.
func StampFor(w *v1alpha1.QueuedWorkload) Stamp {
	return Stamp{Name: w.Name, UID: w.UID, Attempt: strconv.Itoa(int(w.Status.Attempt))}
}

// Wants reports whether the copy with this stamp and UID is, or may yet become, that of w's assignment.
// Once its UID is recorded, losing a label does not make it garbage.
func Wants(w *v1alpha1.QueuedWorkload, stamp Stamp, uid types.UID) bool {
	a := w.Status.Assignment
	if a == nil || a.CopyUID == "" {
		return a != nil && stamp == StampFor(w)
	}
	return a.CopyUID == uid && (stamp.UID == "" || Remembers(w, stamp))
}

// Remembers reports whether the stamp is that of one of w's attempts so far. After a restore of the hub
// it may not be, even if the name is the same.
func Remembers(w *v1alpha1.QueuedWorkload, stamp Stamp) bool {
	attempt, _ := strconv.Atoi(stamp.Attempt)
	return stamp.UID == w.UID && attempt <= int(w.Status.Attempt)
}

// Absent reports whether err is an API server's own word that it has no object of that name. A 404
// from a proxy, or for a kind that is not served, is not.
func Absent(err error, name string) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Name == name
}
