package dependencies

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
)

const withSettings = `volumes: [{name: settings, configMap: {name: settings}}]`

func testFollowing(f *fixture) {
	f.tenant()
	f.allowSecrets()
	f.configMap(f.Hub, "settings", "fast")
	f.configMap(f.Hub, "kube-root-ca.crt", "hub")
	f.secret("key", true)
	f.secret("registry", true)
	f.apply(f.Hub, `{apiVersion: v1, kind: ServiceAccount, automountServiceAccountToken: false, imagePullSecrets: [{name: registry}], secrets: [{name: token}],
		metadata: {name: trainer, annotations: {eks.amazonaws.com/role-arn: admin}, labels: {azure.workload.identity/use: "true"}}}`)
	f.apply(f.Hub, `{apiVersion: v1, kind: Service, metadata: {name: ranks}, spec: {clusterIP: None, selector: {job-name: train}}}`)
	f.apply(f.Hub, `{apiVersion: v1, kind: Service, metadata: {name: board, annotations: {external-dns.alpha.kubernetes.io/hostname: example.com}},
		spec: {type: LoadBalancer, externalIPs: [192.0.2.1], selector: {batch.kubernetes.io/job-name: train}, ports: [{port: 80}]}}`)
	others := f.apply(f.Hub, `{apiVersion: v1, kind: Service, metadata: {name: others}, spec: {clusterIP: None, selector: {job-name: other}}}`)
	alias := f.apply(f.Hub, `{apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {type: ExternalName, externalName: example.com, selector: {job-name: train}}}`)

	job := f.start("train", `serviceAccountName: trainer, volumes: [{name: all, projected: {sources: [
		{configMap: {name: settings}}, {configMap: {name: kube-root-ca.crt}}, {configMap: {name: absent, optional: true}}, {secret: {name: key}}]}}]`)

	settings, key, account := get[corev1.ConfigMap](f, "settings"), get[corev1.Secret](f, "key"), get[corev1.ServiceAccount](f, "trainer")
	ranks, board := get[corev1.Service](f, "ranks"), get[corev1.Service](f, "board")
	made := []client.Object{settings, key, get[corev1.Secret](f, "registry"), account, ranks, board}
	if settings.Data["value"] != "fast" || string(key.Data["value"]) != password {
		f.t.Errorf("the worker has %v and %q", settings.Data, key.Data)
	}
	if *account.AutomountServiceAccountToken || len(account.Secrets) > 0 || len(account.ImagePullSecrets) != 1 {
		f.t.Errorf("the account is %+v", account)
	}
	if spec := board.Spec; spec.Type != corev1.ServiceTypeClusterIP || len(spec.ExternalIPs) > 0 || spec.Ports[0].NodePort != 0 || ranks.Spec.ClusterIP != corev1.ClusterIPNone {
		f.t.Errorf("the Services are %+v and %+v", spec, ranks.Spec)
	}
	for _, obj := range made {
		if len(obj.GetLabels()) != 2 || len(obj.GetAnnotations()) != 1 {
			f.t.Errorf("%s has more than the fleet's metadata: %v, %v", obj.GetName(), obj.GetLabels(), obj.GetAnnotations())
		}
	}
	authority := settings.DeepCopy()
	authority.Name = "kube-root-ca.crt"
	f.awaitGone(others, alias, authority)
	f.awaitEvent(job, "NotCopied", `Service "alias"`)

	// They go when the Job ends, although its copy is kept.
	var pods corev1.PodList
	must(f.t, f.worker.Client.List(f.t.Context(), &pods, client.InNamespace(f.name)))
	must(f.t, f.worker.Client.Status().Patch(f.t.Context(), &pods.Items[0], controlplane.MergePatch(`{"status":{"phase":"Succeeded","conditions":null}}`)))
	f.awaitGone(made...)
	get[batchv1.Job](f, job.Name)
}

