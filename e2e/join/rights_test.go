package join

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
)

// awaitRight waits for the authorizer's verdict on "verb resource[.group][/subresource] [namespace [name]]".
func (f *fixture) awaitRight(cluster *controlplane.Cluster, account client.ObjectKey, request string, want bool) {
	f.t.Helper()
	words := append(strings.Fields(request), "", "")
	resource, subresource, _ := strings.Cut(words[1], "/")
	kind := schema.ParseGroupResource(resource)
	f.eventually(fmt.Sprintf("%q to be allowed=%t", request, want), func(ctx context.Context) error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: serviceaccount.MakeUsername(account.Namespace, account.Name),
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: words[0], Group: kind.Group, Resource: kind.Resource, Subresource: subresource, Namespace: words[2], Name: words[3],
			},
		}}
		if err := cluster.Client.Create(ctx, review); err != nil || review.Status.Allowed == want {
			return err
		}
		return fmt.Errorf("the verdict is %+v", review.Status)
	})
}

func (f *fixture) expectRights(want bool, requests ...string) {
	f.t.Helper()
	for _, request := range requests {
		f.awaitRight(f.worker, f.account(f.Hub), request, want)
	}
}

func testRights(f *fixture) {
	f.expectRights(true,
		"create jobs.batch team-b", "watch nodes", "watch pods", "create namespaces", "delete tfjobs.kubeflow.org team-b",
		"get secrets team-b", "create secrets team-b", "update configmaps team-b", "delete services team-b", "create serviceaccounts team-b",
		"watch configmaps shardfleet-system", "create serviceaccounts/token shardfleet-system "+f.account(f.Hub).Name)
	f.expectRights(false,
		"watch secrets team-b", "create pods team-b", "create pods/exec team-b", "create rolebindings.rbac.authorization.k8s.io team-b",
		"delete namespaces", "create priorityclasses.scheduling.k8s.io", "create persistentvolumeclaims team-b",
		"patch nodes", "create clusterrolebindings.rbac.authorization.k8s.io", "impersonate users",
		"create serviceaccounts/token shardfleet-system "+f.account(f.otherHub).Name,
		"create serviceaccounts/token kube-system "+f.account(f.Hub).Name)
}

func testChangeOfRights(f *fixture) {
	f.run(joinLine+" --copy-secrets=false --copy-configmaps=false --create-worker-namespaces=false --config-namespace=elsewhere", "Namespace elsewhere created")
	f.expectRights(true, "get secrets team-b", "update configmaps elsewhere", "create tfjobs.kubeflow.org team-b")
	f.expectRights(false, "create namespaces", "patch namespaces", "list secrets", "create secrets team-b", "update configmaps shardfleet-system")
	f.expectRights(true, "get configmaps team-b", "create services team-b", "create serviceaccounts team-b")

	f.run(joinLine + " --job-resources= --check-worker-secrets=false --copy-secrets --copy-services=false --copy-service-accounts=false")
	f.expectRights(false, "create tfjobs.kubeflow.org team-b")
	f.expectRights(false, "get secrets team-b", "create secrets team-b", "create services team-b", "create serviceaccounts team-b", "create configmaps team-b")
	f.expectRights(true, "update configmaps elsewhere")
}
