package join

import (
	"encoding/json"
	"maps"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
)

func (f *fixture) expectNoAccount(hub *controlplane.Cluster) {
	f.t.Helper()
	for _, list := range []client.ObjectList{
		&corev1.ServiceAccountList{}, &rbacv1.RoleList{}, &rbacv1.RoleBindingList{}, &rbacv1.ClusterRoleList{}, &rbacv1.ClusterRoleBindingList{},
	} {
		must(f.t, f.worker.Client.List(f.t.Context(), list))
		if text, err := json.Marshal(list); err != nil || strings.Contains(string(text), f.account(hub).Name) {
			f.t.Errorf("the worker's %T still mentions %s (%v)", list, f.account(hub), err)
		}
	}
}

func testLeave(f *fixture) {
	f.run(joinLine + " --context=other-hub --wait=false")
	theirs := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: fleet.Namespace, Name: "theirs",
		Labels: map[string]string{v1alpha1.OriginLabel: "other-hub"}, Annotations: map[string]string{v1alpha1.ConfigHashAnnotation: "0"},
	}}
	f.Create(f.worker, theirs)

	f.timesOut(leaveLine, "JobsRunning", "team-a/first, team-a/second", "--deletion-policy")
	f.awaitRenewals(1) // Its Jobs may run for longer than its token lasts.

	f.run("leave "+name+" --worker-context=down --deletion-policy=Orphan",
		"hub: Secret shardfleet-system/worker-1 deleted", "worker: untouched", f.account(f.Hub).String(), "--origin "+origin, "has left the fleet")
	f.expectAbsent(f.Hub, secret(), remoteCluster())

	f.run(leaveLine+" --origin="+origin,
		"Job team-a/first kept", "Namespace team-a kept", "Namespace shardfleet-system kept, as it holds", "Namespace elsewhere deleted")
	f.expectNoAccount(f.Hub)
	f.expectAbsent(f.worker, tuning())
	get(f, f.worker, newJob("first", nil))
	get(f, f.worker, theirs)
	if out := f.run(leaveLine + " --origin=" + origin); strings.Contains(out, "deleted") {
		f.t.Error("a further leave found more to delete")
	}

	config, err := clientcmd.NewDefaultClientConfig(*f.stored(f.otherHub), nil).ClientConfig()
	must(f.t, err)
	asOtherHub, err := client.New(config, client.Options{})
	must(f.t, err)
	must(f.t, asOtherHub.List(f.t.Context(), &batchv1.JobList{}))
	_, _, err = worker.RequestToken(f.t.Context(), asOtherHub, f.account(f.otherHub), worker.MinTokenLifetime)
	must(f.t, err)
}

func testLastLeave(f *fixture) {
	// A Secret that someone has taken over is no longer join's.
	f.Patch(f.otherHub, secret(), `{"metadata": {"labels": null}}`)
	f.run(leaveLine+" --context=other-hub --origin=other-hub", "Secret shardfleet-system/worker-1 kept", "ConfigMap shardfleet-system/theirs deleted")
	get(f, f.otherHub, secret())
	f.expectNoAccount(f.otherHub)

	namespace := get(f, f.worker, &corev1.Namespace{ObjectMeta: named("", fleet.Namespace)})
	if namespace.DeletionTimestamp == nil {
		f.t.Fatal("the empty namespace was kept")
	}
	f.timesOut(joinLine, "shardfleet-system is still being deleted")
	// The worker runs no namespace controller.
	namespace.Spec.Finalizers = nil
	_, err := f.worker.Clientset.CoreV1().Namespaces().Finalize(f.t.Context(), namespace, metav1.UpdateOptions{})
	must(f.t, err)
}

func testLeaveWithoutFleet(f *fixture) {
	for _, r := range f.Running() {
		r.Kill()
	}
	f.timesOut(joinLine, "no replica has tried", "shardfleet status")

	labels := map[string]string{v1alpha1.OriginLabel: origin, v1alpha1.RemoteClusterUIDLabel: string(get(f, f.Hub, remoteCluster()).UID)}
	unstarted, started := newJob("unstarted", labels), newJob("started", labels)
	unstarted.Spec.Suspend = new(true)
	dependency := func(name string) *corev1.Secret {
		meta := named(started.Namespace, name)
		meta.Labels = map[string]string{v1alpha1.OriginLabel: origin, v1alpha1.DependencyLabel: v1alpha1.DependencyID("Secret", name)}
		return &corev1.Secret{ObjectMeta: meta}
	}
	used, unused := dependency("used"), dependency("unused")
	started.Labels = maps.Clone(labels)
	started.Labels[v1alpha1.UsesLabelPrefix+used.Labels[v1alpha1.DependencyLabel]] = "true"
	f.Create(f.worker, unstarted, started, used, unused)

	f.run(leaveLine, "Job team-a/started kept", "Secret team-a/used kept")
	f.expectAbsent(f.worker, unstarted, unused, tuning())
	f.expectNoAccount(f.Hub)
	get(f, f.worker, started)
	if get(f, f.worker, &corev1.Namespace{ObjectMeta: named("", fleet.Namespace)}).DeletionTimestamp != nil {
		f.t.Error("it deleted a namespace that came from Git")
	}
}
