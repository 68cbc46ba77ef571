package quotaspec

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// Cost returns what pod costs while it runs, in the keys of [Quota.PodHard], leaving out zeros. It
// does not ask whether the pod is in scope. If a rule fails, it returns the error and the cost
// without rules.
func (q *Quota) Cost(pod *corev1.Pod) (resources.List, error) {
	pod = Clamp(pod)
	// The status holds what a container still has while it is being resized.
	opts := podresource.PodResourcesOptions{UseStatusResources: true}
	requests, limits := q.classes.underBothNames(podresource.PodRequests(pod, opts)), podresource.PodLimits(pod, opts)
	overrides, err := q.applyRules(pod)

	cost := make(resources.List, len(q.PodHard))
	for key := range q.PodHard {
		flavor, plain := SplitFlavor(key)
		if flavor != "" && flavor != pod.Labels[v1alpha1.FlavorLabel] {
			continue
		}
		amount, ruled := overrides[plain]
		if !ruled {
			amount = amountFor(plain, requests, limits)
		}
		resources.Set(cost, key, amount)
	}
	return cost, err
}

// amountFor reads a quota's key as ResourceQuota does.
func amountFor(key corev1.ResourceName, requests, limits resources.List) resource.Quantity {
	if key == corev1.ResourcePods {
		return *resource.NewQuantity(1, resource.DecimalSI)
	}
	if name, ok := strings.CutPrefix(string(key), "limits."); ok {
		if isBasic(name) {
			return limits[corev1.ResourceName(name)]
		}
		return resource.Quantity{}
	}
	name, prefixed := strings.CutPrefix(string(key), corev1.DefaultResourceRequestsPrefix)
	if isBasic(name) || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) || prefixed && isExtended(name) {
		return requests[corev1.ResourceName(name)]
	}
	return resource.Quantity{}
}

func isBasic(name string) bool {
	return name == "cpu" || name == "memory" || name == "ephemeral-storage"
}

func isExtended(name string) bool {
	return strings.HasPrefix(name, resourcev1.ResourceDeviceClassPrefix) ||
		strings.Contains(name, "/") && !strings.Contains(name, corev1.ResourceDefaultNamespacePrefix)
}

// Required returns, sorted, the keys for which every container must state an amount.
func (q *Quota) Required() []corev1.ResourceName {
	return slices.DeleteFunc(resources.Names(q.PodHard), func(key corev1.ResourceName) bool {
		name := strings.TrimPrefix(strings.TrimPrefix(string(key), "requests."), "limits.")
		return name != "cpu" && name != "memory"
	})
}

// CheckRequests fails if pod leaves out an amount that ResourceQuota would insist on.
func (q *Quota) CheckRequests(pod *corev1.Pod) error {
	if podresource.IsPodLevelResourcesSet(pod) {
		return nil
	}
	var missing []string
	for _, key := range q.Required() {
		var containers []string
		name, isLimit := strings.CutPrefix(strings.TrimPrefix(string(key), "requests."), "limits.")
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			stated := c.Resources.Requests
			if isLimit {
				stated = c.Resources.Limits
			}
			if _, ok := stated[corev1.ResourceName(name)]; !ok {
				containers = append(containers, c.Name)
			}
		}
		if len(containers) > 0 {
			slices.Sort(containers)
			missing = append(missing, fmt.Sprintf("%s for: %s", key, strings.Join(containers, ",")))
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("must specify %s", strings.Join(missing, "; "))
	}
	return nil
}

// Active reports whether pod costs anything at now, by the hub's clock. If that will end with no
// change to the pod, until says when.
func Active(pod *corev1.Pod, now time.Time) (active bool, until time.Time) {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return false, time.Time{}
	}
	if pod.DeletionTimestamp == nil || pod.DeletionGracePeriodSeconds == nil {
		return true, time.Time{}
	}
	// The timestamp already lies one grace period ahead. ResourceQuota allows a second one.
	until = pod.DeletionTimestamp.Add(time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second)
	if now.After(until) {
		return false, time.Time{}
	}
	return true, until
}

// Gated reports whether pod is waiting at the fleet's gate.
func Gated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: v1alpha1.QuotaGate})
}
