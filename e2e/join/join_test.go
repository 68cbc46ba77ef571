package join

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
)

const (
	joinLine  = "join " + name + " --worker-context=cloud"
	leaveLine = "leave " + name + " --worker-context=cloud"
)

func TestAWorkerFromJoinToLeave(t *testing.T) {
	f := start(t)
	f.step("a dry run needs no right to write", testDryRun)
	f.step("what join did not make is not overwritten", testForeignObjects)
	f.step("it joins through an exec plugin and a proxy", testJoin)
	f.step("the account has what the fleet needs and no more", testRights)
	f.step("a name and a cluster stay paired", testPairing)
	f.step("renewals disturb nothing", testRenewal)
	f.step("renewal follows the key", testRenewalAcrossHandovers)
	f.step("a failed renewal is reported, and join repairs it", testRenewalFailures)
	f.step("the promises held", testPromises)
	f.step("the hub can have another way to the worker", testAddress)
	f.step("rights change only where they are mentioned", testChangeOfRights)
	f.step("leave waits for Jobs, and spares another hub", testLeave)
	f.step("the last hub takes the namespace with it", testLastLeave)
	f.step("the manifests lead to an Active worker", testGitOps)
	f.step("leave collects what a stopped fleet left", testLeaveWithoutFleet)
}

func testDryRun(f *fixture) {
	const line = "join " + name + " --context=hub-reader --worker-context=worker-reader --dry-run"
	f.run(line, "worker: ServiceAccount "+f.account(f.Hub).String()+" created (dry run)", "hub: RemoteCluster worker-1 created (dry run)")
	f.run(line+" -o yaml", "# Apply to the worker.", "# Apply to the hub.", "renewToken: true")

	var list unstructured.UnstructuredList
	must(f.t, list.UnmarshalJSON([]byte(f.run(line+" -o json"))))
	var kinds []string
	for _, item := range list.Items {
		kinds = append(kinds, item.GetKind())
	}
	const want = "Namespace ClusterRole ServiceAccount ClusterRoleBinding Role RoleBinding Role RoleBinding RemoteCluster"
	if got := strings.Join(kinds, " "); got != want {
		f.t.Errorf("the manifests are %s, want %s", got, want)
	}
}

func testForeignObjects(f *fixture) {
	f.refused("join "+name+" --worker-context=hub", "cannot be its own worker")
	f.refused(joinLine+" --context=cloud", "does not have Shardfleet installed")
	f.refused(joinLine+" -n absent", "no namespace absent")
	f.refused("join "+name+" --worker-context=down", "on the worker", "connection refused")

	theirs := secret()
	f.Create(f.Hub, theirs)
	f.refused(joinLine, "Secret shardfleet-system/worker-1 was not made by join")
	f.remove(f.Hub, theirs)

	role := &rbacv1.ClusterRoleBinding{ObjectMeta: named("", f.account(f.Hub).Name+"-worker"), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"}}
	f.Create(f.worker, role)
	f.refused(joinLine, "ClusterRoleBinding "+role.Name+" was not made by join")
	f.run(leaveLine)
	f.remove(f.worker, role)

	f.expectAbsent(f.Hub, secret(), remoteCluster())
	f.expectAbsent(f.worker, &corev1.Namespace{ObjectMeta: named("", fleet.Namespace)})
}

func testJoin(f *fixture) {
	f.run(joinLine+" --labels=region=eu --virtual-node --create-worker-namespaces --job-resources=tfjobs.kubeflow.org", "worker-1 is Active")
	cluster := get(f, f.Hub, remoteCluster())
	if !meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.RemoteClusterActive) {
		f.t.Errorf("join returned with the status %+v", cluster.Status)
	}
	if f.proxy.Tunnels() == 0 {
		f.t.Error("the fleet has no connection through the proxy")
	}

	text := string(get(f, f.Hub, secret()).Data[v1alpha1.KubeConfigSecretKey])
	for _, users := range []string{f.worker.Config.BearerToken, "exec:", "bundle.pem"} {
		if strings.Contains(text, users) {
			f.t.Errorf("the Secret holds the user's %q", users)
		}
	}
	stored := f.stored(f.Hub).Clusters[name]
	if diff := cmp.Diff([]string{f.proxy.URL, "localhost", string(f.worker.Cert)}, []string{stored.ProxyURL, stored.TLSServerName, string(stored.CertificateAuthorityData)}); diff != "" {
		f.t.Error(diff)
	}

	// The worker has no Nodes, so it takes Jobs only if it claims to grow.
	f.Patch(f.Hub, cluster, `{"spec": {"autoscaling": true}}`)
	var again v1alpha1.RemoteCluster
	must(f.t, json.Unmarshal([]byte(f.run(joinLine+" -o json")), &again))
	if diff := cmp.Diff(cluster.Spec, again.Spec); diff != "" || again.Labels["region"] != "eu" || again.Spec.VirtualNode == nil {
		f.t.Errorf("after a second join the labels are %v, and the spec differs by: %s", again.Labels, diff)
	}

	f.Create(f.Hub,
		&corev1.Namespace{ObjectMeta: named("", tenant)},
		&v1alpha1.ClusterQueue{ObjectMeta: named("", tenant), Spec: v1alpha1.ClusterQueueSpec{
			NamespaceSelector: &metav1.LabelSelector{},
			Flavors:           []v1alpha1.Flavor{{Name: "default", Quota: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4")}}},
		}},
		&v1alpha1.LocalQueue{ObjectMeta: named(tenant, "main"), Spec: v1alpha1.LocalQueueSpec{ClusterQueue: tenant}},
		&v1alpha1.ClusterTuning{ObjectMeta: named("", "default"), Spec: v1alpha1.ClusterTuningSpec{Config: v1alpha1.ClusterTuningConfig{QPS: 200}}})
	f.submit("first")
	f.eventually("configuration to arrive", func(ctx context.Context) error {
		return f.worker.Client.Get(ctx, client.ObjectKeyFromObject(tuning()), tuning())
	})
}

func tuning() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: named(fleet.Namespace, "clustertunings.shardfleet.dev")}
}

