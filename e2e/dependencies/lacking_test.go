package dependencies

import (
	"context"
	"errors"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
)

func testLacking(f *fixture) {
	f.tenant()
	f.allowSecrets()
	f.configMap(f.Hub, "settings", "hub")
	registry := f.secret("registry", false)
	job := f.newJob("train", `imagePullSecrets: [{name: registry}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}},
		{name: settings, configMap: {name: settings}}, {name: more, configMap: {name: more}}]`)
	job.Annotations = nil
	f.Create(f.Hub, job)
	for _, worker := range f.Workers {
		f.awaitRefusal(job, worker.Name, `ConfigMap "more" (not on the hub`, `PersistentVolumeClaim "data" (never copied`,
			`Secret "registry" (not exported`, "label secret NAME shardfleet.dev/export=true")
	}

	f.configMap(f.Hub, "more", "hub")
	f.Patch(f.Hub, registry, `{"metadata":{"labels":{%q:"true"}}}`, v1alpha1.ExportLabel)
	home := f.Workers[1]
	f.apply(home, `{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, f.name)
	f.apply(home, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	f.awaitWorkload(job, "to go where its claim is", func(w *v1alpha1.QueuedWorkload) bool {
		a := w.Status.Assignment
		return a != nil && a.CopyUID != "" && a.Cluster.Name == home.Name
	})
	// The worker that declined it was given nothing.
	f.awaitGone(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.name}})
}

func testNoEviction(f *fixture) {
	f.tenant()
	f.Patch(f.Hub, &v1alpha1.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: f.name}},
		`{"spec":{"preemption":{"withinQueue":"LowerPriority"},"flavors":[{"name":"any","quota":{"cpu":"100m"}}]}}`)
	f.apply(f.Hub, `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 5}`)
	running := f.start("running", "")
	urgent := f.submit("urgent", withSettings+", priorityClassName: urgent")
	f.awaitRefusal(urgent, `ConfigMap "settings"`)
	if w := f.awaitWorkload(running, "to run", started); w.Status.Attempt != 1 || w.Status.Assignment.Eviction != nil {
		f.t.Errorf("a Job was evicted for one that cannot start: %+v", w.Status)
	}
	f.configMap(f.Hub, "settings", "hub")
	f.awaitWorkload(urgent, "to run", started)
}

func testSecrets(f *fixture) {
	const withKey = `volumes: [{name: key, secret: {secretName: key}}]`
	f.tenant()
	key := f.secret("key", true)
	first := f.submit("first", withKey)
	f.awaitRefusal(first, `Secret "key"`, "exportSecrets.enabled=true")
	f.allowSecrets()
	f.awaitWorkload(first, "to run", started)

	f.apply(f.Hub, `{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
		metadata: {name: token, labels: {shardfleet.dev/export: "true"}, annotations: {kubernetes.io/service-account.name: default}}}`)
	f.awaitRefusal(f.submit("token", `volumes: [{name: token, secret: {secretName: token}}]`), `Secret "token" (a token`)

	// Once the label is gone, no later Job gets what the first was given.
	f.Patch(f.Hub, key, `{"metadata":{"labels":null}}`)
	f.awaitRefusal(f.submit("second", withKey), `Secret "key" (not exported`)
	given := get[corev1.Secret](f, "key")
	third := f.submit("third", `volumes: [{name: key, secret: {secretName: key, optional: true}}]`)
	f.awaitRefusal(third, `Secret "key" (not exported`, "wait for the Jobs that were given it")
	f.expectUnchanged(given)
	f.cancel(first)
	f.awaitWorkload(third, "to run", started)
	f.awaitEvent(third, "NotCopied", `Secret "key" (not exported`)
	f.awaitGone(given)
}

func testDefaultAccount(f *fixture) {
	setPulls := func(cluster *controlplane.Cluster, pulls string) {
		f.eventually("the default account", func(ctx context.Context) error {
			account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: "default"}}
			return cluster.Client.Patch(ctx, account, controlplane.MergePatch(`{"imagePullSecrets":%s}`, pulls))
		})
	}
	expectPulls := func(job string, want ...corev1.LocalObjectReference) {
		if got := get[batchv1.Job](f, job).Spec.Template.Spec.ImagePullSecrets; !slices.Equal(got, want) {
			f.t.Errorf("the copy %s has the pull secrets %v, want %v", job, got, want)
		}
	}
	f.tenant()
	f.allowSecrets()
	registry := f.secret("registry", true)
	f.awaitWorkload(f.submit("own", "serviceAccountName: default, imagePullSecrets: [{name: registry}]"), "to run", started)
	unexported := f.secret("mirror", false)
	setPulls(f.Hub, `[{"name":"mirror"},{"name":"absent"}]`)
	job := f.submit("train", "")
	f.awaitRefusal(job, `lacks Secret "mirror" (not exported`)
	f.Patch(f.Hub, unexported, `{"metadata":{"labels":{%q:"true"}}}`, v1alpha1.ExportLabel)
	f.awaitWorkload(job, "to run", started)
	expectPulls("train", corev1.LocalObjectReference{Name: get[corev1.Secret](f, "mirror").Name})
	expectPulls("own", corev1.LocalObjectReference{Name: registry.GetName()})

	setPulls(f.worker, `[{"name":"local"}]`)
	f.start("local", "")
	expectPulls("local")
}

func testSystemNamespace(f *fixture) {
	f.name = "kube-addons"
	f.tenant()
	settings := f.configMap(f.Hub, "settings", "hub")
	job := f.submit("train", withSettings)
	f.awaitRefusal(job, `ConfigMap "settings", Namespace "kube-addons" (nothing is copied to a system namespace`)

	f.apply(f.worker, `{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, f.name)
	f.awaitRefusal(job, `lacks ConfigMap "settings" (nothing is copied to a system namespace`)
	f.awaitGone(settings)
}

func testOldAccount(f *fixture) {
	f.worker = f.Workers[1]
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "shardfleet-worker"}}
	f.decode(&role.Rules, `[{apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]},
		{apiGroups: [""], resources: [nodes], verbs: [list, watch]}, {apiGroups: [""], resources: [events], verbs: [list]},
		{apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, patch, delete]},
		{apiGroups: [""], resources: [configmaps, persistentvolumeclaims], verbs: [get]}]`)
	must(f.t, f.worker.Client.Update(f.t.Context(), role))
	f.eventually("the role to apply", func(ctx context.Context) error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:shardfleet-system:shardfleet", ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Resource: "namespaces"},
		}}
		if err := f.worker.Client.Create(ctx, review); err != nil || !review.Status.Allowed {
			return err
		}
		return errors.New("it may still create namespaces")
	})

	f.tenant()
	f.configMap(f.Hub, "settings", "hub")
	f.apply(f.Hub, `{apiVersion: v1, kind: Service, metadata: {name: ranks}, spec: {clusterIP: None, selector: {job-name: train}}}`)
	f.awaitRefusal(f.submit("plain", ""), `Namespace "`+f.name, "shardfleet join again, with --create-worker-namespaces")
	f.apply(f.worker, `{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, f.name)
	job := f.submit("train", withSettings+`, imagePullSecrets: [{name: registry}], schedulingGates: [{name: example.com/hold}]`)
	f.awaitRefusal(job, `ConfigMap "settings"`, "shardfleet join again, with --copy-configmaps")

	// With the object made by hand it starts, as it used to, and is told what could not be checked.
	f.configMap(f.worker, "settings", "worker")
	f.awaitEvent(job, "NotCopied", `Service "ranks"`, "shardfleet join again")
	f.awaitEvent(job, "NotReady", `Secret "registry"`, "shardfleet join again")
}
