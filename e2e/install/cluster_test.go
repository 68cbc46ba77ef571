package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/await"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// A cluster may be the user's, so it remembers what the test has made there.
type cluster struct {
	client.WithWatch
	kubeconfig string
	made       []client.Object
}

func connect(t *testing.T, kubeconfig string) *cluster {
	t.Helper()
	// Unlike clientcmd's shortcuts, this never falls back to the cluster that the test runs in.
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	fleettest.Must(t, err)
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	fleettest.Must(t, err)
	config.QPS = -1
	scheme := runtime.NewScheme()
	fleettest.Must(t, errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	c, err := client.NewWithWatch(config, client.Options{Scheme: scheme})
	fleettest.Must(t, err)
	return &cluster{WithWatch: c, kubeconfig: kubeconfig}
}

// add creates a cluster-scoped object, and remembers it.
func (c *cluster) add(t *testing.T, obj client.Object) {
	t.Helper()
	fleettest.Must(t, c.Create(t.Context(), obj))
	c.made = append(c.made, obj)
}

// addNamespace makes a namespace that enforces the restricted profile, and waits until it can take pods.
func (c *cluster) addNamespace(t *testing.T, name, role string) {
	t.Helper()
	c.add(t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:   name,
		Labels: map[string]string{roleLabel: role, "pod-security.kubernetes.io/enforce": "restricted"},
	}})
	fleettest.Eventually(t, "the default account of "+name, func(ctx context.Context) error {
		return c.Get(ctx, client.ObjectKey{Namespace: name, Name: "default"}, &corev1.ServiceAccount{})
	})
}

// remove deletes objects, and waits until they are gone.
func (c *cluster) remove(ctx context.Context, objects []client.Object) error {
	for _, obj := range objects {
		if err := c.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return await.Until(ctx, "deletions", func(ctx context.Context) error {
		for _, obj := range objects {
			if err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj); !apierrors.IsNotFound(err) {
				return errors.Join(err, fmt.Errorf("%s is still there: %+v", obj.GetName(), obj))
			}
		}
		return nil
	})
}

// sharedKinds are the cluster-scoped kinds of Kubernetes' own of which an install or a join makes objects.
var sharedKinds = []schema.GroupKind{
	{Kind: "Namespace"},
	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"},
	{Group: "apiregistration.k8s.io", Kind: "APIService"},
	{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"},
	{Group: "rbac.authorization.k8s.io", Kind: "ClusterRoleBinding"},
	{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"},
	{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration"},
	{Group: "admissionregistration.k8s.io", Kind: "ValidatingAdmissionPolicy"},
	{Group: "admissionregistration.k8s.io", Kind: "ValidatingAdmissionPolicyBinding"},
	{Group: "flowcontrol.apiserver.k8s.io", Kind: "FlowSchema"},
	{Group: "flowcontrol.apiserver.k8s.io", Kind: "PriorityLevelConfiguration"},
}

// traces returns, as "Kind/name", the objects of sharedKinds that are named after the product.
func (c *cluster) traces(ctx context.Context) ([]string, error) {
	var found []string
	for _, kind := range sharedKinds {
		objects, err := c.listMetadata(ctx, kind.WithVersion("v1"))
		if err != nil {
			return nil, err
		}
		for _, obj := range objects {
			if strings.Contains(obj.Name, "shardfleet") {
				found = append(found, kind.Kind+"/"+obj.Name)
			}
		}
	}
	return found, nil
}

func (c *cluster) listMetadata(ctx context.Context, kind schema.GroupVersionKind, opts ...client.ListOption) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind)
	err := c.List(ctx, &list, opts...)
	return list.Items, err
}

// releasedCRDs returns the CRDs that the test's release installed.
func (c *cluster) releasedCRDs(ctx context.Context) ([]apiextensionsv1.CustomResourceDefinition, error) {
	var list apiextensionsv1.CustomResourceDefinitionList
	err := c.List(ctx, &list)
	return slices.DeleteFunc(list.Items, func(crd apiextensionsv1.CustomResourceDefinition) bool {
		return crd.Annotations["meta.helm.sh/release-namespace"] != releaseNamespace
	}), err
}

func isTrue(conditions []metav1.Condition, name string) error {
	if !meta.IsStatusConditionTrue(conditions, name) {
		return fmt.Errorf("%s is not true: %+v", name, conditions)
	}
	return nil
}
