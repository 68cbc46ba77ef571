package dependency

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/workload"
)

const (
	podSecurity    = "pod-security.kubernetes.io/"
	enforce        = podSecurity + "enforce"
	enforceVersion = podSecurity + "enforce-version"
)

// levels is Pod Security's, the weakest first.
var levels = []string{"privileged", "baseline", "restricted"}

// reserved reports whether a namespace on a worker is the cluster's own, or the fleet's, and so no tenant's.
func (c *Controller) reserved(namespace string) bool {
	return strings.HasPrefix(namespace, "kube-") || namespace == "openshift" || strings.HasPrefix(namespace, "openshift-") ||
		namespace == "shardfleet-system" || slices.Contains(c.opts.Reserved, namespace)
}

// checkNamespace adds the namespace to report if the worker lacks it, and would not get it.
func (p Provider) checkNamespace(ctx context.Context, name string, report *Report) error {
	switch err := p.session.Client.Get(ctx, client.ObjectKey{Name: name}, namespaceKind.metadata()); {
	case workload.Absent(err, name):
		return p.createNamespace(ctx, name, report, client.DryRunAll)
	case apierrors.IsForbidden(err):
		return nil
	default:
		return explain("get a Namespace", err)
	}
}

// MakeNamespace gives the worker a namespace that it is known to lack.
func (p Provider) MakeNamespace(ctx context.Context, name string, opts ...client.CreateOption) (*Report, error) {
	report := &Report{}
	return report, p.createNamespace(ctx, name, report, opts...)
}

func (p Provider) createNamespace(ctx context.Context, name string, report *Report, opts ...client.CreateOption) error {
	var why string
	switch {
	case p.reserved(name):
		why = inReserved
	case !p.opts.CreateNamespaces:
		why = noNamespaces
	default:
		onHub := namespaceKind.metadata()
		if err := p.hub.Get(ctx, client.ObjectKey{Name: name}, onHub); err != nil {
			return fmt.Errorf("reading the hub's namespace: %w", err)
		}
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: securityLike(onHub.Labels)}}
		namespace.Labels[v1alpha1.OriginLabel] = p.session.Origin
		err := client.IgnoreAlreadyExists(p.session.Client.Create(ctx, namespace, append(opts, manager)...))
		if why = refusal(namespaceKind, err); why == "" {
			return explain("create the namespace", err)
		}
	}
	report.add(reference{kind: namespaceKind, name: name}, finding{lacking, why})
	return nil
}

// securityLike keeps the hub's Pod Security level. That is enforced on pods alone, which the hub never makes
// for a dispatched Job.
func securityLike(onHub map[string]string) map[string]string {
	labels := map[string]string{enforce: "baseline"}
	for key, value := range onHub {
		if strings.HasPrefix(key, podSecurity) {
			labels[key] = value
		}
	}
	return labels
}

// tightened returns a worker's labels with the hub's level, if that is the stricter. A stricter one on the
// worker, or none, is its administrator's choice.
func tightened(onWorker, onHub map[string]string) (labels map[string]string, changed bool) {
	want := securityLike(onHub)
	if level := slices.Index(levels, onWorker[enforce]); level < 0 || level >= slices.Index(levels, want[enforce]) {
		return onWorker, false
	}
	labels = maps.Clone(onWorker)
	delete(labels, enforceVersion)
	maps.Copy(labels, want)
	return labels, true
}

// tighten keeps the namespaces that this hub made from allowing what the hub's no longer do.
func (c *collector) tighten(ctx context.Context) error {
	made, err := c.list(ctx, namespaceKind.metadata(), client.MatchingLabels{v1alpha1.OriginLabel: c.session.Origin})
	if err != nil {
		return unlessForbidden("list Namespaces", err)
	}
	var errs []error
	for _, namespace := range made {
		onHub := namespaceKind.metadata()
		if err := c.shared.Get(ctx, client.ObjectKey{Name: namespace.Name}, onHub); err != nil {
			errs = append(errs, client.IgnoreNotFound(err))
		} else if labels, changed := tightened(namespace.Labels, onHub.Labels); changed {
			namespace.TypeMeta = namespaceKind.metadata().TypeMeta
			patch := client.MergeFromWithOptions(namespace.DeepCopy(), client.MergeFromWithOptimisticLock{})
			namespace.Labels = labels
			errs = append(errs, explain("label a Namespace", c.session.Client.Patch(ctx, namespace, patch, manager)))
		}
	}
	return errors.Join(errs...)
}
