package dependency

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// defaultAccount is each cluster's own and is never changed, so its pull secrets go into a copy's templates.
const defaultAccount = "default"

// pullsByDefault reports whether admission would give these pods the default account's pull secrets.
func pullsByDefault(set jobkind.PodSet) bool {
	spec := &set.Template.Spec
	return len(spec.ImagePullSecrets) == 0 && cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, defaultAccount) == defaultAccount
}

// clusterOwn recognizes the pull secret that OpenShift gives every account, for the cluster's own registry.
func clusterOwn(pull corev1.LocalObjectReference, account string) bool {
	return strings.HasPrefix(pull.Name, account+"-dockercfg-")
}

// defaultPullSecrets returns those of the hub's default account, unless the worker's has, or may have, its own.
func (p Provider) defaultPullSecrets(ctx context.Context, namespace string, podSets []jobkind.PodSet) ([]corev1.LocalObjectReference, error) {
	if !p.opts.CheckSecrets || p.reserved(namespace) || !slices.ContainsFunc(podSets, pullsByDefault) {
		return nil, nil
	}
	onHub, err := p.defaultPullsOnHub(ctx, namespace)
	if len(onHub) == 0 {
		return nil, err
	}
	switch own, err := readDefaultPulls(ctx, p.session.Client, namespace); {
	case len(own) > 0, apierrors.IsForbidden(err):
		return nil, nil
	case err != nil:
		return nil, explain("get a ServiceAccount", err)
	}
	return onHub, nil
}

// defaultPullsOnHub leaves out those that the hub is known to lack, as a kubelet would. Its result is shared.
func (c *Controller) defaultPullsOnHub(ctx context.Context, namespace string) ([]corev1.LocalObjectReference, error) {
	if pulls, ok := c.defaultPulls.Get(namespace); ok {
		return pulls.([]corev1.LocalObjectReference), nil
	}
	pulls, err := readDefaultPulls(ctx, c.hub, namespace)
	if err != nil {
		return nil, fmt.Errorf("reading the hub's ServiceAccount: %w", err)
	}
	if len(pulls) <= maxReferences { // A Job with more is rejected.
		pulls = slices.DeleteFunc(pulls, func(pull corev1.LocalObjectReference) bool {
			return workload.Absent(c.hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: pull.Name}, secret.metadata()), pull.Name)
		})
	}
	c.defaultPulls.Set(namespace, pulls, defaultPullsTTL)
	return pulls, nil
}

func readDefaultPulls(ctx context.Context, cluster client.Reader, namespace string) ([]corev1.LocalObjectReference, error) {
	var account corev1.ServiceAccount
	if err := cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: defaultAccount}, &account); err != nil && !workload.Absent(err, defaultAccount) {
		return nil, err
	}
	return slices.DeleteFunc(account.ImagePullSecrets, func(pull corev1.LocalObjectReference) bool {
		return !validName(pull.Name) || clusterOwn(pull, defaultAccount)
	}), nil
}
