package lease

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/sharding/leaseconn"
	"github.com/shardfleet/shardfleet/internal/sharding/leasemeta"
)

// claimant is one attempt to become the holder of the member's Lease.
type claimant struct {
	*Member
	name      string // the new incarnation
	restarted bool   // if set, a holder with our pod's UID is this pod's previous process

	// blocked is when another holder was first seen, and unchanged is when version was.
	blocked, unchanged time.Time
	version            string
}

// claim returns the Lease under a new incarnation, or nil if ctx ended or the identity is in use.
func (m *Member) claim(ctx context.Context, restarted bool) (*coordinationv1.Lease, error) {
	c := claimant{Member: m, name: string(uuid.NewUUID()), restarted: restarted}
	for {
		lease, err := c.try(ctx)
		if lease != nil || errors.Is(err, ErrIdentityInUse) {
			return lease, err
		}
		pause := m.opts.retryDelay()
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot claim the Lease yet")
			pause = m.opts.RenewInterval
		}
		if !notify.Sleep(ctx.Done(), pause) {
			return nil, nil
		}
	}
}

// try returns nil and no error while it is waiting for another holder.
func (c *claimant) try(ctx context.Context) (*coordinationv1.Lease, error) {
	ctx, cancel := c.call(ctx)
	defer cancel()

	lease, err := c.get(ctx, c.opts.Identity)
	switch {
	case apierrors.IsNotFound(err):
		lease.Namespace, lease.Name = c.opts.Namespace, c.opts.Identity
		err = c.client.Create(ctx, c.setHolder(lease))
	case err != nil:
		leaseconn.Reconnect(c)
	case lease.Labels[leasemeta.FleetLabel] != c.opts.Fleet:
		err = fmt.Errorf("%w: Lease %s/%s does not belong to fleet %q; choose another identity", ErrIdentityInUse, lease.Namespace, lease.Name, c.opts.Fleet)
	case c.mayTake(lease):
		err = c.client.Update(ctx, c.setHolder(lease))
	default:
		return nil, c.wait(ctx, lease)
	}
	if err != nil {
		return nil, err
	}
	return lease, nil
}

func (c *claimant) mayTake(lease *coordinationv1.Lease) bool {
	switch leasemeta.Holder(lease) {
	case "", c.name: // the latter if the answer to an earlier try was lost
		return true
	}
	if c.restarted && c.opts.PodUID != "" && lease.Annotations[leasemeta.PodUIDAnnotation] == c.opts.PodUID {
		return true
	}
	return lease.ResourceVersion == c.version && time.Since(c.unchanged) >= duration(lease, c.opts)
}

// wait notes what the other holder does, and gives up if it outlives a whole Lease.
func (c *claimant) wait(ctx context.Context, lease *coordinationv1.Lease) error {
	if c.blocked.IsZero() {
		c.blocked = time.Now()
		log.FromContext(ctx).Info("Waiting out the previous holder of the Lease", "holder", leasemeta.Holder(lease))
	}
	if lease.ResourceVersion == c.version {
		return nil
	}
	c.version, c.unchanged = lease.ResourceVersion, time.Now()
	if time.Since(c.blocked) > duration(lease, c.opts) {
		return fmt.Errorf("%w: another process keeps renewing Lease %s/%s; give each replica its own identity", ErrIdentityInUse, lease.Namespace, lease.Name)
	}
	return nil
}

func (c *claimant) setHolder(lease *coordinationv1.Lease) *coordinationv1.Lease {
	metav1.SetMetaDataLabel(&lease.ObjectMeta, leasemeta.FleetLabel, c.opts.Fleet)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, leasemeta.PodUIDAnnotation, c.opts.PodUID)
	delete(lease.Annotations, leasemeta.ReportAnnotation)
	now := metav1.NowMicro()
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity:       &c.name,
		LeaseDurationSeconds: new(int32(math.Ceil(c.opts.Duration.Seconds()))),
		AcquireTime:          &now,
		RenewTime:            &now,
	}
	return lease
}

// duration is the holder's own, since replicas may differ in their settings during an upgrade.
func duration(lease *coordinationv1.Lease, opts Options) time.Duration {
	if seconds := lease.Spec.LeaseDurationSeconds; seconds != nil {
		return time.Duration(*seconds) * time.Second
	}
	return opts.Duration
}
