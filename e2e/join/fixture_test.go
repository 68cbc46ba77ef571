package join

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
)

const (
	name   = "worker-1"
	origin = "this-hub"
	tenant = "team-a"

	workerAuditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, userGroups: ["system:serviceaccounts:shardfleet-system"]}]`
)

var must = fleettest.Must

// A fixture is a hub with two replicas, a bare worker, and a second hub on which nothing runs.
//
// The user's kubeconfig has a context for each. It reaches the worker as a cloud's would: through
// an exec plugin, and at an address that only the proxy can reach.
type fixture struct {
	*fleettest.Env
	t                *testing.T
	worker, otherHub *controlplane.Cluster
	proxy            *proxy.Connect
	// nowhere is an address on which nothing listens.
	nowhere string
	// skewedHub is the hub's address for a replica whose clock is three hours ahead.
	skewedHub          string
	binary, kubeconfig string
}

func start(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, Env: fleettest.Start(t, fleet.Options{
		// No token can expire within a test, so they are made due early.
		ReplicaFlags: []string{"--worker-token-max-age=1s", "--origin=" + origin, "--create-worker-namespaces"},
	})}
	root, err := binaries.Repository()
	must(t, err)
	starting, ctx := errgroup.WithContext(t.Context())
	starting.Go(func() (err error) {
		f.worker, err = f.Group.StartCluster(ctx, name, controlplane.Options{
			APIServerFlags: []string{"--service-account-max-token-expiration=1h"}, AuditPolicy: []byte(workerAuditPolicy),
		})
		return err
	})
	starting.Go(func() (err error) {
		if f.otherHub, err = f.Group.StartCluster(ctx, "other-hub", controlplane.Options{}); err != nil {
			return err
		}
		return f.otherHub.ApplyDir(ctx, filepath.Join(root, "charts", "shardfleet", "manifests", "hub"))
	})
	starting.Go(func() (err error) {
		f.binary, err = binaries.Local(ctx, os.Stderr, "cmd/shardfleet")
		return err
	})
	must(t, starting.Wait())
	f.Workers = append(f.Workers, f.worker)
	f.LaunchN(2)

	port, err := f.Group.Port()
	must(t, err)
	f.nowhere = port.String()
	f.proxy = proxy.NewConnect(t, f.nowhere, f.worker.Addr)
	f.skewedHub = proxy.Skewed(t, f.Hub, 3*time.Hour)
	f.writeKubeconfig()
	return f
}

func (f *fixture) writeKubeconfig() {
	dir := f.t.TempDir()
	const execAPI = "client.authentication.k8s.io/v1"
	must(f.t, os.WriteFile(filepath.Join(dir, "login"), fmt.Appendf(nil,
		"#!/bin/sh\necho '{\"apiVersion\": %q, \"kind\": \"ExecCredential\", \"status\": {\"token\": %q}}'\n", execAPI, f.worker.Config.BearerToken), 0o700))
	must(f.t, os.WriteFile(filepath.Join(dir, "bundle.pem"), slices.Concat(f.worker.Cert, f.worker.Key), 0o600))

	config := clientcmdapi.NewConfig()
	add := func(context string, cluster clientcmdapi.Cluster, user clientcmdapi.AuthInfo) {
		config.Clusters[context], config.AuthInfos[context] = &cluster, &user
		config.Contexts[context] = &clientcmdapi.Context{Cluster: context, AuthInfo: context}
	}
	direct := func(c *controlplane.Cluster) clientcmdapi.Cluster {
		return clientcmdapi.Cluster{Server: "https://" + c.Addr, CertificateAuthorityData: c.Cert}
	}
	add("hub", direct(f.Hub), clientcmdapi.AuthInfo{Token: f.Hub.Config.BearerToken})
	add("other-hub", direct(f.otherHub), clientcmdapi.AuthInfo{Token: f.otherHub.Config.BearerToken})
	add("cloud",
		clientcmdapi.Cluster{Server: "https://" + f.nowhere, ProxyURL: f.proxy.URL, TLSServerName: "localhost", CertificateAuthority: "bundle.pem"},
		clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{APIVersion: execAPI, Command: "./login", InteractiveMode: clientcmdapi.NeverExecInteractiveMode}})
	add("down", clientcmdapi.Cluster{Server: "https://" + f.nowhere}, clientcmdapi.AuthInfo{Token: "unused"})
	add("hub-reader", direct(f.Hub), clientcmdapi.AuthInfo{Token: f.reader(f.Hub)})
	add("worker-reader", direct(f.worker), clientcmdapi.AuthInfo{Token: f.reader(f.worker)})
	config.CurrentContext = "hub"
	f.kubeconfig = filepath.Join(dir, "config")
	must(f.t, clientcmd.WriteToFile(*config, f.kubeconfig))
}

// reader returns a token that may read everything and write nothing.
func (f *fixture) reader(cluster *controlplane.Cluster) string {
	f.Create(cluster,
		&corev1.ServiceAccount{ObjectMeta: named("default", "reader")},
		&rbacv1.ClusterRole{ObjectMeta: named("", "reader"), Rules: []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}}}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: named("", "reader"), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "reader"},
			Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "default", Name: "reader"}},
		})
	token, err := cluster.Token(f.t.Context(), "default", "reader")
	must(f.t, err)
	f.awaitRight(cluster, client.ObjectKey{Namespace: "default", Name: "reader"}, "list namespaces", true)
	return token
}

// step runs a subtest that later ones build on.
func (f *fixture) step(title string, test func(*fixture)) {
	if !f.t.Run(title, func(t *testing.T) {
		sub := *f
		sub.Env, sub.t = f.For(t), t
		test(&sub)
	}) {
		f.t.FailNow()
	}
}

// try runs the command line, and returns its standard output. Its error quotes standard error.
func (f *fixture) try(line string) (string, error) {
	f.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(f.t.Context(), f.binary, strings.Fields(line)...)
	cmd.Env = []string{"KUBECONFIG=" + f.kubeconfig, "HOME=" + filepath.Dir(f.kubeconfig), "GORACE=atexit_sleep_ms=0"}
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	f.t.Logf("$ shardfleet %s\n%.1500s%s", line, &stdout, &stderr)
	f.expectNoToken("the output", stdout.String()+stderr.String())
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &stderr)
	}
	return stdout.String(), err
}

func (f *fixture) run(line string, want ...string) string {
	f.t.Helper()
	out, err := f.try(line)
	must(f.t, err)
	must(f.t, contains(out, want...))
	return out
}

func (f *fixture) refused(line string, want ...string) {
	f.t.Helper()
	must(f.t, f.fails(line, want...))
}

func (f *fixture) fails(line string, want ...string) error {
	f.t.Helper()
	_, err := f.try(line)
	if err == nil {
		f.t.Fatalf("shardfleet %s succeeded", line)
	}
	return contains(err.Error(), want...)
}

// timesOut repeats a command until the fleet has been quick enough for it to give its reason.
func (f *fixture) timesOut(line string, want ...string) {
	f.t.Helper()
	f.eventually("an explanation", func(context.Context) error { return f.fails(line+" --timeout=1500ms", append(want, "timed out")...) })
}

func contains(text string, want ...string) error {
	for _, part := range want {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is not in:\n%s", part, text)
		}
	}
	return nil
}

func (f *fixture) expectNoToken(where, text string) {
	f.t.Helper()
	const startOfJWT = "eyJhbGci"
	if strings.Contains(text, startOfJWT) || strings.Contains(text, f.worker.Config.BearerToken) {
		f.t.Errorf("%s holds a token", where)
	}
}

func (f *fixture) eventually(what string, check func(context.Context) error) {
	f.t.Helper()
	fleettest.Eventually(f.t, what, check)
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func (f *fixture) remove(cluster *controlplane.Cluster, obj client.Object) {
	f.t.Helper()
	must(f.t, cluster.Client.Delete(f.t.Context(), obj, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

func get[T client.Object](f *fixture, cluster *controlplane.Cluster, obj T) T {
	f.t.Helper()
	must(f.t, cluster.Client.Get(f.t.Context(), client.ObjectKeyFromObject(obj), obj))
	return obj
}

func (f *fixture) expectAbsent(cluster *controlplane.Cluster, objects ...client.Object) {
	f.t.Helper()
	for _, obj := range objects {
		if err := cluster.Client.Get(f.t.Context(), client.ObjectKeyFromObject(obj), obj); !apierrors.IsNotFound(err) {
			f.t.Errorf("%T %s is on %s (%v)", obj, obj.GetName(), cluster.Name, err)
		}
	}
}

func remoteCluster() *v1alpha1.RemoteCluster {
	return &v1alpha1.RemoteCluster{ObjectMeta: named("", name)}
}
func secret() *corev1.Secret { return &corev1.Secret{ObjectMeta: named(fleet.Namespace, name)} }

func (f *fixture) stored(hub *controlplane.Cluster) *clientcmdapi.Config {
	f.t.Helper()
	config, err := clientcmd.Load(get(f, hub, secret()).Data[v1alpha1.KubeConfigSecretKey])
	must(f.t, err)
	return config
}

func (f *fixture) token() string { return f.stored(f.Hub).AuthInfos[name].Token }

func (f *fixture) account(hub *controlplane.Cluster) client.ObjectKey {
	f.t.Helper()
	id, err := worker.ClusterID(f.t.Context(), hub.Client)
	must(f.t, err)
	return client.ObjectKey{Namespace: fleet.Namespace, Name: "shardfleet-" + string(id[:8])}
}

func (f *fixture) awaitCondition(kind, reason string) *metav1.Condition {
	f.t.Helper()
	var condition *metav1.Condition
	f.eventually(kind+" to be "+reason, func(context.Context) error {
		condition = meta.FindStatusCondition(get(f, f.Hub, remoteCluster()).Status.Conditions, kind)
		if condition == nil || condition.Reason != reason {
			return fmt.Errorf("it is %+v", condition)
		}
		return nil
	})
	f.expectNoToken("the condition", condition.Message)
	return condition
}
