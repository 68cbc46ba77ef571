// This is the JobSet operator, with its own controllers and webhooks.
package main

import (
	"errors"
	"flag"
	"log"
	"os"

	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	jobset "sigs.k8s.io/jobset/api/jobset/v1alpha2"
	"sigs.k8s.io/jobset/pkg/controllers"
	"sigs.k8s.io/jobset/pkg/webhooks"

	"github.com/shardfleet/shardfleet/shard"
)

func main() {
	options := ctrl.Options{
		Scheme:                        runtime.NewScheme(),
		LeaderElection:                true,
		LeaderElectionID:              "jobset",
		LeaderElectionNamespace:       os.Getenv("POD_NAMESPACE"),
		LeaderElectionReleaseOnCancel: true,
	}
	flag.StringVar(&options.Metrics.BindAddress, "metrics-bind-address", ":8080", "Address of /metrics.")
	flag.StringVar(&options.HealthProbeBindAddress, "health-probe-bind-address", ":8081", "Address of /healthz and /readyz.")
	flag.StringVar(&options.PprofBindAddress, "pprof-bind-address", "0", "Address of /debug/pprof. 0 turns it off.")
	serveWebhooks := flag.Bool("webhooks", true, "Serve JobSet's webhooks, which need a certificate.")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(options, *serveWebhooks); err != nil {
		log.Fatal(err)
	}
}

func run(options ctrl.Options, serveWebhooks bool) error {
	if err := errors.Join(clientgoscheme.AddToScheme(options.Scheme), jobset.AddToScheme(options.Scheme)); err != nil {
		return err
	}
	mgr, err := shard.NewManager(ctrl.GetConfigOrDie(), options)
	if err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	err = errors.Join(
		controllers.SetupJobSetIndexes(ctx, mgr.GetFieldIndexer()),
		controllers.SetupPodIndexes(ctx, mgr.GetFieldIndexer()),
		controllers.NewJobSetReconciler(mgr.GetClient(), mgr.GetScheme(), mgr.GetEventRecorder("jobset")).SetupWithManager(mgr),
		controllers.NewPodReconciler(mgr.GetClient(), mgr.GetScheme(), mgr.GetEventRecorder("pod")).SetupWithManager(mgr),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("ping", healthz.Ping),
	)
	if err == nil && serveWebhooks {
		err = webhooks.Setup(mgr)
	}
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}
