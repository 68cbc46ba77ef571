package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
)

// The hub has these in each tenant's namespace. Every worker has a ConfigMap of its own by the last name.
const (
	sharedConfigMap = "settings"
	sharedSecret    = "key"
	workersOwn      = "local"
)

// dependent has a Job name all three.
func dependent(job *batchv1.Job) *batchv1.Job {
	called := func(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} }
	job.Spec.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
		{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: called(sharedConfigMap)}},
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: called(sharedSecret)}},
		{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: called(workersOwn)}},
	}
	return job
}

func isDependent(job *batchv1.Job) bool { return len(job.Spec.Template.Spec.Containers[0].EnvFrom) > 0 }

func (r *rig) createDependencies(ctx context.Context) error {
	export := named("", "export-secrets")
	errs := []error{
		r.Hub.Client.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: export, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get"}}}}),
		r.Hub.Client.Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: export, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: export.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: fleet.Namespace, Name: fleet.Name}},
		}),
	}
	for _, t := range tenants {
		for i := range t.namespaces {
			secret := &corev1.Secret{ObjectMeta: named(t.namespace(i), sharedSecret)}
			secret.Labels = map[string]string{v1alpha1.ExportLabel: "true"}
			errs = append(errs, r.Hub.Client.Create(ctx, secret), r.Hub.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: named(t.namespace(i), sharedConfigMap)}))
			for _, cluster := range r.Clusters() {
				own := &corev1.ConfigMap{ObjectMeta: named(t.namespace(i), workersOwn)}
				if i%2 == 1 {
					own.Labels = map[string]string{v1alpha1.OriginLabel: "another-hub", v1alpha1.DependencyLabel: v1alpha1.DependencyID("ConfigMap", workersOwn)}
				}
				errs = append(errs, cluster.Client.Create(ctx, own))
			}
		}
	}
	return errors.Join(errs...)
}

// isDependency reports whether a change is to a ConfigMap or Secret in a tenant's namespace on a worker.
func isDependency(c change) bool {
	switch c.Object.(type) {
	case *corev1.ConfigMap, *corev1.Secret:
		_, ofTenant := tenantOf(c.Object.GetNamespace())
		return ofTenant && c.Cluster != hub
	}
	return false
}

// judgeDependencies holds each instant against P6. It knows a user by the Job's spec, and not by the fleet's labels.
func judgeDependencies(changes []change, origin string, report *Report) {
	now, starts, deletions := snapshot{}, 0, 0
	for _, c := range changes {
		fail := func(format string, args ...any) {
			report.fail(OnlyOurGarbage, fmt.Errorf("%s (version %d) %s on %s: %s", c.Seen.Format(clock), c.Version, nameOf(c.Object), c.Cluster, fmt.Sprintf(format, args...)))
		}
		beside := func(obj client.Object) bool { return obj.GetNamespace() == c.Object.GetNamespace() }
		before := now[c.Object.GetUID()].Object
		now.apply(c)

		switch job, isJob := c.Object.(*batchv1.Job); {
		case isJob && c.Cluster != hub && isDependent(job) && !suspended(job) && (before == nil || suspended(before.(*batchv1.Job))):
			starts++
			there := on(now, c.Cluster, beside, func(obj client.Object) bool { return isDependency(now[obj.GetUID()]) })
			for _, name := range []string{sharedConfigMap, sharedSecret} {
				if !slices.ContainsFunc(there, func(obj client.Object) bool { return obj.GetName() == name }) {
					fail("the copy started without %s", name)
				}
			}
		case !isDependency(c) || before == nil:
		case before.GetLabels()[v1alpha1.OriginLabel] != origin:
			fail("an object that this hub did not make was changed or deleted")
		case c.Gone:
			deletions++
			for _, user := range on(now, c.Cluster, isDependent, func(job *batchv1.Job) bool { return beside(job) && !suspended(job) && result(job) == "" }) {
				fail("it was deleted while %s used it", user.Name)
			}
		}
	}
	report.judged(OnlyOurGarbage, starts, "starts with dependencies")
	report.judged(OnlyOurGarbage, deletions, "deletions of dependencies")
}

func (r *rig) noDependencyLeft(s snapshot) error {
	for _, c := range s {
		if isDependency(c) && c.Object.GetLabels()[v1alpha1.OriginLabel] == r.origin {
			return fmt.Errorf("%s has %s", c.Cluster, nameOf(c.Object))
		}
	}
	return nil
}
