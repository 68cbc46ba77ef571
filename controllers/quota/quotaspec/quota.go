// Package quotaspec says what a ClusterQuota means: which namespaces it selects, which pods it
// charges, and how much. The quota controller and the webhooks must agree on all three.
package quotaspec

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// CountPods counts pods in any state, gated ones too, so it cannot be enforced at the gate.
const CountPods corev1.ResourceName = "count/pods"

// Quota is one generation of a ClusterQuota's spec, compiled. It is never changed.
type Quota struct {
	Name       string
	UID        types.UID
	Generation int64
	Spec       v1alpha1.ClusterQuotaSpec
	// PodHard is the limits enforced at the gate, and NativeHard those left to a ResourceQuota.
	PodHard, NativeHard resources.List
	// Err says what is wrong with the spec. A quota whose selector is wrong selects nothing; with
	// any other fault it counts what it can and admits nothing.
	Err error

	fleetNamespace string
	labels         labels.Selector
	scopes         []corev1.ScopedResourceSelectorRequirement
	rules          []rule
	classes        *DeviceClasses
	// withClasses is the last result of [Quota.With].
	withClasses *atomic.Pointer[Quota]
}

// Compile always returns a Quota; see [Quota.Err].
func Compile(cq *v1alpha1.ClusterQuota, fleetNamespace string) *Quota {
	q := &Quota{
		Name: cq.Name, UID: cq.UID, Generation: cq.Generation, Spec: *cq.Spec.DeepCopy(),
		PodHard: resources.List{}, NativeHard: resources.List{}, fleetNamespace: fleetNamespace, withClasses: &atomic.Pointer[Quota]{},
	}
	q.Err = errors.Join(q.compileSelector(), q.splitHard(), q.compileScopes(), q.compileRules())
	return q
}

// Enforces reports whether the quota holds anything back.
func (q *Quota) Enforces() bool { return q.Spec.Enforcement != v1alpha1.EnforcementAudit }

// GatesPods reports whether pods in the quota's namespaces are created with the gate.
func (q *Quota) GatesPods() bool { return q.Enforces() && len(q.PodHard) > 0 }

// NeedsLabel reports whether the quota's namespaces must carry [v1alpha1.GatedLabel].
func (q *Quota) NeedsLabel() bool { return q.Enforces() && len(q.Spec.Selector.Annotations) > 0 }

// Selects reports whether a namespace shares the quota.
func (q *Quota) Selects(namespace metav1.Object) bool {
	if name := namespace.GetName(); name == metav1.NamespaceSystem || name == q.fleetNamespace {
		return false
	}
	for key, want := range q.Spec.Selector.Annotations {
		if got, ok := namespace.GetAnnotations()[key]; !ok || got != want {
			return false
		}
	}
	return q.labels.Matches(labels.Set(namespace.GetLabels()))
}

// Bypassed reports whether an administrator has suspended enforcement in a namespace.
func Bypassed(namespace metav1.Object) bool {
	return namespace.GetLabels()[v1alpha1.BypassLabel] == "true"
}

func (q *Quota) compileSelector() error {
	q.labels = labels.Nothing()
	for key := range q.Spec.Selector.Annotations {
		if problems := validation.IsQualifiedName(strings.ToLower(key)); len(problems) > 0 {
			return fmt.Errorf("spec.selector.annotations: key %q: %s", key, problems[0])
		}
	}
	selector := labels.Everything()
	if q.Spec.Selector.Labels != nil {
		var err error
		if selector, err = metav1.LabelSelectorAsSelector(q.Spec.Selector.Labels); err != nil {
			return fmt.Errorf("spec.selector.labels: %w", err)
		}
	}
	q.labels = selector
	return nil
}

func (q *Quota) splitHard() error {
	var errs []error
	for _, name := range resources.Names(q.Spec.Hard) {
		limit := q.Spec.Hard[name]
		if err := checkKey(name); err != nil {
			errs = append(errs, fmt.Errorf("spec.hard: key %q: %w", name, err))
			continue
		}
		if limit.Sign() < 0 {
			errs = append(errs, fmt.Errorf("spec.hard[%s] is negative", name))
			continue
		}
		if isCount(name) && limit.MilliValue()%1000 != 0 && limit.Value() < 1<<50 {
			errs = append(errs, fmt.Errorf("spec.hard[%s] must be a whole number", name))
			continue
		}
		if isNative(name) {
			q.NativeHard[name] = limit
		} else {
			q.PodHard[name] = limit
		}
	}
	if len(q.PodHard) == len(q.Spec.Hard) {
		q.PodHard = q.Spec.Hard // Every replica keeps every quota, so one map fewer counts.
	}
	return errors.Join(errs...)
}

// SplitFlavor returns the flavor that a key counts, which is empty if it counts all, and the rest of the key.
func SplitFlavor(key corev1.ResourceName) (flavor string, plain corev1.ResourceName) {
	if flavor, rest, found := strings.Cut(string(key), v1alpha1.FlavorKeyInfix); found && flavor != "" {
		return flavor, corev1.ResourceName(rest)
	}
	return "", key
}

func checkKey(key corev1.ResourceName) error {
	flavor, plain := SplitFlavor(key)
	problems := validation.IsQualifiedName(string(plain))
	if flavor != "" {
		problems = append(problems, validation.IsDNS1123Label(flavor)...)
		if isNative(plain) || !strings.Contains(string(plain), "/") && !isPodKey(plain) {
			problems = append(problems, "only what pods use can be limited in a flavor")
		}
	}
	if len(problems) > 0 {
		return errors.New(problems[0])
	}
	return nil
}

func isPodKey(key corev1.ResourceName) bool {
	name := strings.TrimPrefix(strings.TrimPrefix(string(key), "requests."), "limits.")
	return key == corev1.ResourcePods || isBasic(name) || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix)
}

var objectCounts = []corev1.ResourceName{
	corev1.ResourceServices, corev1.ResourceServicesNodePorts, corev1.ResourceServicesLoadBalancers,
	corev1.ResourceSecrets, corev1.ResourceConfigMaps, corev1.ResourcePersistentVolumeClaims,
	corev1.ResourceReplicationControllers, corev1.ResourceQuotas,
}

func isCount(name corev1.ResourceName) bool {
	return name == corev1.ResourcePods || slices.Contains(objectCounts, name) || strings.HasPrefix(string(name), "count/")
}

// isNative reports whether a key counts something other than running pods.
func isNative(name corev1.ResourceName) bool {
	return name != corev1.ResourcePods && isCount(name) ||
		name == corev1.ResourceRequestsStorage ||
		strings.Contains(string(name), ".storageclass.storage.k8s.io/") ||
		strings.HasSuffix(string(name), corev1.ResourceClaimsPerClass)
}
