// Package share is the half of the quota protocol that a namespace's owner runs. It counts the
// namespace into its QuotaShares, reserves room within their grants, and opens the gate.
//
// Nothing here assumes that the caller is the only owner, or that its caches are current. Each
// write is conditional on the version from which it was decided.
package share

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// WithdrawnAnnotation is set, to an object's resourceVersion, only to change that. No earlier version can
// have held the value, so the write is a real change.
const WithdrawnAnnotation = "shardfleet.dev/withdrawn"

// ErrBehind means that the view is older than something already known. Try again with a newer one.
var ErrBehind = errors.New("the view is behind the hub")

// ErrContradicted is an [ErrBehind] that took a read of the hub to find, and so is costly to retry.
var ErrContradicted = fmt.Errorf("%w, which says otherwise", ErrBehind)

// Hub is one namespace on the API server. Its reads are consistent, and its writes fail with a
// conflict unless the object is at the given resourceVersion.
type Hub interface {
	// Namespace returns nil if there is none.
	Namespace(ctx context.Context) (metav1.Object, error)
	// Quota returns nil if there is none.
	Quota(ctx context.Context, name string) (*quotaspec.Quota, error)
	// Quotas returns at least those that may be Enforced.
	Quotas(ctx context.Context) ([]*quotaspec.Quota, error)
	Shares(ctx context.Context) ([]*v1alpha1.QuotaShare, error)
	Pods(ctx context.Context) ([]*corev1.Pod, error)
	Workloads(ctx context.Context) ([]*v1alpha1.QueuedWorkload, error)
	Claims(ctx context.Context) ([]*resourcev1.ResourceClaim, error)

	// SaveShare and SaveNative create an object that has no resourceVersion, update any other, and
	// store the result in their argument.
	SaveShare(ctx context.Context, share *v1alpha1.QuotaShare) error
	SaveNative(ctx context.Context, native *corev1.ResourceQuota) error
	DeleteShare(ctx context.Context, share *v1alpha1.QuotaShare) error
	DeleteNative(ctx context.Context, native *corev1.ResourceQuota) error

	// Release removes each pod's gate, and returns an error or nil for each.
	Release(ctx context.Context, pods []*corev1.Pod) []error
	// Charge marks each claim as one that may be allocated.
	Charge(ctx context.Context, claims []*resourcev1.ResourceClaim) []error
	// Touch changes the resourceVersion of each pod or claim, which defeats any Release or Charge still on its way.
	Touch(ctx context.Context, objects []metav1.Object) []error
	// SaveWorkloads updates each Workload, and leaves its argument alone.
	SaveWorkloads(ctx context.Context, workloads []*v1alpha1.QueuedWorkload) []error
}

// View is what a replica's caches hold of one namespace. A step changes none of it.
type View struct {
	// Namespace is nil if the cache has none.
	Namespace metav1.Object
	// Quotas is those that select it, sorted by name.
	Quotas []Quota

	Shares        []*v1alpha1.QuotaShare
	SharesVersion string
	Natives       []*corev1.ResourceQuota
	// Pods is all of them, or with no Quotas at least those that are gated.
	Pods             []*corev1.Pod
	PodsVersion      string
	Workloads        []*v1alpha1.QueuedWorkload
	WorkloadsVersion string
	// Claims is read only if one of Quotas charges them.
	Claims        []*resourcev1.ResourceClaim
	ClaimsVersion string
	// VirtualNodes names the Nodes on which no pod ever runs.
	VirtualNodes sets.Set[string]

	// Now is by the hub's clock.
	Now time.Time
	// RefreshTotals asks for a share to be written even if only its copy of the totals is stale.
	RefreshTotals bool
	// InBurst is true while the replica admits so many pods that other writes would be in their way.
	InBurst bool
}

// ChargesClaims reports whether the view needs Claims.
func (v View) ChargesClaims() bool {
	return slices.ContainsFunc(v.Quotas, func(q Quota) bool { return q.ChargesClaims() })
}

// StaleTotals returns the quotas of whose totals a share has an old copy.
func (v View) StaleTotals() []Quota {
	return slices.DeleteFunc(slices.Clone(v.Quotas), func(q Quota) bool {
		return !slices.ContainsFunc(v.Shares, func(s *v1alpha1.QuotaShare) bool {
			return s.Spec.QuotaUID == q.UID && !resources.Equal(s.Status.Total, q.total())
		})
	})
}

// Quota is a quota that selects the namespace.
type Quota struct {
	quotaspec.Entry
	// Covered is true once the API server calls the webhooks for this generation.
	Covered bool
}

func (q Quota) total() resources.List { return resources.Only(q.Status.Used, q.Spec.Hard) }

// headroom returns the room that is neither used nor held for a waiting pod, by the last totals.
func (q Quota) headroom() resources.List {
	room := resources.Left(q.PodHard, q.Status.Used)
	for _, name := range q.Status.Scarce {
		delete(room, name)
	}
	return room
}

// Outcome is what a step leaves to its caller.
type Outcome struct {
	// Admitted and Waiting are in the order of admission.
	Admitted []*corev1.Pod
	Waiting  []Waiter
	// Recheck, unless zero, is how soon another step is due even if nothing changes.
	Recheck time.Duration
}

// RecheckIn brings the next step forward to d from now, unless it is due sooner.
func (o *Outcome) RecheckIn(d time.Duration) {
	o.Recheck = control.Sooner(o.Recheck, max(d, time.Millisecond))
}
