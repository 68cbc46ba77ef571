package quota

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/shard"
)

// tenant is a ClusterQuota and the namespaces labelled for it, all named after the quota.
type tenant struct {
	t    *testing.T
	hub  client.WithWatch
	name string
}

func newTenant(t *testing.T, env *fleettest.Env, name string) tenant {
	return tenant{t, env.Hub.Client, name}
}

// amounts reads "pods=2 requests.cpu=500m".
func amounts(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for field := range strings.FieldsSeq(text) {
		name, amount, _ := strings.Cut(field, "=")
		list[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

// render is the inverse of amounts, and leaves no doubt about notation.
func render(list corev1.ResourceList) string {
	var fields []string
	for name, amount := range list {
		fields = append(fields, fmt.Sprintf("%s=%dm", name, amount.MilliValue()))
	}
	slices.Sort(fields)
	return strings.Join(fields, " ")
}

func same(what string, got, want corev1.ResourceList) error {
	if render(got) != render(want) {
		return fmt.Errorf("%s is %s, want %s", what, render(got), render(want))
	}
	return nil
}

func (x tenant) create(obj client.Object) {
	x.t.Helper()
	fleettest.Must(x.t, x.hub.Create(x.t.Context(), obj))
}

func (x tenant) delete(obj client.Object) {
	x.t.Helper()
	fleettest.Must(x.t, x.hub.Delete(x.t.Context(), obj))
}

func edit[T client.Object](x tenant, obj T, change func(T)) {
	x.t.Helper()
	fleettest.Must(x.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := x.hub.Get(x.t.Context(), client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}
		change(obj)
		return x.hub.Update(x.t.Context(), obj)
	}))
}

func inParallel(t *testing.T, n, atOnce int, do func(i int) error) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	fleettest.Must(t, group.Wait())
}

func (x tenant) namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": x.name}}}
}

func (x tenant) namespaces(n int) []string {
	x.t.Helper()
	names := make([]string, n)
	inParallel(x.t, n, 16, func(i int) error {
		names[i] = fmt.Sprintf("%s-%d", x.name, i)
		return x.hub.Create(x.t.Context(), x.namespace(names[i]))
	})
	return names
}

// apart creates one namespace on each of the given replicas.
func (x tenant) apart(assignment fleet.Assignment, replicas ...*fleet.Replica) []string {
	x.t.Helper()
	var names []string
	for i := 0; len(names) < len(replicas); i++ {
		if name := fmt.Sprintf("%s-%d", x.name, i); assignment.Owner(shard.NamespaceKey(name)) == replicas[len(names)].Name {
			x.create(x.namespace(name))
			names = append(names, name)
		}
	}
	return names
}

type quotaOption func(*v1alpha1.ClusterQuota)

func audit(q *v1alpha1.ClusterQuota) { q.Spec.Enforcement = v1alpha1.EnforcementAudit }

func (x tenant) newQuota(hard string, options ...quotaOption) *v1alpha1.ClusterQuota {
	quota := &v1alpha1.ClusterQuota{ObjectMeta: metav1.ObjectMeta{Name: x.name}}
	quota.Spec.Selector.Labels = &metav1.LabelSelector{MatchLabels: map[string]string{"team": x.name}}
	quota.Spec.Hard = amounts(hard)
	for _, option := range options {
		option(quota)
	}
	return quota
}

// quota creates the tenant's quota, and waits until it is in force.
func (x tenant) quota(hard string, options ...quotaOption) *v1alpha1.ClusterQuota {
	x.t.Helper()
	quota := x.newQuota(hard, options...)
	x.create(quota)
	x.awaitInForce(quota)
	return quota
}

func (x tenant) editQuota(quota *v1alpha1.ClusterQuota, change quotaOption) {
	x.t.Helper()
	edit(x, quota, change)
	x.awaitInForce(quota)
}

func (x tenant) awaitInForce(quota *v1alpha1.ClusterQuota) {
	x.t.Helper()
	if quota.Spec.Enforcement == v1alpha1.EnforcementAudit {
		x.awaitReason(quota, v1alpha1.ReasonAuditing, "")
	} else {
		x.awaitReason(quota, v1alpha1.ReasonEnforcing, "")
	}
}

// await refreshes quota until check passes.
func (x tenant) await(quota *v1alpha1.ClusterQuota, what string, check func() error) {
	x.t.Helper()
	fleettest.Eventually(x.t, what, func(ctx context.Context) error {
		if err := x.hub.Get(ctx, client.ObjectKeyFromObject(quota), quota); err != nil {
			return err
		}
		return check()
	})
}