func testSharing(f *fixture) {
	f.tenant()
	onHub := f.configMap(f.Hub, "settings", "old")
	const service = `{apiVersion: v1, kind: Service, metadata: {name: ranks}, spec: {clusterIP: %q, selector: {app: any}, ports: [{port: 80}]}}`
	ranks := f.apply(f.Hub, service, "")
	first := f.start("first", withSettings+", subdomain: ranks")

	f.Patch(f.Hub, onHub, `{"data":{"value":null,"other":"new"}}`)
	f.remove(f.Hub, ranks)
	f.apply(f.Hub, service, "None")
	second := f.start("second", withSettings+", subdomain: ranks")
	settings, headless := get[corev1.ConfigMap](f, "settings"), get[corev1.Service](f, "ranks")
	if len(settings.Data) != 1 || settings.Data["other"] != "new" || headless.Spec.ClusterIP != corev1.ClusterIPNone {
		f.t.Errorf("the second Job started with %v and %+v", settings.Data, headless.Spec)
	}

	// An edit has the copy revised, which must not cost it its labels.
	f.Patch(f.Hub, first, `{"metadata":{"labels":{"edited":"true"}}}`)
	f.eventually("the edit", func(context.Context) error {
		if get[batchv1.Job](f, first.Name).Labels["edited"] == "" {
			return errors.New("the copy lacks it")
		}
		return nil
	})
	f.cancel(second)
	f.expectUnchanged(settings, headless)
	f.cancel(first)
	f.awaitGone(settings, headless)
}

