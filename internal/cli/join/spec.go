package join

import (
	"fmt"

	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Spec is what a worker is to be: all that its manifests depend on, beside the hub's ID. Whatever
// it leaves out stays as an earlier join made it.
type Spec struct {
	// Name and Labels are the RemoteCluster's.
	Name   string
	Labels map[string]string
	// VirtualNode says whether the hub shows the worker as a Node.
	VirtualNode *bool
	Rights      Rights
}

// Validate makes no request.
func (s Spec) Validate() error {
	if err := ValidateName(s.Name); err != nil {
		return err
	}
	if err := metav1validation.ValidateLabels(s.Labels, field.NewPath("--labels")).ToAggregate(); err != nil {
		return err
	}
	return s.Rights.validate()
}

// ValidateName checks that name can be a RemoteCluster's, and so also a Secret's and a label's value.
func ValidateName(name string) error {
	if len(name) > validation.LabelValueMaxLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%.80q cannot be a worker's name: use up to 63 lower-case letters, digits, '-' and '.', with a letter or digit at each end", name)
	}
	return nil
}

func (s Spec) applyTo(cluster *v1alpha1.RemoteCluster, secret string) {
	cluster.Labels = labels.Merge(cluster.Labels, s.Labels)
	cluster.Spec.KubeConfig = &v1alpha1.KubeConfigSource{SecretName: secret, RenewToken: true}
	switch {
	case s.VirtualNode == nil:
	case !*s.VirtualNode:
		cluster.Spec.VirtualNode = nil
	case cluster.Spec.VirtualNode == nil:
		cluster.Spec.VirtualNode = &v1alpha1.VirtualNode{}
	}
}
