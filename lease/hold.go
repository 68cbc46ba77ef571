package lease

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/sharding/leaseconn"
	"github.com/shardfleet/shardfleet/internal/sharding/leasemeta"
)

var errLost = errors.New("the Lease was revoked or deleted")

// hold runs one incarnation: it renews lease until that is lost or ctx ends.
func (m *Member) hold(ctx context.Context, lease *coordinationv1.Lease) {
	logger := log.FromContext(ctx).WithValues("incarnation", leasemeta.Holder(lease))
	logger.Info("Joined the fleet")
	m.begin(leasemeta.Holder(lease))
	incarnations.Inc()

	for ctx.Err() == nil {
		next := time.Now().Add(m.opts.RenewInterval)
		switch err := m.renew(ctx, lease); {
		case errors.Is(err, errLost):
			m.begin("")
			logger.Info("Lost the Lease; dropping all partitions and joining again")
			return
		case err != nil && ctx.Err() == nil:
			logger.Error(err, "Cannot renew the Lease")
			renewalFailures.Inc()
			next = time.Now().Add(m.opts.retryDelay())
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(next)):
		case <-m.renewNow:
			notify.Sleep(ctx.Done(), minRenewGap)
		}
	}

	m.begin("")
	if _, err := m.rewrite(context.WithoutCancel(ctx), lease, vacate); err != nil && !errors.Is(err, errLost) {
		logger.Error(err, "Cannot release the Lease; peers will wait it out")
	}
}

func (m *Member) renew(ctx context.Context, lease *coordinationv1.Lease) error {
	m.mu.Lock()
	report := m.report
	m.mu.Unlock()

	sent, err := m.rewrite(ctx, lease, func(next *coordinationv1.Lease) {
		next.Spec.RenewTime = new(metav1.NowMicro())
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, leasemeta.ReportAnnotation, report)
	})
	if err != nil {
		return err
	}
	observeRenewal(m, sent)
	m.mu.Lock()
	defer m.mu.Unlock()
	// Peers start counting when they see this renewal, which cannot be before it was sent.
	m.deadline = sent.Add(m.opts.WriteDeadline)
	return nil
}

// rewrite changes lease by compare-and-swap, unless its holder has changed, and returns when the
// write that succeeded was sent.
func (m *Member) rewrite(ctx context.Context, lease *coordinationv1.Lease, change func(*coordinationv1.Lease)) (sent time.Time, err error) {
	for range 3 {
		next := lease.DeepCopy()
		change(next)
		sent = time.Now()
		if err = m.send(ctx, func(ctx context.Context) error { return m.client.Update(ctx, next) }); err == nil {
			*lease = *next
		}
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			break
		}

		// Either the Lease is lost, or an earlier write of ours landed without an answer.
		current := &coordinationv1.Lease{}
		errGet := m.send(ctx, func(ctx context.Context) error { return m.client.Get(ctx, client.ObjectKeyFromObject(lease), current) })
		if client.IgnoreNotFound(errGet) != nil {
			return sent, errGet
		}
		if leasemeta.Holder(current) != leasemeta.Holder(lease) {
			return sent, errLost
		}
		*lease = *current
	}
	return sent, err
}

// send gives one request its own time limit. After a timeout it reconnects, as HTTP/2 would
// keep using a dead connection for several Leases.
func (m *Member) send(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := m.call(ctx)
	defer cancel()
	err := request(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		leaseconn.Reconnect(m)
	}
	return err
}

func vacate(lease *coordinationv1.Lease) {
	lease.Spec.HolderIdentity = nil
	delete(lease.Annotations, leasemeta.ReportAnnotation)
}
