package share

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// phase is where a consumer stands with the quotas.
type phase int

const (
	// idle costs nothing and wants nothing.
	idle phase = iota
	// gated may start once it has a reservation in every quota.
	gated
	// parked is a Job that has left its queue until there is room. It asks, but reserves nothing.
	parked
	running
)

// consumer is a pod, a Job that runs on a worker, or a ResourceClaim. Exactly one of pod, workload and claim is set.
type consumer struct {
	metav1.Object
	pod      *corev1.Pod
	workload *v1alpha1.QueuedWorkload
	claim    *resourcev1.ResourceClaim

	phase    phase
	priority int32
	created  metav1.Time
	// expires, unless zero, is when a running pod stops counting by time alone.
	expires time.Time

	// virtual is true of a pod that can be only on a virtual node. It never runs, and so costs nothing.
	virtual bool
	// claims is the claims that a gated pod needs charged, and missingClaim says that one cannot be yet.
	claims       []consumer
	missingClaim error
	// follows is true of a gated claim that is charged only along with a pod.
	follows bool
}

func consumersOf(v View) []consumer {
	consumers := make([]consumer, 0, len(v.Pods)+len(v.Workloads)+len(v.Claims))
	for _, pod := range v.Pods {
		c := consumer{Object: pod, pod: pod, priority: ptr.Deref(pod.Spec.Priority, 0), created: pod.CreationTimestamp}
		c.virtual = v.VirtualNodes.Has(quotaspec.OnlyNode(pod))
		switch active, until := quotaspec.Active(pod, v.Now); {
		case c.virtual:
		case active && !quotaspec.Gated(pod):
			c.phase, c.expires = running, until
		case active && pod.DeletionTimestamp == nil:
			c.phase = gated
		}
		consumers = append(consumers, c)
	}
	for _, w := range v.Workloads {
		consumers = append(consumers, consumer{Object: w, workload: w, phase: workloadPhase(w), priority: w.Spec.Priority, created: w.Spec.Created})
	}
	if !v.ChargesClaims() {
		return consumers
	}
	gate := !quotaspec.Bypassed(v.Namespace) && slices.ContainsFunc(v.Quotas, func(q Quota) bool { return q.GatesClaims() })
	return withClaims(consumers, v.Claims, gate)
}

// strayGate reports whether a pod that needs no room still has the gate or its label: it is for a virtual
// node, or an administrator took the gate and left the label.
func (c consumer) strayGate() bool {
	if c.pod == nil {
		return false
	}
	if quotaspec.Gated(c.pod) {
		return c.virtual
	}
	_, labelled := c.pod.Labels[v1alpha1.WaitingLabel]
	return labelled
}

// Concerns reports whether a Workload uses quota or waits for it.
func Concerns(w *v1alpha1.QueuedWorkload) bool { return workloadPhase(w) != idle }

func workloadPhase(w *v1alpha1.QueuedWorkload) phase {
	switch {
	case w.Pending() && w.Status.QuotaWait != nil:
		return parked
	case !w.Reserving() || w.Status.Assignment.Cluster == nil: // A Job on the hub is charged through its pods.
	case w.Admitted():
		return running
	case workload.PhaseOf(w) == v1alpha1.WorkloadReserved:
		return gated
	}
	return idle
}

// price returns the cost, which is empty out of scope, and any reason not to admit the consumer.
func (c consumer) price(q *quotaspec.Quota) (resources.List, error) {
	if c.workload != nil {
		return q.WorkloadCost(c.workload, c.workload.Flavors())
	}
	if c.claim != nil {
		return q.ClaimCost(c.claim)
	}
	if !q.InScope(c.pod) {
		return nil, nil
	}
	cost, err := q.Cost(c.pod)
	if err == nil && c.phase == gated {
		err = q.CheckRequests(c.pod)
	}
	return cost, err
}

func (c consumer) pods() (n int32) {
	switch {
	case c.pod != nil:
		return 1
	case c.claim != nil:
		return 0
	}
	for _, set := range c.workload.Spec.PodSets {
		n += min(set.Count, 1<<20)
	}
	return n
}

func (c consumer) rank() workload.Rank {
	return workload.Rank{Priority: c.priority, Created: c.created}
}

func admissionOrder(a, b consumer) int {
	return cmp.Or(a.rank().Compare(b.rank()), strings.Compare(a.GetName(), b.GetName()))
}
