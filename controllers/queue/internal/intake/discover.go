package intake

import (
	"context"
	"errors"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// discoverer starts a kind's watches once the hub has its CRD and the fleet the right, and stops them when the CRD goes.
type discoverer struct {
	api  kubernetes.Interface
	jobs []*jobCache
	// lacks is what was last logged of each kind.
	lacks map[*jobCache]string
}

func (d *discoverer) Start(ctx context.Context) error {
	for len(d.jobs) > 0 {
		if err := d.look(ctx); err != nil {
			log.FromContext(ctx).V(1).Info("Cannot tell which job kinds the hub serves", "err", err)
		}
		if !notify.Sleep(ctx.Done(), discoveryInterval) {
			break
		}
	}
	return nil
}

// look makes one request for all the kinds whose groups the hub lacks.
func (d *discoverer) look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	var groups metav1.APIGroupList
	if err := d.api.Discovery().RESTClient().Get().AbsPath("/apis").Do(ctx).Into(&groups); err != nil {
		return err
	}
	var errs []error
	for _, jobs := range d.jobs {
		lack, err := d.lack(ctx, jobs, metav1.ExtractGroupVersions(&groups))
		if last, logged := d.lacks[jobs]; err != nil || logged && last == lack {
			errs = append(errs, err)
			continue
		}
		d.lacks[jobs] = lack
		if jobs.served.Swap(lack == "") != (lack == "") {
			jobs.Reselect()
		}
		if logger := log.FromContext(ctx).WithValues("kind", jobs.kind.String()); lack == "" {
			logger.Info("Queueing a job kind")
		} else {
			logger.Info("Not queueing a job kind yet", "lacks", lack)
		}
	}
	return errors.Join(errs...)
}

// lack returns what keeps a kind from being queued, if anything.
func (d *discoverer) lack(ctx context.Context, jobs *jobCache, groupVersions []string) (string, error) {
	kind := jobs.kind
	var list metav1.APIResourceList
	if slices.Contains(groupVersions, kind.GroupVersion().String()) {
		if err := d.api.Discovery().RESTClient().Get().AbsPath("/apis", kind.Group, kind.Version).Do(ctx).Into(&list); err != nil {
			return "", err
		}
	}
	switch {
	case !slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == kind.Resource && r.Kind == kind.Kind && r.Namespaced }):
		return fmt.Sprintf("the CRD %s.%s, with this version and spelling", kind.Resource, kind.Group), nil
	case jobs.served.Load():
		return "", nil
	}
	return d.lackingRight(ctx, kind)
}

func (d *discoverer) lackingRight(ctx context.Context, kind *jobkind.Kind) (string, error) {
	for _, verb := range []string{"watch", "list", "get", "patch"} {
		review, err := d.api.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: kind.Group, Resource: kind.Resource}},
		}, metav1.CreateOptions{})
		if err != nil || !review.Status.Allowed {
			return fmt.Sprintf("the right to %s %s.%s", verb, kind.Resource, kind.Group), err
		}
	}
	return "", nil
}