func (x tenant) awaitReason(quota *v1alpha1.ClusterQuota, reason, message string) {
	x.t.Helper()
	x.await(quota, "the reason "+reason, func() error {
		c := meta.FindStatusCondition(quota.Status.Conditions, v1alpha1.ClusterQuotaEnforced)
		if c == nil || c.ObservedGeneration != quota.Generation || c.Reason != reason || !strings.Contains(c.Message, message) ||
			(c.Status == metav1.ConditionTrue) != (reason == v1alpha1.ReasonEnforcing) {
			return fmt.Errorf("at generation %d the condition is %+v", quota.Generation, c)
		}
		return nil
	})
}

// awaitUsed also waits for the pods that the total counts to be past the gate.
func (x tenant) awaitUsed(quota *v1alpha1.ClusterQuota, used string) {
	x.t.Helper()
	x.await(quota, "the total", func() error { return same("used", quota.Status.Used, amounts(used)) })
	fleettest.Eventually(x.t, "reserved pods to be released", func(ctx context.Context) error {
		var shares v1alpha1.QuotaShareList
		var waiting corev1.PodList
		err := errors.Join(x.hub.List(ctx, &shares, client.MatchingFields{"metadata.name": quota.Name}), x.hub.List(ctx, &waiting, client.HasLabels{v1alpha1.WaitingLabel}))
		for _, share := range shares.Items {
			for _, r := range share.Status.Reservations {
				if slices.ContainsFunc(waiting.Items, func(pod corev1.Pod) bool { return pod.UID == r.UID }) {
					return fmt.Errorf("a pod in %s is not", share.Namespace)
				}
			}
		}
		return err
	})
}

type podOption func(*corev1.Pod)

func (x tenant) newPod(namespace, name, requests string, options ...podOption) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"team": x.name}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "main", Image: "pause", Resources: corev1.ResourceRequirements{Requests: amounts(requests)}},
		}},
	}
	for _, option := range options {
		option(pod)
	}
	return pod
}

func (x tenant) pod(namespace, name, requests string, options ...podOption) *corev1.Pod {
	x.t.Helper()
	pod := x.newPod(namespace, name, requests, options...)
	x.create(pod)
	return pod
}

func gated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: v1alpha1.QuotaGate})
}

func (x tenant) started(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := x.hub.List(ctx, &pods, client.MatchingLabels{"team": x.name})
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return gated(&pod) }), err
}

// exactlyStarted checks that the named pods, and no others of the tenant, are past the gate.
func (x tenant) exactlyStarted(want ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		pods, err := x.started(ctx)
		var got []string
		for _, pod := range pods {
			got = append(got, pod.Name)
		}
		if slices.Sort(got); err == nil && !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("%v have started, want %v", got, want)
		}
		return err
	}
}

func (x tenant) awaitStarted(want ...string) {
	x.t.Helper()
	fleettest.Eventually(x.t, "pods to start", x.exactlyStarted(want...))
}

func (x tenant) countStarted(want int) func(context.Context) error {
	return func(ctx context.Context) error {
		pods, err := x.started(ctx)
		if err == nil && len(pods) != want {
			return fmt.Errorf("%d pods have started, want %d", len(pods), want)
		}
		return err
	}
}

func (x tenant) awaitEvent(pod *corev1.Pod, reason, message string) {
	x.t.Helper()
	fleettest.Eventually(x.t, "an Event about "+pod.Name, func(ctx context.Context) error {
		events, err := x.events(ctx, pod)
		if err == nil && !slices.ContainsFunc(events, func(e string) bool { return strings.HasPrefix(e, reason+": ") && strings.Contains(e, message) }) {
			return fmt.Errorf("its Events are %q", events)
		}
		return err
	})
}

func (x tenant) events(ctx context.Context, pod *corev1.Pod) (texts []string, err error) {
	var events corev1.EventList
	err = x.hub.List(ctx, &events, client.InNamespace(pod.Namespace), client.MatchingFields{"involvedObject.uid": string(pod.UID)})
	for _, e := range events.Items {
		texts = append(texts, e.Reason+": "+e.Message)
	}
	return texts, err
}

func (x tenant) share(ctx context.Context, namespace string) (*v1alpha1.QuotaShare, error) {
	share := &v1alpha1.QuotaShare{}
	return share, x.hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: x.name}, share)
}

func (x tenant) awaitNoShare(namespace string) {
	x.t.Helper()
	fleettest.Eventually(x.t, "the share to go", func(ctx context.Context) error {
		share, err := x.share(ctx, namespace)
		if err == nil {
			return fmt.Errorf("it is still there: %+v", share.Status)
		}
		return client.IgnoreNotFound(err)
	})
}
