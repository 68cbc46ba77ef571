// Mpi runs the controller of Kubeflow's mpi-operator, unchanged, for tests. The operator's own command
// listens on port 8080 of every address.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/kubeflow/mpi-operator/cmd/mpi-operator/app/options"
	mpiclient "github.com/kubeflow/mpi-operator/pkg/client/clientset/versioned"
	mpischeme "github.com/kubeflow/mpi-operator/pkg/client/clientset/versioned/scheme"
	mpiinformers "github.com/kubeflow/mpi-operator/pkg/client/informers/externalversions"
	"github.com/kubeflow/mpi-operator/pkg/controller"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	if err := mpischeme.AddToScheme(scheme.Scheme); err != nil {
		return err
	}
	ctx, server := signals.SetupSignalHandler(), config.GetConfigOrDie()
	kube, mpi := kubernetes.NewForConfigOrDie(server), mpiclient.NewForConfigOrDie(server)
	builtIn, jobs := informers.NewSharedInformerFactory(kube, 0), mpiinformers.NewSharedInformerFactory(mpi, 0)
	core := builtIn.Core().V1()
	c, err := controller.NewMPIJobController(ctx, kube, mpi, nil, nil,
		core.ConfigMaps(), core.Secrets(), core.Services(), builtIn.Batch().V1().Jobs(), core.Pods(),
		builtIn.Scheduling().V1().PriorityClasses(), jobs.Kubeflow().V2beta1().MPIJobs(),
		&options.ServerOption{ControllerRateLimit: 10, ControllerBurst: 100})
	if err != nil {
		return err
	}
	builtIn.Start(ctx.Done())
	jobs.Start(ctx.Done())
	return c.Run(2, ctx.Done())
}
