package cluster

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/internal/kubeconfig"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// connector keeps a worker connected with one version of its kubeconfig.
type connector struct {
	*tracker
	cluster *v1alpha1.RemoteCluster
	// probeInterval is that of the last connection, which a ClusterTuning may have changed.
	probeInterval time.Duration
	plugin        worker.PluginCache

	mu            sync.Mutex // guards the fields below, and orders the reports
	config        *kubeconfig.Config
	secretVersion string
	// reported is zero until the first attempt has ended.
	reported outcome
}

// attempt is how one connection went.
type attempt struct {
	// clusterID is empty if the worker never answered.
	clusterID types.UID
	// established is zero if it never became active.
	established time.Time
	failure     *worker.Error
}

func (c *connector) run(ctx context.Context) {
	hubID, ok := c.awaitHubID(ctx)
	if !ok {
		return
	}
	backoff := newBackoff()
	// An outage that ends by this time could have passed between two probes, and is not reported.
	var graceEnd time.Time
	for {
		a := c.connect(ctx, hubID)
		if ctx.Err() != nil {
			return
		}
		failures.WithLabelValues(c.key.Name, a.failure.Reason).Inc()
		switch {
		case !a.established.IsZero():
			// One broken connection says little about the worker. The next attempt will tell.
			log.FromContext(ctx).Info("Reconnecting to the worker", "cause", a.failure.Message)
			graceEnd = time.Now().Add(c.probeInterval)
			if time.Since(a.established) >= c.probeInterval {
				backoff = newBackoff()
			}
		case a.failure.Reason != v1alpha1.ReasonUnreachable || time.Now().After(graceEnd):
			c.report(ctx, outcome{clusterID: a.clusterID, reason: a.failure.Reason, message: a.failure.Message})
		}
		delay := backoff.Step()
		if grace := time.Until(graceEnd); grace > 0 {
			delay = min(delay, grace)
		}
		if !c.pause(ctx, delay, a) {
			return
		}
	}
}

// pause waits before the next attempt, and reports false if ctx ended. A duplicate stops waiting
// when the RemoteCluster that takes precedence goes.
func (c *connector) pause(ctx context.Context, delay time.Duration, last attempt) bool {
	timeout := time.After(delay)
	for {
		select {
		case <-ctx.Done():
			return false
		case <-timeout:
			return true
		case <-c.duplicatesChanged:
			if last.failure.Reason == v1alpha1.ReasonDuplicateCluster && c.checkDuplicate(ctx, last.clusterID) == nil {
				return true
			}
		}
	}
}

// connect opens a connection and serves it until it fails or ctx ends.
func (c *connector) connect(ctx context.Context, hubID types.UID) (a attempt) {
	// Sockets outlast ctx until serve has returned, so that a write in flight can end before a handover.
	lifetime, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	conn, err := c.open(lifetime)
	if err != nil {
		a.failure = &worker.Error{Reason: v1alpha1.ReasonBadKubeConfig, Message: "the kubeconfig's TLS or plugin settings cannot be used together"}
		return a
	}
	if a.clusterID, a.failure = c.probe(ctx, conn); a.failure != nil {
		return a
	}
	c.reached.Store(new(a.clusterID))
	if a.clusterID == hubID {
		a.failure = &worker.Error{Reason: v1alpha1.ReasonHubCluster, Message: "the kubeconfig reaches the hub, which cannot be its own worker"}
		return a
	}
	if a.failure = c.checkDuplicate(ctx, a.clusterID); a.failure != nil {
		return a
	}
	a.established, a.failure = c.serve(ctx, conn, a.clusterID, cmp.Or(c.opts.Origin, string(hubID)))
	return a
}

func (c *connector) probe(ctx context.Context, conn *worker.Connection) (types.UID, *worker.Error) {
	ctx, cancel := context.WithTimeout(ctx, c.opts.ProbeTimeout)
	defer cancel()
	id, err := conn.Probe(ctx)
	if err != nil {
		return "", worker.Explain("get the namespace kube-system", err)
	}
	return id, nil
}

// serve runs a session until a watch or a probe fails. If ctx ends first, the failure is nil.
func (c *connector) serve(ctx context.Context, conn *worker.Connection, id types.UID, origin string) (established time.Time, failure *worker.Error) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	session := worker.Session{Connection: conn, Name: c.key.Name, UID: c.cluster.UID, ClusterID: id, Origin: origin, Nodes: &worker.Nodes{}}
	running.Go(func() { session.Nodes.Follow(ctx, worker.NodeSource(conn)) })
	watching := notify.New()
	session.Copies = c.watchCopies(ctx, &running, session, watching.Raise, fail)
	_, tuned := conn.Tuning() // Before any service can tune it.
	for _, service := range c.services {
		running.Go(func() { service(ctx, session) })
	}

	c.probeInterval = c.opts.ProbeInterval
	probes := time.NewTicker(c.probeInterval)
	defer probes.Stop()
	for failure == nil {
		select {
		case <-ctx.Done():
			failure, _ = errors.AsType[*worker.Error](context.Cause(ctx))
			return established, failure
		case <-watching:
			if established.IsZero() {
				established = time.Now()
				c.report(ctx, outcome{id, origin, v1alpha1.ReasonConnected, "watching Jobs labelled " + v1alpha1.OriginLabel + "=" + origin})
			}
		case <-c.duplicatesChanged:
			failure = c.checkDuplicate(ctx, id)
		case <-tuned:
			var tuning v1alpha1.ClusterTuningConfig
			tuning, tuned = conn.Tuning()
			if interval := control.DurationOr(tuning.ProbeInterval, c.opts.ProbeInterval); interval != c.probeInterval {
				c.probeInterval = interval
				probes.Reset(interval)
			}
		case <-probes.C:
			switch now, probeFailure := c.probe(ctx, conn); {
			case ctx.Err() != nil:
			case probeFailure != nil:
				failure = probeFailure
			case now != id:
				failure = &worker.Error{Reason: v1alpha1.ReasonUnreachable, Message: "another cluster now answers at the worker's address"}
			}
		}
	}
	return established, failure
}
