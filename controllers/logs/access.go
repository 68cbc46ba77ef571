package logs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create
// +kubebuilder:rbac:groups="",namespace=kube-system,resources=configmaps,resourceNames=extension-apiserver-authentication,verbs=list;watch

// proxySettings is the ConfigMap in which the API server says how to recognize it, and the users it speaks for.
const proxySettings = "extension-apiserver-authentication"

// access leaves both decisions to the hub. It believes a user's name only from the API server, known by
// its client certificate, and asks the hub what that user may do.
type access struct {
	authority *dynamiccertificates.ConfigMapCAController
	headers   *headerrequest.RequestHeaderAuthRequestController
	users     authenticator.Request
	rights    authorizer.Authorizer
}

func newAccess(hub kubernetes.Interface) (*access, error) {
	authority, err := dynamiccertificates.NewDynamicCAFromConfigMapController("front-proxy", metav1.NamespaceSystem, proxySettings, "requestheader-client-ca-file", hub)
	if err != nil {
		return nil, err
	}
	headers := headerrequest.NewRequestHeaderAuthRequestController(proxySettings, metav1.NamespaceSystem, hub,
		"requestheader-username-headers", "requestheader-uid-headers", "requestheader-group-headers", "requestheader-extra-headers-prefix", "requestheader-allowed-names")
	type current = headerrequest.StringSliceProviderFunc
	users := headerrequest.NewDynamicVerifyOptionsSecure(authority.VerifyOptions, current(headers.AllowedClientNames),
		current(headers.UsernameHeaders), current(headers.UIDHeaders), current(headers.GroupHeaders), current(headers.ExtraHeaderPrefixes))
	rights, err := authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: hub.AuthorizationV1(), AllowCacheTTL: decisionMemory, DenyCacheTTL: decisionMemory, WebhookRetryBackoff: &retry.DefaultBackoff,
	}.New()
	return &access{authority, headers, users, rights}, err
}

// run follows the API server's settings until ctx ends. Until it has them, nobody is recognized.
func (a *access) run(ctx context.Context) {
	var following sync.WaitGroup
	following.Go(func() { a.authority.Run(ctx, 1) })
	following.Go(func() { a.headers.Run(ctx, 1) })
	following.Wait()
}

func (a *access) check(req *http.Request, subresource string) error {
	caller, known, err := a.users.AuthenticateRequest(req)
	if err != nil || !known {
		return apierrors.NewUnauthorized("the fleet takes this request only from the hub's API server, whose aggregation layer must be configured")
	}
	namespace, name := req.PathValue("namespace"), req.PathValue("name")
	ctx, cancel := context.WithTimeout(req.Context(), lookupTimeout)
	defer cancel()
	switch decision, _, err := a.rights.Authorize(ctx, authorizer.AttributesRecord{
		User: caller.User, Verb: "get", ResourceRequest: true, APIGroup: v1alpha1.LogsGroup, APIVersion: v1alpha1.LogsVersion,
		Namespace: namespace, Resource: v1alpha1.LogsResource, Name: name, Subresource: subresource,
	}); {
	case decision == authorizer.DecisionAllow:
		return nil
	case err != nil:
		return errors.New("the fleet cannot ask the hub whether you may read this: try again")
	}
	return apierrors.NewForbidden(schema.GroupResource{Group: v1alpha1.LogsGroup, Resource: v1alpha1.LogsResource + "/" + subresource}, name,
		fmt.Errorf("user %q may not get it in namespace %q", caller.User.GetName(), namespace))
}
