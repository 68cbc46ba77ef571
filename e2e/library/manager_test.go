package library

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/operator"
	"github.com/shardfleet/shardfleet/e2e/internal/port"
	"github.com/shardfleet/shardfleet/lease"
	"github.com/shardfleet/shardfleet/shard"
)

const (
	tenants = 16
	// colorIndex is a field index, and the label that the cache selects.
	colorIndex = "color"
)

// witness is what the replicas of one operator share, so that the test can see across them.
type witness struct {
	t       *testing.T
	hub     *controlplane.Cluster
	leaders atomic.Int32
	terms   atomic.Int32
	// handedOver is closed after the first handover.
	handedOver chan struct{}
}

// plainOperator knows nothing of shards. It stamps each ConfigMap with its name, for ever, and gives the
// ClusterRole "owner" a Secret in each tenant's namespace.
type plainOperator struct {
	manager.Manager
	*witness
	name, webhookURL string
	stop             func()
	// contexts has the first that a reconcile was given, by namespace.
	contexts sync.Map
}

func (w *witness) start(name string) *plainOperator {
	t := w.t
	addr, err := port.Reserve()
	must(t, err)
	t.Cleanup(addr.Release)
	certs := t.TempDir()
	must(t, errors.Join(os.WriteFile(filepath.Join(certs, "tls.crt"), w.hub.Cert, 0o600), os.WriteFile(filepath.Join(certs, "tls.key"), w.hub.Key, 0o600)))
	colored, err := labels.Parse(colorIndex)
	must(t, err)
	mgr, err := shard.NewManager(w.hub.Config, manager.Options{
		LeaderElectionID: "plain.example.com", LeaderElectionNamespace: "default", LeaseDuration: new(time.Hour),
		Cache:         cache.Options{DefaultLabelSelector: colored},
		Metrics:       metricsserver.Options{BindAddress: "0"},
		Controller:    config.Controller{SkipNameValidation: new(true), MaxConcurrentReconciles: tenants + 1},
		WebhookServer: webhook.NewServer(webhook.Options{Host: addr.Addr().String(), Port: int(addr.Port()), CertDir: certs}),
	}, shard.WithLease(lease.Options{Identity: name, WriteDeadline: time.Minute, Duration: time.Hour}))
	must(t, err)
	o := &plainOperator{Manager: mgr, witness: w, name: name, webhookURL: "https://" + addr.String() + "/count"}

	neverDeleted := predicate.Funcs{DeleteFunc: func(e event.DeleteEvent) bool {
		t.Errorf("%s was told that %s is deleted", name, client.ObjectKeyFromObject(e.Object))
		return true
	}}
	mgr.GetWebhookServer().Register("/count", http.HandlerFunc(o.count))
	must(t, errors.Join(
		mgr.GetFieldIndexer().IndexField(t.Context(), &corev1.ConfigMap{}, colorIndex, func(obj client.Object) []string { return []string{obj.GetLabels()[colorIndex]} }),
		builder.ControllerManagedBy(mgr).For(&corev1.ConfigMap{}, builder.WithPredicates(neverDeleted)).Complete(reconcile.Func(o.stamp)),
		builder.ControllerManagedBy(mgr).For(&rbacv1.ClusterRole{}).Owns(&corev1.Secret{}, builder.OnlyMetadata).Complete(reconcile.Func(o.provide)),
		mgr.Add(manager.RunnableFunc(o.lead)),
	))

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- mgr.Start(ctx) }()
	o.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("%s ended with %v", name, err)
		}
	})
	t.Cleanup(o.stop)
	return o
}

// stamp keeps requests queued and running through every handover, and reads with a context that no loss cancels.
func (o *plainOperator) stamp(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	o.contexts.LoadOrStore(req.Namespace, ctx)
	obj, alike := &corev1.ConfigMap{}, &corev1.ConfigMapList{}
	err := o.GetClient().Get(context.Background(), req.NamespacedName, obj)
	if err == nil {
		err = o.GetClient().List(context.Background(), alike, client.InNamespace(req.Namespace), client.MatchingFields{colorIndex: obj.Labels[colorIndex]})
	}
	switch {
	case err != nil || len(alike.Items) != 1:
		o.t.Errorf("%s found %d like %s: %v", o.name, len(alike.Items), req, err)
	case obj.Labels["by"] != o.name:
		obj.Labels["by"] = o.name
		err = o.GetClient().Update(ctx, obj)
	case req.Name == "red":
		// Some reconciles ask for their requeue only after the namespace has gone.
		select {
		case <-ctx.Done():
		case <-o.handedOver:
		}
	}
	return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, err
}