func testWorkersOwn(f *fixture) {
	f.tenant()
	f.apply(f.worker, `{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, f.name)
	for _, name := range []string{"local", "foreign", "adopted"} {
		f.configMap(f.Hub, name, "hub")
	}
	local := f.configMap(f.worker, "local", "worker")
	foreign := f.apply(f.worker, `{apiVersion: v1, kind: ConfigMap, metadata: {name: foreign, labels: {%s: another-hub, %s: %s}}}`,
		v1alpha1.OriginLabel, v1alpha1.DependencyLabel, v1alpha1.DependencyID("ConfigMap", "foreign"))
	key := f.apply(f.worker, `{apiVersion: v1, kind: Secret, metadata: {name: key}}`)

	job := f.start("train", `volumes: [{name: all, projected: {sources: [
		{configMap: {name: local}}, {configMap: {name: foreign}}, {configMap: {name: adopted}}, {secret: {name: key}}]}}]`)
	adopted := get[corev1.ConfigMap](f, "adopted")
	clone := &corev1.ConfigMap{}
	clone.Namespace, clone.Name, clone.Labels = f.name, "clone", adopted.Labels
	f.Create(f.worker, clone)
	f.Patch(f.worker, adopted, `{"metadata":{"labels":{%q:null}}}`, v1alpha1.DependencyLabel)
	f.cancel(job)
	f.expectUnchanged(local, foreign, key, adopted, clone)
}

func testAnotherHubsJob(f *fixture) {
	f.tenant()
	f.configMap(f.Hub, "settings", "hub")
	ours := f.start("ours", withSettings)
	settings := get[corev1.ConfigMap](f, "settings")
	theirs := f.newJob("theirs", withSettings)
	theirs.Labels = map[string]string{v1alpha1.OriginLabel: "another-hub", v1alpha1.UsesLabelPrefix + settings.Labels[v1alpha1.DependencyLabel]: "true"}
	f.Create(f.worker, theirs)

	f.cancel(ours)
	f.expectUnchanged(settings)
	f.remove(f.worker, theirs)
	f.awaitGone(settings)
}

// The deletion is held on its way, as that of a former owner can be.
func testStartDuringCollection(f *fixture) {
	f.tenant()
	f.configMap(f.Hub, "settings", "hub")
	first := f.start("first", withSettings)
	before := get[corev1.ConfigMap](f, "settings")

	var sent atomic.Bool
	heal := sync.OnceFunc(f.front.Inject(proxy.Fault{Hang: true, Matches: func(r *http.Request) bool {
		held := r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "/"+f.name+"/configmaps/settings")
		sent.CompareAndSwap(false, held)
		return held
	}}))
	defer heal()
	f.cancel(first)
	f.eventually("the deletion to be sent", func(context.Context) error {
		if !sent.Load() {
			return errors.New("it is not")
		}
		return nil
	})

	f.start("second", withSettings)
	after := get[corev1.ConfigMap](f, "settings")
	if heal(); after.UID != before.UID {
		f.t.Error("the deletion was not held")
	}
	f.expectUnchanged(after)
}

func testPriorityClass(f *fixture) {
	f.tenant()
	const class = `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %s}, value: 5}`
	f.apply(f.Hub, class, "hub-only")
	f.apply(f.Hub, class, "everywhere")
	f.apply(f.worker, class, "everywhere")
	f.awaitEvent(f.start("without", "priorityClassName: hub-only"), "NotCopied", `PriorityClass "hub-only"`)
	f.start("with", "priorityClassName: everywhere")
	for name, want := range map[string]string{"without": "", "with": "everywhere"} {
		if got := get[batchv1.Job](f, name).Spec.Template.Spec.PriorityClassName; got != want {
			f.t.Errorf("the copy %s has the class %q", name, got)
		}
	}
}

func testPodSecurity(f *fixture) {
	const enforce = "pod-security.kubernetes.io/enforce"
	f.tenant()
	onHub := &corev1.Namespace{}
	onHub.Name = f.name
	f.Patch(f.Hub, onHub, `{"metadata":{"labels":{%q:"privileged","istio-injection":"enabled"}}}`, enforce)
	f.start("train", "")
	if labels := get[corev1.Namespace](f, f.name).Labels; labels[enforce] != "privileged" || labels["istio-injection"] != "" {
		f.t.Errorf("the namespace has %v", labels)
	}

	f.Patch(f.Hub, onHub, `{"metadata":{"labels":{%q:"restricted"}}}`, enforce)
	f.eventually("the level to rise", func(context.Context) error {
		if level := get[corev1.Namespace](f, f.name).Labels[enforce]; level != "restricted" {
			return fmt.Errorf("it is %s", level)
		}
		return nil
	})
	f.Patch(f.Hub, onHub, `{"metadata":{"labels":{%q:"privileged"}}}`, enforce)
	f.expectUnchanged(get[corev1.Namespace](f, f.name))
}

func testHandover(f *fixture) {
	f.tenant()
	f.configMap(f.Hub, "settings", "hub")
	job := f.start("train", withSettings)
	settings := get[corev1.ConfigMap](f, "settings")

	f.Stop(f.Running()[0])
	f.Settle(f.Launch(fleet.ReplicaSpec{Name: fleet.ReplicaName(1), Flags: []string{"--collect-interval=0"}}))
	f.expectUnchanged(settings)
	f.cancel(job)
	f.awaitGone(settings)
}

// Collection is slowed, so that it would lose a race with the end of the connection.
func testLeaving(f *fixture) {
	f.tenant()
	f.allowSecrets()
	key := f.secret("key", true)
	f.start("train", `volumes: [{name: key, secret: {secretName: key}}]`)
	defer f.front.Inject(proxy.Fault{Latency: time.Second, Matches: func(r *http.Request) bool {
		return strings.Contains(r.URL.Path, "/"+f.name+"/secrets")
	}})()

	cluster := &v1alpha1.RemoteCluster{}
	cluster.Name = f.worker.Name
	f.Patch(f.Hub, cluster, `{"spec":{"deletionPolicy":"Evict"}}`)
	f.remove(f.Hub, cluster)
	f.eventually("the RemoteCluster to go", func(ctx context.Context) error {
		if err := f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(cluster), cluster); err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("its conditions are %+v", cluster.Status.Conditions)
	})
	if err := f.worker.Client.Get(f.t.Context(), client.ObjectKeyFromObject(key), key); !apierrors.IsNotFound(err) {
		f.t.Errorf("reading the worker's Secret gives %v", err)
	}
}
