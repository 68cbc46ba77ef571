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

// Rights are how the account differs from the manifest's. A nil field keeps what an earlier join chose.
type Rights struct {
	// Each of these is in the manifest, and is withheld if false.
	CreateNamespaces    *bool `json:"createNamespaces,omitempty"`
	CheckSecrets        *bool `json:"checkSecrets,omitempty"`
	CopyConfigMaps      *bool `json:"copyConfigMaps,omitempty"`
	CopySecrets         *bool `json:"copySecrets,omitempty"`
	CopyServiceAccounts *bool `json:"copyServiceAccounts,omitempty"`
	CopyServices        *bool `json:"copyServices,omitempty"`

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
	r.CopyConfigMaps = cmp.Or(r.CopyConfigMaps, earlier.CopyConfigMaps)
	r.CopySecrets = cmp.Or(r.CopySecrets, earlier.CopySecrets)
	r.CopyServiceAccounts = cmp.Or(r.CopyServiceAccounts, earlier.CopyServiceAccounts)
	r.CopyServices = cmp.Or(r.CopyServices, earlier.CopyServices)
	r.ConfigNamespace = cmp.Or(r.ConfigNamespace, earlier.ConfigNamespace)
	return r
}

func (r Rights) configNamespace() string {
	return cmp.Or(ptr.Deref(r.ConfigNamespace, ""), accountNamespace)
}

// withholds relies on the manifest to give each of those rights a rule of its own.
func (r Rights) withholds(rule rbacv1.PolicyRule) bool {
	resource := rule.Resources[0]
	mayCreate := map[string]*bool{
		"namespaces": r.CreateNamespaces, "configmaps": r.CopyConfigMaps, "secrets": r.CopySecrets,
		"serviceaccounts": r.CopyServiceAccounts, "services": r.CopyServices,
	}
	return resource == "secrets" && !ptr.Deref(r.CheckSecrets, true) || slices.Contains(rule.Verbs, "create") && !ptr.Deref(mayCreate[resource], true)
}

// grant applies the rights to role, which holds the manifest's rules, and records them there.
func (r Rights) grant(role *rbacv1.ClusterRole) error {
	allow := func(resource schema.GroupResource, verbs ...string) {
		role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}, Verbs: verbs})
	}
	role.Rules = slices.DeleteFunc(role.Rules, r.withholds)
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