func newJob(name string, labels map[string]string) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: tenant, Name: name, Labels: labels},
		Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "none"}},
		}}},
	}
}

// submit queues a Job, and waits until its copy has started. No controller ever ends it.
func (f *fixture) submit(name string) {
	f.t.Helper()
	queued := map[string]string{v1alpha1.QueueLabel: "main"}
	f.eventually("the webhook to take Jobs", func(ctx context.Context) error {
		job := newJob(name, queued)
		if err := f.Hub.Client.Create(ctx, job, client.DryRunAll); err != nil || job.Spec.ManagedBy != nil {
			return err
		}
		return errors.New("it left the Job alone")
	})
	f.Create(f.Hub, newJob(name, queued))
	f.eventually(name+" to start on the worker", func(ctx context.Context) error {
		var job batchv1.Job
		if err := f.worker.Client.Get(ctx, client.ObjectKey{Namespace: tenant, Name: name}, &job); err != nil || !ptr.Deref(job.Spec.Suspend, false) {
			return err
		}
		return errors.New("it is suspended")
	})
}

func testPairing(f *fixture) {
	f.refused("join worker-2 --worker-context=cloud", "already joined as worker-1")
	f.refused("join "+name+" --worker-context=other-hub", "worker-1 is another cluster")
	f.refused("leave "+name+" --worker-context=other-hub", "check --worker-context")
	f.refused("leave worker-2 --worker-context=cloud", "reaches worker-1, not worker-2")
	if get(f, f.Hub, remoteCluster()).DeletionTimestamp != nil {
		f.t.Error("a refused leave deleted the RemoteCluster")
	}
}

func testAddress(f *fixture) {
	// The worker is Active when this starts, which must not pass for success.
	f.timesOut(joinLine+" --proxy-url=", "Unreachable", "connection refused", "--server")

	f.run(joinLine + " --server=https://" + f.worker.Addr)
	f.run(joinLine)
	if stored := f.stored(f.Hub).Clusters[name]; stored.Server != "https://"+f.worker.Addr || stored.ProxyURL != "" {
		f.t.Errorf("a later join went back to %s through %q", stored.Server, stored.ProxyURL)
	}
	f.eventually("the fleet to leave the proxy", func(context.Context) error {
		if open := f.proxy.Tunnels(); open > 0 {
			return fmt.Errorf("%d tunnels are open", open)
		}
		return nil
	})
}

func testGitOps(f *fixture) {
	sync := func(cluster *controlplane.Cluster, part string) {
		dir := f.t.TempDir()
		manifests := f.run("join " + name + " --labels=region=us --dry-run -o yaml --only=" + part)
		must(f.t, os.WriteFile(filepath.Join(dir, "manifests.yaml"), []byte(manifests), 0o600))
		must(f.t, cluster.ApplyDir(f.t.Context(), dir))
	}
	f.refused(joinLine+" --credentials-only", "apply the hub's manifest first")
	sync(f.Hub, "hub")
	f.refused(joinLine+" --credentials-only", "apply the worker's manifests first")
	sync(f.worker, "worker")
	if out := f.run(joinLine+" --credentials-only", "worker-1 is Active"); strings.Count(out, "created")+strings.Count(out, "updated") != 1 {
		f.t.Error("it wrote more than the Secret")
	}

	f.awaitRenewals(1)
	sync(f.Hub, "hub")
	sync(f.worker, "worker")
	f.awaitRenewals(1)
	if cluster := get(f, f.Hub, remoteCluster()); cluster.Generation != 1 {
		f.t.Errorf("renewing and syncing changed the spec to %+v", cluster.Spec)
	}
	// So the manifests are what join itself would make.
	if out := f.run(joinLine + " --dry-run"); strings.Count(out, "created")+strings.Count(out, "updated") != 1 {
		f.t.Error("a join would change more than the Secret")
	}
}
