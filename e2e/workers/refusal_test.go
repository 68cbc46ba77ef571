package workers

import (
	"context"
	"errors"
	"fmt"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

func testRefusedDeletion(f *fixture) {
	name := metav1.ObjectMeta{Name: "keep-jobs"}
	binding := &registrationv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: registrationv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name.Name, ValidationActions: []registrationv1.ValidationAction{registrationv1.Deny},
	}}
	f.create(f.worker.Client, binding)
	f.create(f.worker.Client, &registrationv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: registrationv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &registrationv1.MatchResources{ResourceRules: []registrationv1.NamedRuleWithOperations{{RuleWithOperations: registrationv1.RuleWithOperations{
			Operations: []registrationv1.OperationType{registrationv1.Delete},
			Rule:       registrationv1.Rule{APIGroups: []string{"batch"}, APIVersions: []string{"v1"}, Resources: []string{"jobs"}},
		}}}},
		Validations: []registrationv1.Validation{{Expression: "false", Message: password}},
	}})
	bystander := f.addJob(f.worker, "bystander", nil)
	fleettest.Eventually(f.t, "the worker to apply the policy", func(ctx context.Context) error {
		if f.worker.Client.Delete(ctx, bystander, client.DryRunAll) == nil {
			return errors.New("it allows a deletion")
		}
		return nil
	})
	awaitReason := func(reason, text string) {
		f.t.Helper()
		fleettest.Eventually(f.t, "the reason "+reason, func(ctx context.Context) error {
			var cluster v1alpha1.RemoteCluster
			err := f.Hub.Client.Get(ctx, client.ObjectKey{Name: f.worker.Name}, &cluster)
			c := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.RemoteClusterDeletionsAccepted)
			if c == nil || c.Reason != reason || !strings.Contains(c.Message, text) || strings.Contains(c.Message, password) {
				return fmt.Errorf("the condition is %+v, with error %w", c, err)
			}
			return nil
		})
	}

	orphan := f.addOrphan("protected")
	awaitReason(v1alpha1.ReasonDeletionRefused, "/jobs/protected")
	must(f.t, f.worker.Client.Delete(f.t.Context(), binding))
	f.awaitGone(orphan)
	awaitReason(v1alpha1.ReasonNoneRefused, "")
}
