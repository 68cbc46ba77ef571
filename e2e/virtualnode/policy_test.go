package virtualnode

import (
	"context"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

func testConfinement(f *fixture) {
	config := rest.CopyConfig(f.Hub.Config)
	var err error
	config.BearerToken, err = f.Hub.Token(f.t.Context(), fleet.Namespace, fleet.Name)
	must(f.t, err)
	account, err := client.New(config, client.Options{DryRun: new(true), Log: klog.Background()})
	must(f.t, err)

	const name = "shardfleet-real"
	must(f.t, f.Hub.Client.Create(f.t.Context(), node(name)))
	adopt := client.RawPatch(types.MergePatchType,
		[]byte(`{"metadata": {"ownerReferences": [{"apiVersion": "shardfleet.dev/v1alpha1", "kind": "RemoteCluster", "name": "real", "uid": "1"}]}}`))
	lease := nodeLease()
	lease.Name = "hub-node-1"
	for what, write := range map[string]func(context.Context) error{
		"making a Node":      func(ctx context.Context) error { return account.Create(ctx, node("other")) },
		"adopting one":       func(ctx context.Context) error { return account.Patch(ctx, node(name), adopt) },
		"writing its status": func(ctx context.Context) error { return account.Status().Patch(ctx, node(name), adopt) },
		"deleting it":        func(ctx context.Context) error { return account.Delete(ctx, node(name)) },
		"making a Lease":     func(ctx context.Context) error { return account.Create(ctx, lease.DeepCopy()) },
	} {
		fleettest.Eventually(f.t, what+" to be denied", func(ctx context.Context) error {
			if err := write(ctx); err == nil || !strings.Contains(err.Error(), "only virtual nodes") {
				return fmt.Errorf("it gives the error %w", err)
			}
			return nil
		})
	}
	must(f.t, f.Hub.Client.Delete(f.t.Context(), node(name)))
}

func testRejected(f *fixture) {
	name := metav1.ObjectMeta{Name: "no-paint"}
	must(f.t, f.Hub.Client.Create(f.t.Context(), &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"nodes"}},
		}}}},
		Validations: []admissionv1.Validation{{Expression: "!object.metadata.?labels.orValue({}).exists(key, key.endsWith('paint'))", Message: "no paint here"}},
	}}))
	must(f.t, f.Hub.Client.Create(f.t.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}))
	const paint = `{"metadata": {"labels": {"paint": "red"}}}`
	fleettest.Eventually(f.t, "the policy to apply", func(ctx context.Context) error {
		err := f.Hub.Client.Patch(ctx, node(virtualName), client.RawPatch(types.MergePatchType, []byte(paint)), client.DryRunAll)
		return same(true, err != nil)
	})
	f.Patch(f.worker, node("small"), paint)
	f.Patch(f.worker, node("large"), paint)
	f.awaitCondition(v1alpha1.RemoteClusterNodePublished, metav1.ConditionFalse, v1alpha1.ReasonNodeRejected, "no paint here")

	// The rest goes on.
	placeholder := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.Namespace, Name: v1alpha1.PlaceholderPrefix + workerName}}
	evicted := await(f, placeholder, "the placeholder to run", func(pod *corev1.Pod) error { return same(corev1.PodRunning, pod.Status.Phase) })
	must(f.t, f.Hub.Client.Delete(f.t.Context(), evicted))
	await(f, placeholder, "another placeholder", func(pod *corev1.Pod) error { return same(true, pod.UID != evicted.UID) })
	f.heartbeat("large", corev1.ConditionFalse, f.awaitRenewal().Spec.RenewTime.Time)
	await(f, node(virtualName), "allocatable to fall", func(n *corev1.Node) error { return same("4", n.Status.Allocatable.Cpu().String()) })
	f.heartbeat("large", corev1.ConditionTrue, f.awaitRenewal().Spec.RenewTime.Time)
	f.Patch(f.worker, node("large"), `{"metadata": {"labels": {"paint": null}}}`)
	f.awaitCondition(v1alpha1.RemoteClusterNodePublished, metav1.ConditionTrue, v1alpha1.ReasonPublished, "")
}
