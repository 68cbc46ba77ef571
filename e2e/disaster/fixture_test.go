package disaster

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// aWhile is how long a test watches for something that must not happen.
const aWhile = 1500 * time.Millisecond

var must = fleettest.Must

type fixture struct {
	*fleettest.Env
	t *testing.T
}

// step runs a subtest that the later ones build on.
func (f *fixture) step(name string, test func(*fixture)) {
	if !f.t.Run(name, func(t *testing.T) { test(&fixture{f.For(t), t}) }) {
		f.t.FailNow()
	}
}

func (f *fixture) eventually(what string, check func(context.Context) error) {
	f.t.Helper()
	fleettest.Eventually(f.t, what, check)
}

func clone(obj client.Object) client.Object { return obj.DeepCopyObject().(client.Object) }

// remove deletes objects from the hub.
func (f *fixture) remove(objects ...client.Object) {
	f.t.Helper()
	for _, obj := range objects {
		must(f.t, client.IgnoreNotFound(f.Hub.Client.Delete(f.t.Context(), clone(obj), client.PropagationPolicy(metav1.DeletePropagationBackground))))
	}
}

// erase deletes objects from the hub, and gives no finalizer a say.
func (f *fixture) erase(objects ...client.Object) {
	f.t.Helper()
	for _, obj := range objects {
		// A running fleet may put its finalizer back in between, which would make this an ordinary deletion.
		f.eventually(obj.GetName()+" to go without its finalizer", func(ctx context.Context) error {
			bare := clone(obj)
			if err := f.Hub.Client.Patch(ctx, bare, controlplane.MergePatch(`{"metadata":{"finalizers":null}}`)); err != nil {
				return client.IgnoreNotFound(err)
			}
			return client.IgnoreNotFound(f.Hub.Client.Delete(ctx, bare, client.Preconditions{ResourceVersion: new(bare.GetResourceVersion())},
				client.PropagationPolicy(metav1.DeletePropagationBackground)))
		})
	}
}

type pointer[T any] interface {
	*T
	client.Object
}

func get[T any, P pointer[T]](ctx context.Context, cluster *controlplane.Cluster, like P) (P, error) {
	obj := P(new(T))
	return obj, cluster.Client.Get(ctx, client.ObjectKeyFromObject(like), obj)
}

// await reads an object again and again until it is as wanted, and returns it.
func await[T any, P pointer[T]](f *fixture, cluster *controlplane.Cluster, like P, what string, wanted func(P) bool) (now P) {
	f.t.Helper()
	f.eventually(fmt.Sprintf("%s on %s %s", like.GetName(), cluster.Name, what), func(ctx context.Context) (err error) {
		if now, err = get(ctx, cluster, like); err != nil || wanted(now) {
			return err
		}
		now.SetManagedFields(nil)
		text, _ := json.Marshal(now)
		return fmt.Errorf("it is %s", text)
	})
	return now
}

func podSpec() corev1.PodSpec {
	return corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{
		Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
	}}}
}

func (f *fixture) killAll() {
	for _, r := range f.Running() {
		r.Kill()
	}
}

// judge kills the replicas, so that the audit logs are complete, and holds the run against the
// promises of one owner and of only its shard.
func (f *fixture) judge() {
	f.t.Helper()
	f.killAll()
	evidence, err := audit.Collect(f.Fleet)
	must(f.t, err)
	writes, err := evidence.OneOwner()
	if err != nil {
		f.t.Errorf("one owner:\n%v", err)
	}
	reads, err := evidence.OnlyItsShard()
	if err != nil {
		f.t.Errorf("only its shard:\n%v", err)
	}
	f.t.Logf("judged %d writes and %d reads", writes, reads)
}
