package quota

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/internal/share"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
)

// announce writes the Events that say why a namespace's pods and claims wait, or would.
func (r *namespaceReconciler) announce(ctx context.Context, m *namespaceMemory, v share.View, outcome *share.Outcome) {
	waits := m.auditor.judge(v, outcome)
	for _, w := range outcome.Waiting {
		waits = append(waits, waitOf(w.Object, w.Quota(), w.Reason(), w.Message))
	}
	writer := events.Writer{Replica: r.replica, Controller: v1alpha1.QuotaGate, Manager: namespaceManager}
	outcome.Recheck = control.Sooner(outcome.Recheck, m.announcer.Announce(ctx, writer.Write, v.Now, waits, nil))
}

func waitOf(obj metav1.Object, quota, reason string, message func() string) events.Wait {
	about := corev1.ObjectReference{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID()}
	about.SetGroupVersionKind(kindOf(obj))
	return events.Wait{
		About: about, Created: obj.GetCreationTimestamp(), Topic: quota,
		Reason: reason, Warning: reason != events.ReasonWaitingForQuota, Message: message,
	}
}
