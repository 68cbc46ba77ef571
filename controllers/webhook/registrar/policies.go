package registrar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/charts"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingadmissionpolicies;validatingadmissionpolicybindings,verbs=list;watch

// The policies exempt whoever has this verb, which means nothing else to the API server.
// +kubebuilder:rbac:groups=shardfleet.dev,resources=clusterquotas,verbs=bypass

const (
	// policyLabel is on the policies and bindings without which a tenant could get round a quota. A
	// release that changes one gives the label a new value, and older replicas then do not compare its text.
	policyLabel = "shardfleet.dev/policy"
	// manifestNamespace stands for the fleet's in the manifests.
	manifestNamespace = "shardfleet-system"
)

// policySet is objects that have policyLabel.
type policySet struct {
	policies []*registrationv1.ValidatingAdmissionPolicy
	bindings []*registrationv1.ValidatingAdmissionPolicyBinding
}

// shippedPolicies returns those of this release's manifests.
func shippedPolicies(fleetNamespace string) (policySet, error) {
	var set policySet
	paths, err := fs.Glob(charts.Policies, "shardfleet/manifests/hub/*")
	for _, path := range paths {
		text, err := charts.Policies.ReadFile(path)
		for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(string(text))); err == nil; {
			var document runtime.RawExtension
			if err = decoder.Decode(&document); err == nil {
				// Replaced in JSON, as the chart does, where a namespace called 123 is still a string.
				err = set.add([]byte(strings.ReplaceAll(string(document.Raw), manifestNamespace, fleetNamespace)))
			}
		}
		if !errors.Is(err, io.EOF) {
			return set, fmt.Errorf("reading %s: %w", path, err)
		}
	}
	return set, err
}

// BindingNames names the bindings of the policies that guard quotas.
func BindingNames() ([]string, error) {
	set, err := shippedPolicies(manifestNamespace)
	names := make([]string, len(set.bindings))
	for i, binding := range set.bindings {
		names[i] = binding.Name
	}
	return names, err
}

func (s *policySet) add(document []byte) error {
	var head metav1.PartialObjectMetadata
	if err := json.Unmarshal(document, &head); err != nil || !metav1.HasLabel(head.ObjectMeta, policyLabel) {
		return err
	}
	if head.Kind == "ValidatingAdmissionPolicy" {
		policy := &registrationv1.ValidatingAdmissionPolicy{}
		s.policies = append(s.policies, policy)
		return json.Unmarshal(document, policy)
	}
	binding := &registrationv1.ValidatingAdmissionPolicyBinding{}
	s.bindings = append(s.bindings, binding)
	return json.Unmarshal(document, binding)
}

func (r *Registrar) policies() listwatch.Source[*registrationv1.ValidatingAdmissionPolicy] {
	return listwatch.Of(r.client, &registrationv1.ValidatingAdmissionPolicy{}, client.HasLabels{policyLabel})
}

func (r *Registrar) bindings() listwatch.Source[*registrationv1.ValidatingAdmissionPolicyBinding] {
	return listwatch.Of(r.client, &registrationv1.ValidatingAdmissionPolicyBinding{}, client.HasLabels{policyLabel})
}

func (r *Registrar) checkPolicies(ctx context.Context) ([]amendment, error) {
	policies, _, policiesErr := r.policies().List(ctx)
	bindings, _, bindingsErr := r.bindings().List(ctx)
	if err := cmp.Or(policiesErr, bindingsErr); err != nil {
		return nil, fmt.Errorf("reading admission policies: %w", err)
	}
	return r.shipped.compare(policySet{policies, bindings})
}

// compare fails unless stored has each of the set's objects, with no change but terms added to its namespace selector.
func (s policySet) compare(stored policySet) ([]amendment, error) {
	var found []amendment
	for _, own := range s.policies {
		const kind = "ValidatingAdmissionPolicy"
		i := slices.IndexFunc(stored.policies, func(p *registrationv1.ValidatingAdmissionPolicy) bool { return p.Name == own.Name })
		if i < 0 {
			return nil, installationError{kind, own.Name, "is missing"}
		}
		if stored.policies[i].Labels[policyLabel] != own.Labels[policyLabel] {
			continue
		}
		spec := stored.policies[i].Spec
		a, narrows := amendMatch(spec.MatchConstraints, own.Spec.MatchConstraints)
		if spec.MatchConstraints = own.Spec.MatchConstraints; !narrows || !equality.Semantic.DeepEqual(spec, own.Spec) {
			return nil, installationError{kind, own.Name, "has been changed"}
		}
		found = append(found, a)
	}
	for _, own := range s.bindings {
		const kind = "the binding of ValidatingAdmissionPolicy"
		i := slices.IndexFunc(stored.bindings, func(b *registrationv1.ValidatingAdmissionPolicyBinding) bool { return b.Name == own.Name })
		if i < 0 {
			return nil, installationError{kind, own.Spec.PolicyName, "is missing"}
		}
		if stored.bindings[i].Labels[policyLabel] != own.Labels[policyLabel] {
			continue
		}
		spec := stored.bindings[i].Spec
		a, narrows := amendMatch(spec.MatchResources, own.Spec.MatchResources)
		denies := slices.Contains(spec.ValidationActions, registrationv1.Deny)
		spec.MatchResources, spec.ValidationActions = own.Spec.MatchResources, own.Spec.ValidationActions
		if !narrows || !denies || !equality.Semantic.DeepEqual(spec, own.Spec) {
			return nil, installationError{kind, own.Spec.PolicyName, "has been changed"}
		}
		found = append(found, a)
	}
	return found, nil
}

func amendMatch(stored, own *registrationv1.MatchResources) (amendment, bool) {
	stored, own = withDefaults(stored), withDefaults(own)
	a, narrows := amend("", stored.NamespaceSelector, own.NamespaceSelector)
	stored.NamespaceSelector = own.NamespaceSelector
	return a, narrows && equality.Semantic.DeepEqual(stored, own)
}

// withDefaults returns a copy, as the API server would store it.
func withDefaults(match *registrationv1.MatchResources) *registrationv1.MatchResources {
	match = cmp.Or(match.DeepCopy(), &registrationv1.MatchResources{})
	match.MatchPolicy = cmp.Or(match.MatchPolicy, new(registrationv1.Equivalent))
	match.ObjectSelector = cmp.Or(match.ObjectSelector, &metav1.LabelSelector{})
	for _, rules := range [][]registrationv1.NamedRuleWithOperations{match.ResourceRules, match.ExcludeResourceRules} {
		for i := range rules {
			rules[i].Scope = cmp.Or(rules[i].Scope, new(registrationv1.AllScopes))
		}
	}
	return match
}
