package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// removeNode drains a node with GPUs and deletes it. A new one takes its name afterwards.
func (r *rig) removeNode(ctx context.Context, f fault, struck striker) error {
	r.removing.Lock()
	defer r.removing.Unlock()
	worker := r.Workers[f.worker]
	node := newGPUNode(worker.Name, 1+f.replica%(gpuNodes-1))
	struck("%s", node.Name)
	if err := worker.Client.Patch(ctx, node.DeepCopy(), controlplane.MergePatch(`{"spec": {"unschedulable": true}}`)); err != nil {
		return err
	}
	if err := fleettest.Patiently(ctx, "a node to be empty", func(ctx context.Context) error {
		var pods corev1.PodList
		errs := []error{worker.Client.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node.Name})}
		for _, pod := range pods.Items {
			if holdsRoom(&pod) {
				errs = append(errs, worker.Client.Delete(ctx, &pod), fmt.Errorf("it has %s", nameOf(&pod)))
			}
		}
		return errors.Join(errs...)
	}); err != nil {
		return err
	}
	if err := worker.Client.Delete(ctx, node); err != nil {
		return err
	}
	f.wait(ctx)
	return worker.Client.Create(ctx, node)
}

// addForeignPod has a worker's scheduler place a pod that the fleet does not know of.
func (r *rig) addForeignPod(ctx context.Context, f fault, struck striker) error {
	worker, pod := r.Workers[f.worker], newForeignPod(0)
	if f.variant {
		pod = newForeignPod(priorities - 1)
	}
	struck("on %s, which %s", worker.Name, f.either("may displace the fleet's", "waits for room"))
	if err := worker.Client.Create(ctx, pod); err != nil {
		return err
	}
	f.wait(ctx)
	return client.IgnoreNotFound(worker.Client.Delete(ctx, pod))
}

// changeCohort has the roamer go to another cohort or to none, and come back.
func (r *rig) changeCohort(ctx context.Context, f fault, struck striker) error {
	move := func(to string) client.Patch { return controlplane.MergePatch(`{"spec": {"cohort": %s}}`, to) }
	away := f.either(`"others"`, "null")
	return r.editRoamer(ctx, f, struck, "its cohort becomes "+away, move(away), move(`"`+cohort+`"`))
}

func (r *rig) lowerQuota(ctx context.Context, f fault, struck striker) error {
	quota := func(n int) client.Patch {
		return controlplane.MergePatch(`{"spec": {"flavors": [{"name": "default", "quota": {%q: %d}, "tolerations": [{"key": %[1]q, "operator": "Exists"}]}]}}`, gpu, n)
	}
	return r.editRoamer(ctx, f, struck, "its quota becomes 1", quota(1), quota(roamer.quota))
}

// editRoamer kills the owner of the cohort just after an edit, or just after undoing it.
func (r *rig) editRoamer(ctx context.Context, f fault, struck striker, what string, edit, undo client.Patch) error {
	apply := func(patch client.Patch) error {
		return r.onHub(func() error {
			return r.Hub.Client.Patch(ctx, &v1alpha1.ClusterQueue{ObjectMeta: named("", roamer.name)}, patch)
		})
	}
	applyAndKill := func(patch client.Patch) error {
		return r.withSeat(ctx, func() string { return r.now().owner(keyof.Cohort(cohort)) }, func(s *seat) error {
			if err := apply(patch); err != nil {
				return err
			}
			// The owner gets some way through the change, and how far depends on the seed.
			notify.Sleep(ctx.Done(), f.lasts%(100*time.Millisecond))
			r.replicas.kill(s.replica)
			return r.reseat(ctx, s, s.replica.ReplicaSpec)
		})
	}
	first, second, when := applyAndKill, apply, "begins"
	if f.worker%2 == 1 {
		first, second, when = apply, applyAndKill, "ends"
	}
	struck("%s: %s, and the cohort's owner dies as that %s", roamer.name, what, when)
	if err := first(edit); err != nil {
		return err
	}
	f.wait(ctx)
	return second(undo)
}