func (o *plainOperator) provide(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	owner := &rbacv1.ClusterRole{}
	err := o.GetClient().Get(ctx, req.NamespacedName, owner)
	for i := 0; i < tenants && err == nil; i++ {
		secret := &corev1.Secret{ObjectMeta: coloredMeta(operator.Tenant(i), "provided", "red")}
		if err = controllerutil.SetControllerReference(owner, secret, o.GetScheme()); err == nil {
			err = client.IgnoreAlreadyExists(o.GetClient().Create(ctx, secret))
		}
	}
	return reconcile.Result{}, err
}

func (o *plainOperator) lead(ctx context.Context) error {
	defer o.leaders.Add(-1)
	if o.terms.Add(1); o.leaders.Add(1) > 1 {
		o.t.Errorf("%s is a second leader", o.name)
	}
	<-ctx.Done()
	return nil
}

// count answers with the red ConfigMaps of a namespace, and writes there, as a webhook with side effects does.
func (o *plainOperator) count(w http.ResponseWriter, req *http.Request) {
	namespace, red := req.FormValue("namespace"), &corev1.ConfigMapList{}
	err := o.GetClient().List(req.Context(), red, client.InNamespace(namespace), client.MatchingFields{colorIndex: "red"})
	if err == nil && namespace != "" {
		err = o.GetClient().Create(req.Context(), configMap(namespace, "from-webhook"), client.DryRunAll)
	}
	fmt.Fprint(w, len(red.Items), err)
}

func coloredMeta(namespace, name, color string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{colorIndex: color}}
}

// awaitStamps returns who stamped each namespace, once that is all of these replicas and no other.
func (w *witness) awaitStamps(replicas ...*plainOperator) (owners map[string]string) {
	w.t.Helper()
	fleettest.Eventually(w.t, "each ConfigMap to bear its owner's name", func(ctx context.Context) error {
		var all corev1.ConfigMapList
		if err := w.hub.Client.List(ctx, &all, client.HasLabels{colorIndex}); err != nil {
			return err
		}
		owners = map[string]string{}
		stamped, total := map[string]int{}, 0
		for _, obj := range all.Items {
			owners[obj.Namespace] = obj.Labels["by"]
			stamped[obj.Labels["by"]]++
			for _, o := range replicas {
				// A write that names no key passes only on the owner of its target.
				err := o.GetClient().Create(ctx, configMap(obj.Namespace, "probe"), client.DryRunAll)
				if owner := o.name == obj.Labels["by"]; owner && err != nil || !owner && !errors.Is(err, shard.ErrFenced) {
					return fmt.Errorf("%s has the stamp %q, and a write by %s gave: %w", obj.Namespace, obj.Labels["by"], o.name, err)
				}
			}
		}
		for _, o := range replicas {
			if total += stamped[o.name]; stamped[o.name] == 0 {
				return fmt.Errorf("%s has stamped none", o.name)
			}
		}
		if total != 2*tenants {
			return fmt.Errorf("the stamps are %v", stamped)
		}
		return nil
	})
	return owners
}

