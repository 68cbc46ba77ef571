package uninstall

import (
	"context"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/webhook/registrar"
)

var configuration = client.ObjectKey{Name: registrar.ConfigurationName}

// removeChecks comes before removeGating, as some of the checks refuse a pod that lacks the gate.
func (u *uninstaller) removeChecks(ctx context.Context) (changed bool, err error) {
	names, err := registrar.BindingNames()
	if err != nil {
		return false, err
	}
	for _, name := range names {
		removed, err := u.remove(ctx, "ValidatingAdmissionPolicyBinding", &registrationv1.ValidatingAdmissionPolicyBinding{}, client.ObjectKey{Name: name})
		if changed = changed || removed; err != nil {
			return changed, err
		}
	}
	removed, err := u.remove(ctx, "ValidatingWebhookConfiguration", &registrationv1.ValidatingWebhookConfiguration{}, configuration)
	return changed || removed, err
}

func (u *uninstaller) removeGating(ctx context.Context) (bool, error) {
	return u.remove(ctx, "MutatingWebhookConfiguration", &registrationv1.MutatingWebhookConfiguration{}, configuration)
}

// removeLogs comes before the replicas stop, as no namespace can be deleted while an APIService does not answer.
func (u *uninstaller) removeLogs(ctx context.Context) (bool, error) {
	return u.remove(ctx, "APIService", &apiregistrationv1.APIService{}, client.ObjectKey{Name: v1alpha1.LogsAPIService})
}
