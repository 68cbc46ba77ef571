package chaos

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/history"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
)

const (
	standingReplicas = 4
	workers          = 2
	leaseDuration    = 4 * time.Second
)

// replicaFlags shorten every wait, so that a few seconds hold a whole failover. The time from the write
// deadline to the Lease's end, on which P1 rests, is the default's.
var replicaFlags = []string{
	"--lease-renew-interval=500ms", "--lease-write-deadline=2s", "--lease-duration=" + leaseDuration.String(),
	"--warm-timeout=3s", "--shutdown-timeout=8s",
	"--worker-probe-interval=1s", "--worker-probe-timeout=1500ms", "--start-backoff=1s",
}

// A rig is a fleet whose replicas reach every cluster through a [proxy.Front].
type rig struct {
	*fleettest.Env
	hubFront     *proxy.Front
	workerFronts []*proxy.Front
	// origin marks the hub's objects on workers.
	origin string

	seats     []*seat
	newcomers atomic.Int32
	replicas  signals
	recorder  *history.Recorder
	report    *Report

	// hubUp is held to restart the hub, and held for reading to use it. It guards hubKills.
	hubUp    sync.RWMutex
	hubKills []time.Time

	joining sync.Mutex // guards anchors
	anchors [workers]*corev1.Secret
	// removing is held while a node is away.
	removing sync.Mutex
}

// newRig returns a fleet at rest, with its tenants.
func newRig(t *testing.T, binary string, report *Report) *rig {
	t.Helper()
	ctx := t.Context()
	r := &rig{report: report, replicas: signals{ended: sets.New[*fleet.Replica]()}}
	r.Env = fleettest.Start(t, fleet.Options{
		Worker:       controlplane.Options{Controllers: []string{"job-controller", "garbage-collector-controller"}, Nodes: 1 + gpuNodes},
		Workers:      workers,
		ReplicaFlags: replicaFlags,
		Binary:       binary,
	})
	r.hubFront = proxy.NewFront(t, r.Hub.Addr, r.Hub.Cert, r.Hub.Key)
	for _, worker := range r.Workers {
		r.workerFronts = append(r.workerFronts, proxy.NewFront(t, worker.Addr, worker.Cert, worker.Key))
	}
	var system corev1.Namespace
	fleettest.Must(t, r.Hub.Client.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system))
	r.origin = string(system.UID)

	r.recorder = newRecorder(r.Hub, r.Workers)
	t.Cleanup(r.recorder.Stop)
	fleettest.Must(t, r.recorder.Start(ctx))
	for i := range standingReplicas {
		s := &seat{name: fleet.ReplicaName(i)}
		fleettest.Must(t, r.reseat(ctx, s, fleet.ReplicaSpec{Name: s.name}))
		r.seats = append(r.seats, s)
	}
	for i := range r.Workers {
		fleettest.Must(t, r.join(ctx, i))
	}
	fleettest.Must(t, r.createTenants(ctx))
	fleettest.Must(t, r.createDependencies(ctx))
	for _, worker := range r.Workers {
		fleettest.Must(t, equip(ctx, worker))
	}
	fleettest.Must(t, r.createTeams(ctx))
	r.Settle()
	fleettest.Must(t, r.awaitTenants(ctx))
	return r
}

func (r *rig) fronts() []*proxy.Front { return append([]*proxy.Front{r.hubFront}, r.workerFronts...) }

// onHub keeps the hub from being restarted during a call. Such calls must not nest.
func (r *rig) onHub(call func() error) error {
	r.hubUp.RLock()
	defer r.hubUp.RUnlock()
	return call()
}

// await waits until the watches show a condition.
func (r *rig) await(ctx context.Context, what string, check func(snapshot) error) error {
	return fleettest.Patiently(ctx, what, func(context.Context) error { return check(r.now()) })
}
