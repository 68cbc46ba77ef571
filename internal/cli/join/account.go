package join

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// manifest is a copy of the chart's, since Go embeds no file from outside a package's folder.
//
//go:embed zz_generated.account.yaml
var manifest string

// Names in the manifest. Each begins with its ServiceAccount's.
const (
	accountNamespace = "shardfleet-system"
	manifestAccount  = "shardfleet"
	manifestRole     = "shardfleet-worker"
	manifestConfig   = "shardfleet-config"
)

// account is one hub's copy of the manifest. Hubs that share a worker share only its namespace.
type account struct {
	hub    types.UID
	rights Rights
}

func (a account) rename(name string) string {
	return fmt.Sprintf("%s-%.8s%s", manifestAccount, a.hub, strings.TrimPrefix(name, manifestAccount))
}

func (a account) key() client.ObjectKey {
	return client.ObjectKey{Namespace: accountNamespace, Name: a.rename(manifestAccount)}
}

func (a account) owns(obj client.Object) bool { return obj.GetLabels()[hubLabel] == string(a.hub) }

func (a account) namespaces() []string {
	return slices.Compact([]string{accountNamespace, a.rights.configNamespace()})
}

// objects returns the account's objects, without their namespaces, in the order of creation. The
// ClusterRole is first, as its record of the rights says where the others are.
func (a account) objects() ([]client.Object, error) {
	var objects []client.Object
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte(document), nil, nil)
		if err != nil {
			return nil, fmt.Errorf("the built-in manifest: %w", err)
		}
		obj, _ := decoded.(client.Object)
		position := len(objects)
		switch obj := obj.(type) {
		case *corev1.Namespace:
			continue
		case *rbacv1.ClusterRole:
			position, err = 0, a.rights.grant(obj)
		case *rbacv1.Role:
			for _, rule := range obj.Rules {
				for i, name := range rule.ResourceNames {
					rule.ResourceNames[i] = a.rename(name)
				}
			}
		case *rbacv1.ClusterRoleBinding:
			obj.RoleRef.Name, obj.Subjects[0].Name = a.rename(obj.RoleRef.Name), a.key().Name
		case *rbacv1.RoleBinding:
			obj.RoleRef.Name, obj.Subjects[0].Name = a.rename(obj.RoleRef.Name), a.key().Name
		}
		if err != nil {
			return nil, err
		}
		if obj.GetName() == manifestConfig {
			obj.SetNamespace(a.rights.configNamespace())
		}
		obj.SetName(a.rename(obj.GetName()))
		obj.SetLabels(map[string]string{hubLabel: string(a.hub)})
		objects = slices.Insert(objects, position, obj)
	}
	return objects, nil
}

// findAccount returns a hub's account with the rights that the worker has on record, if any.
func findAccount(ctx context.Context, worker *cluster, hub types.UID) (account, error) {
	a := account{hub: hub}
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: a.rename(manifestRole)}}
	found, err := worker.find(ctx, role)
	if found && a.owns(role) {
		a.rights, err = rightsOf(role)
	}
	return a, err
}

// existing returns what the worker has under the names of the account's objects.
func (a account) existing(ctx context.Context, worker *cluster) ([]client.Object, error) {
	objects, err := a.objects()
	if err != nil {
		return nil, err
	}
	var existing []client.Object
	for _, obj := range objects {
		obj = blank(obj)
		if found, err := worker.find(ctx, obj); err != nil {
			return nil, err
		} else if found {
			existing = append(existing, obj)
		}
	}
	return existing, nil
}

// checkOurs fails for an object that exists and is not the account's.
func (a account) checkOurs(obj client.Object) error {
	if obj.GetResourceVersion() != "" && !a.owns(obj) {
		return fmt.Errorf("the worker's %s was not made by join for this hub: it lacks the label %s=%s", describe(obj), hubLabel, a.hub)
	}
	return nil
}

// install makes the account, or brings it back to what it should be.
func (a account) install(ctx context.Context, worker *cluster) error {
	objects, err := a.objects()
	if err != nil {
		return err
	}
	for _, want := range objects {
		if _, err := ensure(ctx, worker, want, func(have client.Object) error {
			if err := a.checkOurs(have); err != nil {
				return err
			}
			conform(have, want)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// conform leaves others' labels and annotations, and the pull secrets that some clusters add.
func conform(have, want client.Object) {
	have.SetLabels(labels.Merge(have.GetLabels(), want.GetLabels()))
	have.SetAnnotations(labels.Merge(have.GetAnnotations(), want.GetAnnotations()))
	switch want := want.(type) {
	case *corev1.ServiceAccount:
		have.(*corev1.ServiceAccount).AutomountServiceAccountToken = want.AutomountServiceAccountToken
	case *rbacv1.ClusterRole:
		have.(*rbacv1.ClusterRole).Rules = want.Rules
	case *rbacv1.Role:
		have.(*rbacv1.Role).Rules = want.Rules
	case *rbacv1.ClusterRoleBinding:
		binding := have.(*rbacv1.ClusterRoleBinding)
		binding.RoleRef, binding.Subjects = want.RoleRef, want.Subjects
	case *rbacv1.RoleBinding:
		binding := have.(*rbacv1.RoleBinding)
		binding.RoleRef, binding.Subjects = want.RoleRef, want.Subjects
	}
}

// uninstall removes those of the account's objects that selected accepts, the ClusterRole last.
func (a account) uninstall(ctx context.Context, worker *cluster, selected func(client.Object) bool) error {
	existing, err := a.existing(ctx, worker)
	if err != nil {
		return err
	}
	for _, obj := range slices.Backward(existing) {
		if a.owns(obj) && selected(obj) {
			if err := worker.remove(ctx, obj); err != nil {
				return err
			}
		}
	}
	return nil
}
