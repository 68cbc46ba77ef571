package chart

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestClosingTheWebhooksLeavesKonnectivityIn(t *testing.T) {
	peers := func(flag string) []networkingv1.NetworkPolicyPeer {
		return get[networkingv1.NetworkPolicy](t, render(t, flag), "NetworkPolicy/shardfleet").Spec.Ingress[0].From
	}
	agents := func(key string) networkingv1.NetworkPolicyPeer {
		return networkingv1.NetworkPolicyPeer{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: metav1.NamespaceSystem}},
			PodSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{key: "konnectivity-agent"}},
		}
	}
	want := []networkingv1.NetworkPolicyPeer{{IPBlock: &networkingv1.IPBlock{CIDR: "192.0.2.0/24"}}, agents("k8s-app"), agents("app")}
	if diff := cmp.Diff(want, peers(builtInOptions)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := peers("--set=networkPolicy.enabled=true"); got != nil {
		t.Errorf("with no peer listed, the webhooks are open only to %v", got)
	}
}
