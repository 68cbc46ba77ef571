// Ray runs KubeRay's controllers for RayJobs and RayClusters and their webhooks, unchanged, for tests. The
// operator's own command cannot be kept to loopback, and calls a dashboard in a pod, where tests run no container.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	configapi "github.com/ray-project/kuberay/ray-operator/apis/config/v1alpha1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"github.com/ray-project/kuberay/ray-operator/controllers/ray"
	"github.com/ray-project/kuberay/ray-operator/controllers/ray/utils"
	"github.com/ray-project/kuberay/ray-operator/controllers/ray/utils/dashboardclient"
	raytypes "github.com/ray-project/kuberay/ray-operator/controllers/ray/utils/types"
	webhooks "github.com/ray-project/kuberay/ray-operator/pkg/webhooks/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func main() {
	server := webhook.Options{Host: "127.0.0.1"}
	flag.IntVar(&server.Port, "webhook-port", 0, "The webhook's port on loopback.")
	flag.StringVar(&server.CertDir, "cert-dir", "", "The folder of tls.crt and tls.key.")
	flag.Parse()
	if err := run(server); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(server webhook.Options) error {
	ctrl.SetLogger(klog.Background())
	if err := rayv1.AddToScheme(scheme.Scheme); err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics:       metrics.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(server),
	})
	if err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	if err := errors.Join(
		ray.NewReconciler(mgr, ray.RayClusterReconcilerOptions{}).SetupWithManager(mgr, 1),
		ray.NewRayJobReconciler(ctx, mgr, ray.RayJobReconcilerOptions{}, dashboards{}).SetupWithManager(mgr, 1),
		webhooks.SetupRayJobWebhookWithManager(mgr, configapi.Configuration{}),
		webhooks.SetupRayClusterWebhookWithManager(mgr, configapi.Configuration{}),
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// dashboards gives the controller a [dashboard] for each RayCluster. Only RayServices need the rest of the interface.
type dashboards struct{ utils.ClientProvider }

func (dashboards) GetDashboardClient(_ context.Context, mgr ctrl.Manager) func(*rayv1.RayCluster, string) (dashboardclient.RayDashboardClientInterface, error) {
	return func(cluster *rayv1.RayCluster, _ string) (dashboardclient.RayDashboardClientInterface, error) {
		submitter := client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Labels[utils.RayOriginatedFromCRNameLabelKey]}
		return dashboard{reader: mgr.GetClient(), submitter: submitter}, nil
	}
}

// A dashboard plays the one in Ray's head, as KWOK plays the kubelet: the program ends as its submitter does.
type dashboard struct {
	dashboardclient.RayDashboardClientInterface
	reader    client.Reader
	submitter client.ObjectKey
}

func (d dashboard) GetJobInfo(ctx context.Context, _ string) (*raytypes.RayJobInfo, error) {
	var submitter batchv1.Job
	if err := d.reader.Get(ctx, d.submitter, &submitter); err != nil {
		return nil, err
	}
	if submitter.Status.Succeeded > 0 {
		return &raytypes.RayJobInfo{JobStatus: rayv1.JobStatusSucceeded}, nil
	}
	return &raytypes.RayJobInfo{JobStatus: rayv1.JobStatusRunning}, nil
}

func (dashboard) StopJob(context.Context, string) error { return nil }
