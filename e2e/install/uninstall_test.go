package install

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// uninstall removes a fleet that is holding pods, a Service and a Job back.
func (s *site) uninstall(t *testing.T, tenant *tenant, job *runningJob) {
	s.submit(t, "queued", corev1.PodTemplateSpec{Spec: s.idlePodSpec()})
	fleettest.Must(t, tenant.create(t.Context(), s.idlePodSpec()))
	tenant.await(t, "pods to wait", func(c census) bool { return c.admitted == podLimit && c.waiting > 0 })
	tenant.neverOverLimit(t)
	if err := s.createService(t.Context()); err == nil || !strings.Contains(err.Error(), "exceeded quota") {
		t.Fatalf("creating a Service: got %v, want a refusal by a ResourceQuota", err)
	}
	before := s.leftovers(t)
	for _, want := range []string{"gated pod", "finalizer", "ResourceQuota", "APIService", "MutatingWebhookConfiguration", "ValidatingAdmissionPolicy", "StatefulSet"} {
		if !slices.ContainsFunc(before, func(found string) bool { return strings.HasPrefix(found, want) }) {
			t.Fatalf("there is no %s to clean up, in %v", want, before)
		}
	}

	_, err := s.helm(t.Context(), "uninstall", name, "--wait")
	fleettest.Must(t, err)
	// A replica that is still stopping could put something back.
	fleettest.Eventually(t, "the replicas to be gone", func(ctx context.Context) error {
		pods, err := s.hub.listMetadata(ctx, corev1.SchemeGroupVersion.WithKind("Pod"), client.InNamespace(releaseNamespace))
		if len(pods) > 0 {
			return fmt.Errorf("%s is still there", pods[0].Name)
		}
		return err
	})

	if left := s.leftovers(t); len(left) > 0 {
		t.Errorf("uninstalling left:\n%s", strings.Join(left, "\n"))
	}
	if err := tenant.create(t.Context(), s.idlePodSpec()); !errors.Is(err, errNotGated) {
		t.Errorf("creating a pod: got %v, want one without the gate", err)
	}
	fleettest.Must(t, s.createService(t.Context()))
	fleettest.Must(t, job.undisturbed(t.Context()))

	shipped, err := filepath.Glob(filepath.Join(s.root, "charts", "shardfleet", "manifests", "hub", "shardfleet.dev_*.yaml"))
	fleettest.Must(t, err)
	if crds, err := s.hub.releasedCRDs(t.Context()); err != nil || len(crds) == 0 || len(crds) != len(shipped) {
		t.Errorf("%d of %d CRDs are left (%v)", len(crds), len(shipped), err)
	}
	for _, kept := range []client.Object{&v1alpha1.ClusterQuota{}, &v1alpha1.ClusterQueue{}, &v1alpha1.RemoteCluster{}} {
		if err := s.hub.Get(t.Context(), client.ObjectKey{Name: name}, kept); err != nil {
			t.Errorf("what the user wrote should stay: %v", err)
		}
	}
}

// leftovers describes whatever on the hub would still act on users, or hold up a deletion.
func (s *site) leftovers(t *testing.T) []string {
	ctx := t.Context()
	found, err := s.hub.traces(ctx)
	fleettest.Must(t, err)
	found = slices.DeleteFunc(found, func(trace string) bool {
		// The API server makes that APIService for the CRDs.
		return strings.HasPrefix(trace, "Namespace/"+name) || strings.HasPrefix(trace, "CustomResourceDefinition/") || trace == "APIService/v1alpha1.shardfleet.dev"
	})

	var pods corev1.PodList
	fleettest.Must(t, s.hub.List(ctx, &pods, client.MatchingLabels(tenantLabels())))
	for _, pod := range pods.Items {
		if _, labelled := pod.Labels[v1alpha1.WaitingLabel]; labelled || gated(&pod) {
			found = append(found, "gated pod "+pod.Name)
		}
	}

	for kind, scope := range map[schema.GroupVersionKind]client.ListOption{
		corev1.SchemeGroupVersion.WithKind("ResourceQuota"): client.HasLabels{v1alpha1.NamespacePartitionLabel},
		corev1.SchemeGroupVersion.WithKind("Service"):       client.InNamespace(releaseNamespace),
		appsv1.SchemeGroupVersion.WithKind("StatefulSet"):   client.InNamespace(releaseNamespace),
	} {
		objects, err := s.hub.listMetadata(ctx, kind, scope)
		fleettest.Must(t, err)
		for _, obj := range objects {
			found = append(found, fmt.Sprintf("%s %s/%s", kind.Kind, obj.Namespace, obj.Name))
		}
	}

	crds, err := s.hub.releasedCRDs(ctx)
	fleettest.Must(t, err)
	kinds := []schema.GroupVersionKind{batchv1.SchemeGroupVersion.WithKind("Job")}
	for _, crd := range crds {
		kinds = append(kinds, v1alpha1.GroupVersion.WithKind(crd.Spec.Names.Kind))
	}
	for _, kind := range kinds {
		objects, err := s.hub.listMetadata(ctx, kind)
		fleettest.Must(t, err)
		for _, obj := range objects {
			for _, finalizer := range obj.Finalizers {
				if strings.HasPrefix(finalizer, v1alpha1.GroupVersion.Group+"/") {
					found = append(found, fmt.Sprintf("finalizer %s on %s %s/%s", finalizer, kind.Kind, obj.Namespace, obj.Name))
				}
			}
		}
	}
	return found
}
