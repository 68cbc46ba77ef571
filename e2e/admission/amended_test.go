package admission_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const (
	managedLabel     = "example.com/managed"
	managedNamespace = "provider-system"
)

// narrow does what managed hubs do: it adds a term, and adds a name to those that a term leaves out.
func narrow(selector *metav1.LabelSelector) (changed bool) {
	for i, term := range selector.MatchExpressions {
		if term.Key == managedLabel {
			return false
		}
		if term.Key == corev1.LabelMetadataName && term.Operator == metav1.LabelSelectorOpNotIn {
			selector.MatchExpressions[i].Values = slices.Concat(term.Values, []string{managedNamespace})
		}
	}
	selector.MatchExpressions = slices.Insert(selector.MatchExpressions, 0, metav1.LabelSelectorRequirement{Key: managedLabel, Operator: metav1.LabelSelectorOpDoesNotExist})
	return true
}

// playManagedHub narrows every entry until the test ends. It returns the number of its writes.
func (h *hub) playManagedHub(t *testing.T) *atomic.Int32 {
	var writes atomic.Int32
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			mutating, validating := &registrationv1.MutatingWebhookConfiguration{}, &registrationv1.ValidatingWebhookConfiguration{}
			name := client.ObjectKey{Name: fleet.Name}
			if h.admin.Get(ctx, name, mutating) != nil || h.admin.Get(ctx, name, validating) != nil {
				return
			}
			changed := map[client.Object]bool{}
			for _, e := range mutating.Webhooks {
				changed[mutating] = narrow(e.NamespaceSelector) || changed[mutating]
			}
			for _, e := range validating.Webhooks {
				changed[validating] = narrow(e.NamespaceSelector) || changed[validating]
			}
			for configuration, is := range changed {
				if is && h.admin.Update(ctx, configuration) == nil {
					writes.Add(1)
				}
			}
		}, 100*time.Millisecond)
	})
	return &writes
}

func (r registration) testAddedTerms(t *testing.T) {
	until, writes := r.watchCoverage(t), r.playManagedHub(t)
	amendedOnce := func(context.Context) error {
		if n := writes.Load(); n != 2 {
			return fmt.Errorf("it has written them %d times", n)
		}
		return nil
	}
	fleettest.Eventually(t, "the hub to amend both configurations", amendedOnce)

	// This one needs entries of its own.
	added := teamQuota("added", "pods", "0")
	added.Spec.Selector.Labels.MatchLabels["tier"] = "gold"
	r.create(t, added)
	until(func(c notices.Coverage) bool {
		if !covers(c, r.quota) {
			t.Errorf("terms that exempt none of its namespaces cost a quota its coverage: %+v", c)
		}
		return covers(c, added)
	})
	fleettest.Consistently(t, 2*time.Second, "the fleet to keep the hub's terms", amendedOnce)
	r.createPod(t, newPod("a"), true)

	r.create(t, teamNamespace("a-2", "a"))
	label := func(value string) {
		fleettest.Must(t, r.tenant.Patch(t.Context(), namespace("a-2"), controlplane.MergePatch(`{"metadata":{"labels":{%q:%s}}}`, managedLabel, value)))
	}
	label(`"true"`)
	r.awaitProblem(t, `exempts namespace "a-2" from ClusterQuota "a" (!`+managedLabel+`)`)
	r.awaitCovered(t, added)
	r.createPod(t, newPod("a"), true)
	fleettest.Eventually(t, "the term to let a pod pass", func(ctx context.Context) error {
		pod := newPod("a-2")
		if err := r.tenant.Create(ctx, pod, client.DryRunAll); err != nil || len(pod.Spec.SchedulingGates) > 0 {
			return fmt.Errorf("it has the gates %v, with error %w", pod.Spec.SchedulingGates, err)
		}
		return nil
	})
	label("null")
	r.awaitCovered(t, r.quota)

	r.create(t, teamNamespace(managedNamespace, "a"))
	r.awaitProblem(t, `exempts namespace "`+managedNamespace+`"`)
	fleettest.Must(t, r.admin.Patch(t.Context(), namespace(managedNamespace), controlplane.MergePatch(`{"metadata":{"labels":{"team":null}}}`)))
	r.awaitCovered(t, r.quota)
	fleettest.Must(t, amendedOnce(t.Context()))
}

func (r registration) testEditedPolicy(t *testing.T) {
	policy := &registrationv1.ValidatingAdmissionPolicy{}
	fleettest.Must(t, r.admin.Get(t.Context(), client.ObjectKey{Name: "shardfleet-pod-gate"}, policy))
	shipped := policy.Spec.DeepCopy()
	store := func(edit func(*registrationv1.ValidatingAdmissionPolicySpec)) {
		before := policy.DeepCopy()
		policy.Spec = *shipped.DeepCopy()
		edit(&policy.Spec)
		fleettest.Must(t, r.admin.Patch(t.Context(), policy, client.MergeFrom(before)))
	}

	store(func(spec *registrationv1.ValidatingAdmissionPolicySpec) { spec.Validations[0].Expression = "true" })
	r.awaitProblem(t, `ValidatingAdmissionPolicy "shardfleet-pod-gate" has been changed`)
	store(func(spec *registrationv1.ValidatingAdmissionPolicySpec) {
		narrow(spec.MatchConstraints.NamespaceSelector)
	})
	r.awaitCovered(t, r.quota)
	store(func(spec *registrationv1.ValidatingAdmissionPolicySpec) {
		spec.MatchConstraints.NamespaceSelector.MatchLabels = labels{"team": "other"}
	})
	r.awaitProblem(t, `exempts namespace "a" from ClusterQuota "a"`)
	store(func(*registrationv1.ValidatingAdmissionPolicySpec) {})
	r.awaitCovered(t, r.quota)
}
