package demand

import (
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/controllers/webhook/selection"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// +kubebuilder:rbac:groups="",resources=resourcequotas,verbs=get
// +kubebuilder:rbac:groups=shardfleet.dev,resources=clusterquotas,verbs=get

// maxConcurrent is the most similar requests that are assumed to be under way in a namespace at once.
// A request posts no demand if that many would fit.
const maxConcurrent = 256

// request is a create or an update, and what it adds to each limit.
type request struct {
	namespace string
	// id names its demands. A controller's retries share one, or each would ask for more.
	id           string
	byController bool
	dryRun       bool
	// own is true of a record that the fleet must make before a ResourceQuota can be in force.
	own bool
	// controllerPod is true of a pod that a controller creates. Those come in bursts, and post a demand only when they do not fit.
	controllerPod bool
	lines         []*line
}

// line is what a request costs against one key of one quota, and that key's state.
type line struct {
	quota *quotaspec.Quota
	key   corev1.ResourceName
	cost  resource.Quantity

	// limited is true once the namespace's ResourceQuota has the key, and counted once it has its usage.
	limited, counted bool
	used, hard       resource.Quantity
	// limits is those in force at the last read. unsettled is true if they had just changed or were about to,
	// when the API server may judge by the old ones, or lose its race to update the usage.
	limits    resources.List
	unsettled bool
	// need is the limit under which this request and those before it pass. It is nil until it is posted.
	need *resource.Quantity
	// totals is the quota's status. It is nil unless the request does not fit even alone.
	totals *v1alpha1.ClusterQuotaStatus
}

func newRequest(ctx context.Context, finder *selection.Finder, req admission.Request) (*request, error) {
	quotas, err := finder.In(ctx, req.Namespace)
	if err != nil {
		return nil, err
	}
	r := &request{namespace: req.Namespace, id: string(req.UID), byController: isController(req.UserInfo.Username), dryRun: ptr.Deref(req.DryRun, false)}
	if r.byController {
		r.id, r.controllerPod = req.UserInfo.Username, resourceOf(req) == corev1.Resource("pods")
	}
	r.own = resourceOf(req) == shares || resourceOf(req) == resourceQuotas && strings.HasPrefix(req.Name, v1alpha1.ResourceQuotaPrefix)
	for _, q := range quotas {
		cost, err := addedCost(q, req)
		if err != nil {
			return nil, err
		}
		for _, key := range resources.Names(cost) {
			r.lines = append(r.lines, &line{quota: q, key: key, cost: cost[key]})
		}
	}
	return r, nil
}

func resourceOf(req admission.Request) schema.GroupResource {
	return schema.GroupResource{Group: req.Resource.Group, Resource: req.Resource.Resource}
}

// addedCost leaves out zeros.
func addedCost(q *quotaspec.Quota, req admission.Request) (resources.List, error) {
	if len(q.NativeHard) == 0 {
		return nil, nil
	}
	var before resources.List
	after, err := price(q, resourceOf(req), req.Object.Raw)
	if err == nil && req.Operation == admissionv1.Update {
		before, err = price(q, resourceOf(req), req.OldObject.Raw)
	}
	return resources.Left(after, before), err
}

func (r *request) readResourceQuotas(ctx context.Context, live client.Reader) error {
	var native corev1.ResourceQuota
	for i, l := range r.lines {
		if i == 0 || l.quota != r.lines[i-1].quota {
			native = corev1.ResourceQuota{}
			err := live.Get(ctx, client.ObjectKey{Namespace: r.namespace, Name: v1alpha1.ResourceQuotaPrefix + l.quota.Name}, &native)
			if client.IgnoreNotFound(err) != nil {
				return err
			}
		}
		l.observe(&native)
	}
	if r.own {
		r.lines = slices.DeleteFunc(r.lines, func(l *line) bool { return !l.limited })
	}
	return nil
}

func (l *line) observe(native *corev1.ResourceQuota) {
	inForce, limited := native.Status.Hard[l.key]
	l.used, l.counted = resources.Clamp(native.Status.Used)[l.key]
	l.limited, l.hard = limited, resources.Min(inForce, native.Spec.Hard[l.key])
	differs := func(other resources.List) bool { return !equality.Semantic.DeepEqual(other, native.Status.Hard) }
	l.unsettled, l.limits = differs(native.Spec.Hard) || l.limits != nil && differs(l.limits), native.Status.Hard
}

func (r *request) readTotals(ctx context.Context, live client.Reader) error {
	var quota v1alpha1.ClusterQuota
	for _, l := range r.lines {
		if l.totals = nil; l.fitsAlone() {
			continue
		}
		if quota.Name != l.quota.Name {
			quota = v1alpha1.ClusterQuota{}
			if err := live.Get(ctx, client.ObjectKey{Name: l.quota.Name}, &quota); err != nil {
				return err
			}
		}
		l.totals = new(quota.Status)
	}
	return nil
}

// alone returns the limit that the request would need if no other were under way.
func (l *line) alone() resource.Quantity { return resources.Plus(l.used, l.cost) }

func (l *line) fitsAlone() bool { return l.limited && l.counted && !resources.Less(l.hard, l.alone()) }

func (l *line) short() bool {
	return !l.fitsAlone() || l.need != nil && resources.Less(l.hard, *l.need)
}

// full reports whether the quota's totals leave no room to move.
func (l *line) full() bool {
	return l.totals != nil && resources.Less(l.quota.NativeHard[l.key], resources.Plus(l.totals.Used[l.key], l.cost))
}

// starting reports whether the quota is not yet able to move room.
func (l *line) starting() bool {
	return !l.limited || l.totals != nil && !meta.IsStatusConditionTrue(l.totals.Conditions, v1alpha1.ClusterQuotaEnforced)
}

// hasAmpleRoom reports whether maxConcurrent requests like this one would fit.
func (l *line) hasAmpleRoom() bool {
	all := l.cost.DeepCopy()
	all.Mul(maxConcurrent)
	return l.fitsAlone() && !resources.Less(l.hard, resources.Plus(l.used, all))
}

func (r *request) short() bool { return slices.ContainsFunc(r.lines, (*line).short) }

func (r *request) unsettled() bool {
	return !r.byController && slices.ContainsFunc(r.lines, func(l *line) bool { return l.unsettled })
}

// canNeverFit reports whether a ResourceQuota will refuse the request, and would even with its whole quota.
func (r *request) canNeverFit() bool {
	return slices.ContainsFunc(r.lines, func(l *line) bool {
		return l.limited && !l.fitsAlone() && resources.Less(l.quota.NativeHard[l.key], l.alone())
	})
}

// needsDemand reports whether the request needs a demand for a line.
func (r *request) needsDemand(l *line) bool {
	return l.need != nil || !l.fitsAlone() || !r.dryRun && !r.controllerPod && !l.hasAmpleRoom()
}

func (r *request) unposted() bool {
	return slices.ContainsFunc(r.lines, func(l *line) bool { return r.needsDemand(l) && l.need == nil })
}

// demands returns what to post. The recorder raises each need by what is asked for ahead of it.
func (r *request) demands() (demands []demand) {
	// Others do not queue behind a request that will take nothing.
	takes := !r.dryRun && !slices.ContainsFunc(r.lines, (*line).full)
	for _, l := range r.lines {
		if !r.needsDemand(l) {
			continue
		}
		d := demand{used: l.used, Demand: notices.Demand{Quota: l.quota.Name, Namespace: r.namespace, Resource: l.key, Request: r.id, Need: l.alone()}}
		if takes {
			d.Cost = l.cost
		}
		demands = append(demands, d)
	}
	return demands
}
