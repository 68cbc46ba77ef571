package fleet

import (
	"context"
	"net"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/await"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
)

// ServeLogs routes the hub's APIService to the replicas, and waits until one answers. From then on, no
// namespace can be deleted while none is ready.
func (f *Fleet) ServeLogs(ctx context.Context) error {
	host, port, err := net.SplitHostPort(f.webhooks.listener.Addr().String())
	if err != nil {
		return err
	}
	// No other kind of Service can lead to loopback. The replicas' certificate is for that address, and not for this name.
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "loopback"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: host},
	}
	if err := f.Hub.Client.Create(ctx, service); err != nil {
		return err
	}
	api := &apiregistrationv1.APIService{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.LogsAPIService}}
	route := controlplane.MergePatch(`{"spec": {"insecureSkipTLSVerify": true, "service": {"namespace": %q, "name": %q, "port": %s}}}`, Namespace, service.Name, port)
	if err := f.Hub.Client.Patch(ctx, api, route); err != nil {
		return err
	}
	return await.Until(ctx, "the hub to serve logs", func(ctx context.Context) error {
		return f.Hub.Clientset.Discovery().RESTClient().Get().AbsPath(v1alpha1.LogsPath).Do(ctx).Error()
	})
}
