package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const (
	queueName       = "main"
	defaultPriority = 7
)

// tenant is a namespace, and a user who has every right in it and none outside.
type tenant struct {
	t     *testing.T
	env   *fleettest.Env
	name  string
	admin client.Client
	user  client.Client

	mu       sync.Mutex // guards warnings
	warnings []string
}

func newTenant(t *testing.T, env *fleettest.Env, name string) *tenant {
	t.Helper()
	x := &tenant{t: t, env: env, name: name, admin: env.Hub.Client}
	config := rest.CopyConfig(env.Hub.Config)
	config.Impersonate.UserName = name
	config.WarningHandler, config.WarningHandlerWithContext = nil, x
	user, err := client.New(config, client.Options{Scheme: x.admin.Scheme(), Mapper: x.admin.RESTMapper(), Log: logr.New(log.NullLogSink{})})
	fleettest.Must(t, err)
	x.user = user
	x.install(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, &rbacv1.RoleBinding{
		ObjectMeta: x.meta("owner"),
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: name}},
	})
	fleettest.Eventually(t, "the tenant's rights", func(ctx context.Context) error {
		return user.List(ctx, &batchv1.JobList{}, client.InNamespace(name))
	})
	return x
}

func (x *tenant) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.warnings = append(x.warnings, text)
}

func (x *tenant) wasWarned(text string) {
	x.t.Helper()
	x.mu.Lock()
	defer x.mu.Unlock()
	if !slices.ContainsFunc(x.warnings, func(w string) bool { return strings.Contains(w, text) }) {
		x.t.Errorf("no warning says %q: %q", text, x.warnings)
	}
}

func (x *tenant) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: x.name, Name: name}
}

func (x *tenant) install(objects ...client.Object) {
	x.t.Helper()
	for _, obj := range objects {
		fleettest.Must(x.t, x.admin.Create(x.t.Context(), obj))
	}
}

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

// clusterQueue is named after the tenant. Its one flavor adds a node label and a toleration.
func (x *tenant) clusterQueue(runOn v1alpha1.RunOn, cpus string) *v1alpha1.ClusterQueue {
	return &v1alpha1.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: x.name}, Spec: v1alpha1.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{}, RunOn: runOn,
		Flavors: []v1alpha1.Flavor{{
			Name: "spot", Quota: cpu(cpus), NodeLabels: map[string]string{"pool": "spot"},
			Tolerations: []corev1.Toleration{{Key: "spot", Operator: corev1.TolerationOpExists}},
		}},
	}}
}

func (x *tenant) localQueue() *v1alpha1.LocalQueue {
	return &v1alpha1.LocalQueue{ObjectMeta: x.meta(queueName), Spec: v1alpha1.LocalQueueSpec{ClusterQueue: x.name}}
}

// job asks for one CPU in the tenant's queue. Its pod runs for ever.
func (x *tenant) job(name string, edits ...func(*batchv1.Job)) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: x.meta(name)}
	job.Labels = map[string]string{v1alpha1.QueueLabel: queueName}
	job.Spec.Template.Spec = corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers:    []corev1.Container{{Name: "work", Image: "work", Resources: corev1.ResourceRequirements{Requests: cpu("1")}}},
	}
	for _, edit := range edits {
		edit(job)
	}
	return job
}

func (x *tenant) submit(name string, edits ...func(*batchv1.Job)) *batchv1.Job {
	x.t.Helper()
	job := x.job(name, edits...)
	fleettest.Must(x.t, x.user.Create(x.t.Context(), job))
	return job
}

func (x *tenant) tryPatch(obj client.Object, patch string) error {
	return x.user.Patch(x.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch)))
}

func (x *tenant) patch(obj client.Object, patch string) {
	x.t.Helper()
	fleettest.Must(x.t, x.tryPatch(obj, patch))
}

func (x *tenant) adminPatch(obj client.Object, patch string) {
	x.t.Helper()
	fleettest.Must(x.t, x.admin.Patch(x.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (x *tenant) refused(err error, text string) {
	x.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		x.t.Errorf("got %v, want a refusal that says %q", err, text)
	}
}

// await reads obj again until holds is true.
func (x *tenant) await(what string, obj client.Object, holds func() bool) {
	x.t.Helper()
	fleettest.Eventually(x.t, what, func(ctx context.Context) error {
		if err := x.admin.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil || holds() {
			return err
		}
		return fmt.Errorf("it is %+v", obj)
	})
}

var errNoWorkload = errors.New("there is no Workload")

func (x *tenant) workloadOf(ctx context.Context, job client.Object) (*v1alpha1.QueuedWorkload, error) {
	var list v1alpha1.QueuedWorkloadList
	if err := x.admin.List(ctx, &list, client.InNamespace(x.name)); err != nil {
		return nil, err
	}
	for i := range list.Items {
		if list.Items[i].Spec.Job.UID == job.GetUID() {
			return &list.Items[i], nil
		}
	}
	return nil, errNoWorkload
}

type workload = v1alpha1.QueuedWorkload

func (x *tenant) awaitWorkload(what string, job client.Object, holds func(*workload) bool) (w *workload) {
	x.t.Helper()
	fleettest.Eventually(x.t, fmt.Sprintf("the Workload of %s to be %s", job.GetName(), what), func(ctx context.Context) (err error) {
		if w, err = x.workloadOf(ctx, job); err != nil || holds(w) {
			return err
		}
		return fmt.Errorf("its obstacle is %+v, its assignment %+v and its status %+v", w.Spec.Obstacle, w.Status.Assignment, w.Status)
	})
	return w
}

func queued(w *workload) bool { return w.Spec.ClusterQueue != "" }

func (x *tenant) lacksWorkload(job client.Object) func(context.Context) error {
	return func(ctx context.Context) error {
		if _, err := x.workloadOf(ctx, job); !errors.Is(err, errNoWorkload) {
			return errors.Join(err, fmt.Errorf("%s may have a Workload", job.GetName()))
		}
		return nil
	}
}

func (x *tenant) awaitEvent(job client.Object, reason, text string) {
	x.t.Helper()
	fleettest.Eventually(x.t, fmt.Sprintf("one Event %s that says %q", reason, text), func(ctx context.Context) error {
		var events corev1.EventList
		err := x.admin.List(ctx, &events, client.InNamespace(x.name), client.MatchingFields{"involvedObject.uid": string(job.GetUID()), "reason": reason})
		if err != nil || len(events.Items) == 1 && strings.Contains(events.Items[0].Message, text) {
			return err
		}
		return fmt.Errorf("there are %+v", events.Items)
	})
}

func (x *tenant) awaitRunning(job *batchv1.Job, pods int32) {
	x.t.Helper()
	x.await(fmt.Sprintf("%s to run %d pods", job.Name, pods), job, func() bool {
		return !*job.Spec.Suspend && job.Status.Ready != nil && *job.Status.Ready == pods && job.Status.Active == pods
	})
}

func condition(job *batchv1.Job, kind batchv1.JobConditionType) *batchv1.JobCondition {
	for i, c := range job.Status.Conditions {
		if c.Type == kind && c.Status == corev1.ConditionTrue {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}

func (x *tenant) awaitWebhook() {
	x.t.Helper()
	fleettest.Eventually(x.t, "the webhook to be called", func(ctx context.Context) error {
		job := x.job("probe")
		if err := x.user.Create(ctx, job, client.DryRunAll); err != nil || job.Spec.ManagedBy != nil || *job.Spec.Suspend {
			return err
		}
		return errors.New("the Job is as it was written")
	})
}
