package workers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// aWhile is how long a test watches for something that must not happen.
const aWhile = 2 * time.Second

var must = fleettest.Must

// A fixture is a hub and one worker, with no replica running.
type fixture struct {
	*fleettest.Env
	t      *testing.T
	worker *controlplane.Cluster
	// origin is the hub's default one.
	origin string
}

func start(t *testing.T, opts fleet.Options) *fixture {
	t.Helper()
	opts.Workers = 1
	env := fleettest.Start(t, opts)
	return &fixture{Env: env, t: t, worker: env.Workers[0], origin: clusterID(t, env.Hub)}
}

// run runs a subtest on the same clusters.
func (f *fixture) run(name string, test func(*fixture)) {
	f.t.Run(name, func(t *testing.T) {
		sub := *f
		sub.t = t
		test(&sub)
	})
}

func clusterID(t *testing.T, cluster *controlplane.Cluster) string {
	t.Helper()
	var namespace corev1.Namespace
	must(t, cluster.Client.Get(t.Context(), client.ObjectKey{Name: metav1.NamespaceSystem}, &namespace))
	return string(namespace.UID)
}

func (f *fixture) launch(i int, flags ...string) *fleet.Replica {
	f.t.Helper()
	return f.Launch(fleet.ReplicaSpec{Name: fleet.ReplicaName(i), Flags: flags})
}

// kubeconfig has a new token for the worker, which it reaches at addr.
func (f *fixture) kubeconfig(addr string, edits ...func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) []byte {
	f.t.Helper()
	token, err := f.worker.Token(f.t.Context(), fleet.Namespace, fleet.Name)
	must(f.t, err)
	config := f.worker.Kubeconfig(addr, token)
	for _, edit := range edits {
		edit(config.Clusters[f.worker.Name], config.AuthInfos[f.worker.Name])
	}
	data, err := clientcmd.Write(*config)
	must(f.t, err)
	return data
}

func (f *fixture) join(name string, kubeconfig []byte) {
	f.t.Helper()
	must(f.t, f.Join(f.t.Context(), name, kubeconfig))
}

// connect joins the worker under its own name, and waits until it is Active.
func (f *fixture) connect(addr string) *v1alpha1.RemoteCluster {
	f.t.Helper()
	f.join(f.worker.Name, f.kubeconfig(addr))
	return f.await(f.worker.Name, v1alpha1.ReasonConnected, "")
}

func (f *fixture) leave(name string) {
	f.t.Helper()
	must(f.t, f.Hub.Client.Delete(f.t.Context(), &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

// await waits for an Active condition of the current spec, with that reason and text in its message.
func (f *fixture) await(name, reason, text string) *v1alpha1.RemoteCluster {
	f.t.Helper()
	var cluster *v1alpha1.RemoteCluster
	fleettest.Eventually(f.t, fmt.Sprintf("%s to be %s (%q)", name, reason, text), func(ctx context.Context) error {
		cluster = &v1alpha1.RemoteCluster{}
		if err := f.Hub.Client.Get(ctx, client.ObjectKey{Name: name}, cluster); err != nil {
			return err
		}
		active := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.RemoteClusterActive)
		if active == nil || active.Reason != reason || !strings.Contains(active.Message, text) || active.ObservedGeneration != cluster.Generation ||
			(active.Status == metav1.ConditionTrue) != (reason == v1alpha1.ReasonConnected) {
			return fmt.Errorf("its status is %+v", cluster.Status)
		}
		if reason == v1alpha1.ReasonConnected && (cluster.Status.Summary == nil || cluster.Status.Usage == nil) {
			return errors.New("the summary or the usage of its nodes is still to be written")
		}
		return nil
	})
	return cluster
}

// expectUnchanged fails if anyone has written to obj since it was read, or has deleted it.
func (f *fixture) expectUnchanged(cluster *controlplane.Cluster, objects ...client.Object) {
	f.t.Helper()
	fleettest.Consistently(f.t, aWhile, "no change on "+cluster.Name, func(ctx context.Context) error {
		for _, before := range objects {
			now := before.DeepCopyObject().(client.Object)
			if err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(before), now); err != nil {
				return err
			}
			if now.GetResourceVersion() != before.GetResourceVersion() {
				return fmt.Errorf("%s is now %+v", before.GetName(), now)
			}
		}
		return nil
	})
}

func (f *fixture) awaitCount(what string, want int, count func() int) {
	f.t.Helper()
	fleettest.Eventually(f.t, fmt.Sprintf("%d %s", want, what), func(context.Context) error {
		if got := count(); got != want {
			return fmt.Errorf("there are %d", got)
		}
		return nil
	})
}
