package join

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

// Rights are what the account may do beyond the manifest's rules. A nil field keeps what an earlier
// join gave.
type Rights struct {
	CreateNamespaces *bool `json:"createNamespaces,omitempty"`
	CheckSecrets     *bool `json:"checkSecrets,omitempty"`
	// JobResources are further kinds of job, as resource.group.
	JobResources []string `json:"jobResources,omitempty"`
	// ConfigNamespace is where the account writes ConfigMaps.
	ConfigNamespace *string `json:"configNamespace,omitempty"`
}

func (r Rights) validate() error {
	for _, name := range r.JobResources {
		if !strings.Contains(name, ".") || len(validation.IsDNS1123Subdomain(name)) > 0 {
			return fmt.Errorf("--job-resources: %q must be a plural resource and its group, such as tfjobs.kubeflow.org", name)
		}
	}
	if problems := validation.IsDNS1123Label(r.configNamespace()); len(problems) > 0 {
		return fmt.Errorf("--config-namespace %q is not a namespace's name: %s", r.configNamespace(), problems[0])
	}
	return nil
}

// over returns r, with earlier's fields for those that it lacks.
func (r Rights) over(earlier Rights) Rights {
	if r.JobResources == nil {
		r.JobResources = earlier.JobResources
	}
	r.CreateNamespaces = cmp.Or(r.CreateNamespaces, earlier.CreateNamespaces)
	r.CheckSecrets = cmp.Or(r.CheckSecrets, earlier.CheckSecrets)
	r.ConfigNamespace = cmp.Or(r.ConfigNamespace, earlier.ConfigNamespace)
	return r
}

func (r Rights) configNamespace() string {
	return cmp.Or(ptr.Deref(r.ConfigNamespace, ""), accountNamespace)
}

// grant adds the rights to role, which holds the manifest's rules, and records them there.
func (r Rights) grant(role *rbacv1.ClusterRole) error {
	allow := func(resource schema.GroupResource, verbs ...string) {
		role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}, Verbs: verbs})
	}
	if ptr.Deref(r.CreateNamespaces, false) {
		allow(schema.GroupResource{Resource: "namespaces"}, "create")
	}
	if ptr.Deref(r.CheckSecrets, false) {
		allow(schema.GroupResource{Resource: "secrets"}, "get")
	}
	jobs := role.Rules[slices.IndexFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "jobs") })]
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.JobResources))) {
		allow(schema.ParseGroupResource(name), jobs.Verbs...)
	}
	record, err := json.Marshal(r)
	role.Annotations = map[string]string{rightsAnnotation: string(record)}
	return err
}

// rightsOf reads the record that grant made.
func rightsOf(role *rbacv1.ClusterRole) (Rights, error) {
	var r Rights
	err := json.Unmarshal([]byte(cmp.Or(role.Annotations[rightsAnnotation], "{}")), &r)
	if err == nil {
		err = r.validate()
	}
	if err != nil {
		return Rights{}, fmt.Errorf("remove the annotation %s from the worker's ClusterRole %s, as it is malformed: %w", rightsAnnotation, role.Name, err)
	}
	return r, nil
}