func TestAnOperatorThatKnowsNothingOfShards(t *testing.T) {
	t.Parallel()
	w := &witness{t: t, hub: operator.Start(t, controlplane.Options{}).Hub, handedOver: make(chan struct{})}
	hub, ctx := w.hub.Client, t.Context()
	for i := range tenants {
		namespace := operator.Tenant(i)
		must(t, hub.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
		must(t, hub.Create(ctx, configMap(namespace, "unselected")))
		for _, color := range []string{"red", "blue"} {
			must(t, hub.Create(ctx, &corev1.ConfigMap{ObjectMeta: coloredMeta(namespace, color, color)}))
		}
	}
	must(t, hub.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: coloredMeta("", "owner", "red")}))

	t.Log("a replica does not join while an unsharded leader holds its Lease")
	former := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "plain.example.com"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("unsharded"), RenewTime: new(metav1.NowMicro())},
	}
	must(t, hub.Create(ctx, former))
	first := w.start("first")
	fleettest.Consistently(t, 2*time.Second, "no member's Lease", func(ctx context.Context) error {
		if err := hub.Get(ctx, client.ObjectKey{Namespace: "default", Name: "first"}, &coordinationv1.Lease{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("reading it gave: %w", err)
		}
		return nil
	})
	must(t, hub.Delete(ctx, former))
	w.awaitStamps(first)

	t.Log("a gain reconciles what has not changed, and a loss is no deletion")
	second := w.start("second")
	owners := w.awaitStamps(first, second)
	close(w.handedOver)

	t.Log("a reconcile's context lasts for as long as its namespace stays")
	for namespace, owner := range owners {
		value, _ := first.contexts.Load(namespace)
		kept, moved := value.(context.Context), owner != first.name
		err := first.GetClient().Create(context.WithoutCancel(kept), configMap("default", "probe"), client.DryRunAll)
		if errors.Is(context.Cause(kept), shard.ErrNotOwned) != moved || (kept.Err() != nil) != moved || errors.Is(err, shard.ErrFenced) != moved {
			t.Errorf("%s (moved: %t): its context ended with %v, and a write gave %v", namespace, moved, context.Cause(kept), err)
		}
	}

	t.Log("reads are the same on every replica")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(w.hub.Cert)
	caller := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	defer caller.CloseIdleConnections()
	for _, o := range []*plainOperator{first, second} {
		counts := map[string]int{"": tenants}
		for namespace := range owners {
			counts[namespace] = 1
			for name, exists := range map[string]bool{"red": true, "unselected": false, "missing": false} {
				if err := o.GetClient().Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &corev1.ConfigMap{}); (err == nil) != exists || client.IgnoreNotFound(err) != nil {
					t.Errorf("%s reading %s/%s: %v", o.name, namespace, name, err)
				}
			}
		}
		for namespace, want := range counts {
			resp, err := caller.Get(o.webhookURL + "?namespace=" + namespace)
			must(t, err)
			answer, err := io.ReadAll(resp.Body)
			must(t, errors.Join(err, resp.Body.Close()))
			if !bytes.Equal(answer, []byte(strconv.Itoa(want)+" <nil>")) {
				t.Errorf("the webhook of %s, for namespace %q: %s", o.name, namespace, answer)
			}
		}
	}

	t.Log("a cluster-scoped owner hears of its children in every shard, and the requests are cleared away")
	noRequests := func(ctx context.Context) error {
		var leases coordinationv1.LeaseList
		if err := hub.List(ctx, &leases, client.InNamespace("default")); err != nil {
			return err
		}
		for _, l := range leases.Items {
			if l.Name != first.name && l.Name != second.name {
				return fmt.Errorf("the Lease %s remains, with %v", l.Name, l.Annotations)
			}
		}
		if len(leases.Items) != 2 {
			return fmt.Errorf("there are %d Leases", len(leases.Items))
		}
		return nil
	}
	for _, o := range []*plainOperator{first, second} {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "provided"}}
		for namespace, owner := range owners {
			if owner == o.name {
				secret.Namespace = namespace
			}
		}
		fleettest.Eventually(t, "the requests to be served", noRequests)
		fleettest.Eventually(t, "the Secret to be made", func(ctx context.Context) error { return hub.Delete(ctx, secret) })
		fleettest.Eventually(t, "the Secret to be made again", func(ctx context.Context) error { return hub.Get(ctx, client.ObjectKeyFromObject(secret), secret) })
	}
	fleettest.Eventually(t, "the requests to be served", noRequests)

	t.Log("each replica in turn leaves, and one always leads")
	first.stop()
	w.awaitStamps(second)
	third := w.start("third")
	w.awaitStamps(second, third)
	second.stop()
	w.awaitStamps(third)
	fleettest.Eventually(t, "the last replica to lead", func(context.Context) error {
		if w.leaders.Load() != 1 || w.terms.Load() < 2 {
			return fmt.Errorf("%d lead, after %d terms", w.leaders.Load(), w.terms.Load())
		}
		return nil
	})
	<-third.Elected()

	t.Log("a controller whose requests name no namespace is refused")
	_, err := controller.NewTyped("typed", third, controller.TypedOptions[string]{
		Reconciler: reconcile.TypedFunc[string](func(context.Context, string) (reconcile.Result, error) { return reconcile.Result{}, nil }),
	})
	if err == nil || !strings.Contains(err.Error(), `controller "typed" cannot be sharded`) {
		t.Errorf("adding it gave %v", err)
	}
}
