package share

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

var errTooLarge = errors.New("the pod costs more than the limit")

// Waiter is a consumer that is not admitted, and a quota that holds it back.
type Waiter struct {
	// Object is a pod or a ResourceClaim, in an [Outcome].
	Object metav1.Object

	quota Quota
	cost  resources.List
	fault error
}

// blame chooses the quota that the message names: one that is full, or else the first whose grant is short.
func (w *Waiter) blame(charges []charge, blocked int) {
	if blocked < 0 {
		return
	}
	for _, c := range charges[blocked:] {
		if w.quota, w.cost = c.account.quota, c.cost; w.full() {
			return
		}
	}
	w.quota, w.cost = charges[blocked].account.quota, charges[blocked].cost
}

// full reports whether the quota's last totals leave too little room.
func (w Waiter) full() bool {
	return !resources.Fits(w.cost, w.quota.headroom())
}

// Quota returns that quota's name.
func (w Waiter) Quota() string { return w.quota.Name }

// Reason says what kind of wait this is.
func (w Waiter) Reason() string {
	switch {
	case w.fault == nil:
		return events.ReasonWaitingForQuota
	case errors.Is(w.fault, errTooLarge):
		return events.ReasonExceedsQuota
	}
	return events.ReasonCannotPrice
}

// Message names the quota, the need, and what is free by the quota's last totals.
func (w Waiter) Message() string {
	prefix := fmt.Sprintf("waiting for ClusterQuota %q: ", w.quota.Name)
	hard := w.quota.PodHard
	free := resources.Left(hard, w.quota.Status.Used)
	switch w.Reason() {
	case events.ReasonCannotPrice:
		return prefix + w.fault.Error()
	case events.ReasonExceedsQuota:
		return prefix + Needs(resources.Short(w.cost, hard), w.cost, free, hard) + "; it cannot start unless the limit is raised"
	}
	if short := resources.Short(w.cost, free); len(short) > 0 {
		return prefix + Needs(short, w.cost, free, hard)
	}
	return prefix + Needs(resources.Names(w.cost), w.cost, free, hard) + "; that room is held for earlier or higher-priority pods, or is not granted yet"
}

// Needs returns, for example, "needs requests.cpu 4, 1 of 20 free".
func Needs(names []corev1.ResourceName, cost, free, hard resources.List) string {
	parts := make([]string, len(names))
	for i, name := range names {
		amounts := resources.InOneUnit(cost[name], free[name], hard[name])
		parts[i] = fmt.Sprintf("%s %s, %s of %s free", name, amounts[0], amounts[1], amounts[2])
	}
	return "needs " + strings.Join(parts, "; ")
}
