package quota

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// observer sees every change to the pods in the order in which the hub made them.
type observer struct {
	mu             sync.Mutex // guards the fields below
	running        sets.Set[client.ObjectKey]
	most, admitted int
	lists          int
}

func (o *observer) Replace([]*corev1.Pod, string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lists++
}

func (o *observer) Put(pod *corev1.Pod) {
	o.mu.Lock()
	defer o.mu.Unlock()
	// The API server deletes an unbound pod in two writes, and the first leaves it no grace period.
	if name := client.ObjectKeyFromObject(pod); pod.DeletionTimestamp != nil {
		o.running.Delete(name)
	} else if !gated(pod) && !o.running.Has(name) {
		o.running.Insert(name)
		o.most, o.admitted = max(o.most, len(o.running)), o.admitted+1
	}
}

func (o *observer) Delete(pod *corev1.Pod) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.running.Delete(client.ObjectKeyFromObject(pod))
}

func (o *observer) read() (running []client.ObjectKey, most, admitted, lists int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.running.UnsortedList(), o.most, o.admitted, o.lists
}

func TestTheLimitHoldsWhileReplicasDieAndFreeze(t *testing.T) {
	t.Parallel()
	const limit, backlog = 60, 150
	env := fleettest.Start(t, fleet.Options{})
	replicas := env.LaunchN(3)
	x := newTenant(t, env, "contended")
	namespaces := x.namespaces(50)
	quota := x.quota(fmt.Sprintf("pods=%d", limit))

	var background sync.WaitGroup
	defer background.Wait()
	watching, stopWatching := context.WithCancel(t.Context())
	defer stopWatching()
	seen := &observer{running: sets.New[client.ObjectKey]()}
	background.Go(func() { listwatch.Run(watching, listwatch.Of(x.hub, &corev1.Pod{}), seen) })
	awaitAdmissions := func(more int) {
		t.Helper()
		_, _, before, _ := seen.read()
		fleettest.Eventually(t, "admissions to go on", func(context.Context) error {
			if _, _, admitted, lists := seen.read(); admitted < before+more || lists == 0 {
				return fmt.Errorf("%d of %d so far", admitted-before, more)
			}
			return nil
		})
	}
	awaitAdmissions(0)
	inParallel(t, backlog, 16, func(i int) error {
		return x.hub.Create(t.Context(), x.newPod(namespaces[i%len(namespaces)], fmt.Sprint("pod-", i), ""))
	})

	churning, stopChurn := context.WithTimeout(watching, 10*time.Minute)
	var churn sync.WaitGroup
	defer churn.Wait()
	defer stopChurn()
	for worker := range 4 {
		churn.Go(func() { x.churn(churning, fmt.Sprint("worker-", worker), namespaces, seen) })
	}
	awaitAdmissions(limit + 20)

	// The frozen replica is the quota's owner, which wakes with grants in hand.
	owner := env.Settle(replicas...).Owner(keyof.Quota(x.name))
	i := slices.IndexFunc(replicas, func(r *fleet.Replica) bool { return r.Name == owner })
	frozen, killed, survivor := replicas[i], replicas[(i+1)%3], replicas[(i+2)%3]
	killed.Kill()
	awaitAdmissions(1)
	frozen.Pause()
	env.Settle(survivor)
	awaitAdmissions(20)
	frozen.Resume()
	env.Settle(survivor, frozen)
	awaitAdmissions(20)
	stopChurn()
	churn.Wait()

	x.awaitUsed(quota, fmt.Sprintf("pods=%d", limit))
	fleettest.Eventually(t, "the quota to be full", x.countStarted(limit))
	fleettest.Consistently(t, quiet, "the quota to stay full", x.countStarted(limit))
	_, most, admitted, lists := seen.read()
	t.Logf("%d pods were admitted, and at most %d ran at once", admitted, most)
	if most != limit || lists != 1 {
		t.Errorf("at most %d pods ran at once under a limit of %d; the observer listed %d times", most, limit, lists)
	}
}

// churn keeps replacing a running pod with a new one somewhere else.
func (x tenant) churn(ctx context.Context, prefix string, namespaces []string, seen *observer) {
	for i := 0; notify.Sleep(ctx.Done(), 200*time.Millisecond); i++ {
		running, _, _, _ := seen.read()
		if len(running) == 0 {
			continue
		}
		// A create fails if its webhook call reaches a replica just as that dies.
		if x.hub.Create(ctx, x.newPod(namespaces[rand.IntN(len(namespaces))], fmt.Sprint(prefix, "-", i), "")) != nil {
			continue
		}
		victim := running[rand.IntN(len(running))]
		// A cancelled deletion could stop half way, and leave a pod that exists and does not count.
		if err := x.hub.Delete(context.WithoutCancel(ctx), x.newPod(victim.Namespace, victim.Name, "")); client.IgnoreNotFound(err) != nil {
			x.t.Errorf("deleting %s: %v", victim, err)
		}
	}
}
