package chaos

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// lateness is long enough for another replica to take over and act before a late write lands.
const lateness = leaseDuration + time.Second

// briefLateness has a grant land before its Job or share is written again, which would make it a mere conflict.
const briefLateness = 200 * time.Millisecond

func from(replica string) func(*http.Request) bool {
	return func(req *http.Request) bool { return strings.Contains(req.UserAgent(), "("+replica+")") }
}

// disturb keeps a fault in force on some links for as long as f lasts.
func disturb(ctx context.Context, f fault, what proxy.Fault, fronts ...*proxy.Front) error {
	for _, front := range fronts {
		defer front.Inject(what)()
	}
	f.wait(ctx)
	return nil
}

// cut is a link that hangs or refuses.
func (f fault) cut(matches func(*http.Request) bool) (what proxy.Fault, how string) {
	return proxy.Fault{Matches: matches, Hang: f.variant, Refuse: !f.variant}, f.either("hangs", "refuses")
}

func (r *rig) cutFromHub(ctx context.Context, f fault, struck striker) error {
	victim := fleet.ReplicaName(f.replica)
	what, how := f.cut(from(victim))
	struck("%s: the link %s", victim, how)
	return disturb(ctx, f, what, r.hubFront)
}

// cutFromLease cuts only the connection that carries the Lease and the ShardMap. The replica can then
// do everything but learn that its partitions are gone, and nothing but its fence stops it.
func (r *rig) cutFromLease(ctx context.Context, f fault, struck striker) error {
	victim := r.ownerOfWorker(f)
	what, how := f.cut(func(req *http.Request) bool {
		_, own, _ := strings.Cut(req.URL.Path, "/namespaces/"+fleet.Namespace+"/")
		return from(victim)(req) && (strings.HasPrefix(own, "leases") || strings.HasPrefix(own, "shardmaps"))
	})
	struck("%s: the link %s", victim, how)
	return disturb(ctx, f, what, r.hubFront)
}

func (r *rig) cutFromWorker(ctx context.Context, f fault, struck striker) error {
	victim := r.ownerOfWorker(f)
	what, how := f.cut(from(victim))
	struck("%s from %s: the link %s", victim, fleet.WorkerName(f.worker), how)
	return disturb(ctx, f, what, r.workerFronts[f.worker])
}

// ownerOfWorker falls back on the fault's own replica while nobody owns the worker.
func (r *rig) ownerOfWorker(f fault) string {
	if owner := r.now().owner(keyof.Cluster(fleet.WorkerName(f.worker))); owner != "" {
		return owner
	}
	return fleet.ReplicaName(f.replica)
}

// loseWorker leaves the worker running its Jobs, which is the harder case.
func (r *rig) loseWorker(ctx context.Context, f fault, struck striker) error {
	what, how := f.cut(nil)
	struck("%s: every link %s", fleet.WorkerName(f.worker), how)
	return disturb(ctx, f, what, r.workerFronts[f.worker])
}

func (r *rig) slowLinks(ctx context.Context, f fault, struck striker) error {
	victim, latency := fleet.ReplicaName(f.replica), 100*time.Millisecond
	if f.variant {
		latency = 400 * time.Millisecond
	}
	struck("%s: %s each way", victim, latency)
	return disturb(ctx, f, proxy.Fault{Matches: from(victim), Latency: latency}, r.fronts()...)
}

func (r *rig) lostAnswers(ctx context.Context, f fault, struck striker) error {
	victim := r.ownerOfWorker(f)
	struck("%s", victim)
	return disturb(ctx, f, proxy.Fault{Matches: from(victim), LoseAnswers: true}, r.fronts()...)
}

func (r *rig) throttle(ctx context.Context, f fault, struck striker) error {
	if f.variant {
		struck("the hub")
		return disturb(ctx, f, proxy.Fault{Throttle: true}, r.hubFront)
	}
	struck("%s", fleet.WorkerName(f.worker))
	return disturb(ctx, f, proxy.Fault{Throttle: true}, r.workerFronts[f.worker])
}

func (r *rig) lateWrites(ctx context.Context, f fault, struck striker) error {
	victim := r.ownerOfWorker(f)
	struck("%s, which %s", victim, f.either("is told that they failed", "waits for them"))
	return disturbLate(ctx, f, proxy.Fault{Matches: from(victim), LoseAnswers: f.variant}, r.fronts()...)
}

// lateGrants delays the writes that give room away, so that it can be promised again before they land.
func (r *rig) lateGrants(ctx context.Context, f fault, struck striker) error {
	late := lateness
	if f.variant {
		late = briefLateness
	}
	struck("assignments and grants, from any replica, by %s", late)
	return disturbLate(ctx, f, proxy.Fault{Late: late, LoseAnswers: true, Matches: func(req *http.Request) bool {
		return slices.Contains([]string{workload.QueueManager, "shardfleet-quota"}, req.URL.Query().Get("fieldManager")) &&
			slices.Contains([]string{"queuedworkloads", "quotashares"}, path.Base(path.Dir(req.URL.Path)))
	}}, r.hubFront)
}

// lateDeletions gives a name time to pass to another object before a deletion lands.
func (r *rig) lateDeletions(ctx context.Context, f fault, struck striker) error {
	struck("from any replica")
	return disturbLate(ctx, f, proxy.Fault{LoseAnswers: true, Matches: func(req *http.Request) bool {
		return req.Method == http.MethodDelete
	}}, r.fronts()...)
}

func disturbLate(ctx context.Context, f fault, what proxy.Fault, fronts ...*proxy.Front) error {
	what.Late = cmp.Or(what.Late, lateness)
	defer notify.Sleep(ctx.Done(), what.Late)
	return disturb(ctx, f, what, fronts...)
}
