// Pytorch runs the PyTorchJob and TFJob controllers and webhooks of Kubeflow's training-operator, unchanged, for tests.
// The operator's own command cannot be kept to loopback, and expects to run in a pod.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	kubeflowv1 "github.com/kubeflow/training-operator/pkg/apis/kubeflow.org/v1"
	"github.com/kubeflow/training-operator/pkg/config"
	"github.com/kubeflow/training-operator/pkg/controller.v1/common"
	"github.com/kubeflow/training-operator/pkg/controller.v1/pytorch"
	"github.com/kubeflow/training-operator/pkg/controller.v1/tensorflow"
	pytorchhook "github.com/kubeflow/training-operator/pkg/webhooks/pytorch"
	tensorflowhook "github.com/kubeflow/training-operator/pkg/webhooks/tensorflow"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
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
	config.Config.PyTorchInitContainerImage = config.PyTorchInitContainerImageDefault
	config.Config.PyTorchInitContainerMaxTries = config.PyTorchInitContainerMaxTriesDefault
	if err := kubeflowv1.AddToScheme(scheme.Scheme); err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics:       metrics.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(server),
	})
	if err != nil {
		return err
	}
	if err := errors.Join(
		pytorch.NewReconciler(mgr, common.GenNonGangSchedulerSetupFunc()).SetupWithManager(mgr, 1), pytorchhook.SetupWebhook(mgr),
		tensorflow.NewReconciler(mgr, common.GenNonGangSchedulerSetupFunc()).SetupWithManager(mgr, 1), tensorflowhook.SetupWebhook(mgr),
	); err != nil {
		return err
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}
