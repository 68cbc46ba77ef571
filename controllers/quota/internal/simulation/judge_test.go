//go:build !race

package simulation

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// The judge adds plain integers, in thousandths, and shares no arithmetic with the product.
type usage map[corev1.ResourceName]int64

// An object is a pod or a claim.
type object = metav1.Object

func costOf(obj object) usage {
	if claim, ok := obj.(*resourcev1.ResourceClaim); ok {
		return usage{gpu: 1000 * claim.Spec.Devices.Requests[0].Exactly.Count}
	}
	cost := usage{}
	for name, request := range obj.(*corev1.Pod).Spec.Containers[0].Resources.Requests {
		cost["requests."+name] = request.MilliValue()
	}
	return cost
}

func held(obj object) bool {
	if pod, ok := obj.(*corev1.Pod); ok {
		return len(pod.Spec.SchedulingGates) > 0
	}
	return len(obj.GetAnnotations()) == 0
}

func (w *world) selects(quota *v1alpha1.ClusterQuota, namespace string) bool {
	return slices.ContainsFunc(w.namespaces, func(ns *corev1.Namespace) bool { return ns.Name == namespace && ns.Labels[quota.Name] != "" })
}

func (w *world) objects() (all []object) {
	for _, pod := range w.pods.latest().objects {
		all = append(all, pod)
	}
	for _, claim := range w.claims.latest().objects {
		all = append(all, claim)
	}
	return all
}

func (w *world) running() []object { return slices.DeleteFunc(w.objects(), held) }

func (w *world) sum(quota *v1alpha1.ClusterQuota, objects []object) usage {
	sum := usage{}
	for _, obj := range objects {
		if w.selects(quota, obj.GetNamespace()) {
			for name, n := range costOf(obj) {
				sum[name] += n
			}
		}
	}
	return sum
}

// fits reports whether quota has room for added beside others.
func (w *world) fits(quota *v1alpha1.ClusterQuota, added, others []object) bool {
	taken := w.sum(quota, others)
	for name, n := range w.sum(quota, added) {
		if limit := quota.Spec.Hard[name]; taken[name]+n > limit.MilliValue() {
			return false
		}
	}
	return true
}

func limits(quota *v1alpha1.ClusterQuota) usage {
	hard := usage{}
	for name, limit := range quota.Spec.Hard {
		hard[name] = limit.MilliValue()
	}
	return hard
}

func (w *world) breach(format string, args ...any) {
	if w.violation == nil {
		w.violation = fmt.Errorf("P3: "+format, args...)
	}
}

func (w *world) enforced() []*v1alpha1.ClusterQuota {
	return filter(w.quotas.latest().objects, func(q *v1alpha1.ClusterQuota) bool { return w.binding[q.Name] == q.Generation })
}

// judgeAdmission checks the promise itself, and that obj does not start by luck.
func (w *world) judgeAdmission(obj object) {
	for _, quota := range w.enforced() {
		if !w.selects(quota, obj.GetNamespace()) {
			continue
		}
		if w.judged++; !w.fits(quota, []object{obj}, w.running()) {
			w.breach("%s started with %v, although %s had %v of %v in use", obj.GetName(), costOf(obj), quota.Name, w.sum(quota, w.running()), limits(quota))
		}
		shares := filter(in(obj.GetNamespace(), w.shares.latest().objects), func(s *v1alpha1.QuotaShare) bool { return s.Name == quota.Name })
		if len(shares) == 0 || shares[0].Status.State == "" {
			shares = w.stripped // Its room is safe until a new share reports.
		}
		reserved := slices.ContainsFunc(shares, func(s *v1alpha1.QuotaShare) bool {
			return s.Name == quota.Name && slices.ContainsFunc(s.Status.Reservations, func(r v1alpha1.Reservation) bool { return r.UID == obj.GetUID() })
		})
		if !reserved {
			w.breach("%s started with no room reserved in %s", obj.GetName(), quota.Name)
		}
	}
}

// judgeShare catches the states from which an unlucky schedule would pass a limit, which saves
// searching for that schedule.
func (w *world) judgeShare(before, after *v1alpha1.QuotaShare) {
	for _, quota := range filter(w.enforced(), func(q *v1alpha1.ClusterQuota) bool { return q.Name == after.Name }) {
		for name, running := range w.sum(quota, in(after.Namespace, w.running())) {
			if committed(after, name) < running {
				w.breach("%s accounts for %d of %s in %s, where %d runs", quota.Name, committed(after, name), name, after.Namespace, running)
			}
		}
		for name, limit := range limits(quota) {
			promised := int64(0)
			for _, s := range w.shares.latest().objects {
				if s.Name == quota.Name {
					promised += max(granted(s, name), w.sum(quota, w.admitted(s))[name])
				}
			}
			if granted(after, name) > granted(before, name) && promised > limit {
				w.breach("%s has promised %d of %s, and its limit is %d", quota.Name, promised, name, limit)
			}
		}
	}
}

// admitted returns what runs in a share's namespace, or what a late write could start.
func (w *world) admitted(s *v1alpha1.QuotaShare) []object {
	return filter(in(s.Namespace, w.objects()), func(obj object) bool {
		return !held(obj) || slices.ContainsFunc(s.Status.Reservations, func(r v1alpha1.Reservation) bool {
			return r.UID == obj.GetUID() && r.ResourceVersion == obj.GetResourceVersion()
		})
	})
}

func granted(s *v1alpha1.QuotaShare, name corev1.ResourceName) int64 {
	return new(s.Spec.Granted[name]).MilliValue()
}

func committed(s *v1alpha1.QuotaShare, name corev1.ResourceName) int64 {
	sum := new(s.Status.Used[name]).MilliValue()
	for _, r := range s.Status.Reservations {
		sum += new(r.Cost[name]).MilliValue()
	}
	return sum
}
