package cli

import (
	"cmp"
	"os"

	"github.com/spf13/pflag"

	"github.com/shardfleet/shardfleet/internal/app"
	"github.com/shardfleet/shardfleet/lease"
	"github.com/shardfleet/shardfleet/shard"
)

const (
	fleetName        = "shardfleet"
	defaultNamespace = "shardfleet-system"
)

type runOptions struct {
	app.Options

	hub   hubFlags
	qps   float32
	burst int

	log  logOptions
	jobs jobOptions
}

func (o *runOptions) bind(flags *pflag.FlagSet) {
	o.hub.bindKubectl(flags)
	flags.Float32Var(&o.qps, "kube-api-qps", 0, "Requests a second to the hub, for each kind. 0 leaves limits to the hub's API Priority and Fairness.")
	flags.IntVar(&o.burst, "kube-api-burst", 100, "Burst above --kube-api-qps.")

	flags.StringVar(&o.MetricsAddress, "metrics-bind-address", ":8443", "Address of /metrics. 0 turns it off.")
	flags.BoolVar(&o.SecureMetrics, "metrics-secure", true,
		"Serve metrics over HTTPS, to callers whom the hub allows to get /metrics. If false, they are plain HTTP and open to all.")
	flags.StringVar(&o.ProbeAddress, "health-probe-bind-address", ":8081", "Address of /healthz and /readyz. 0 turns them off.")
	flags.StringVar(&o.PprofAddress, "pprof-bind-address", "0", "Address of /debug/pprof. 0 turns it off.")
	o.log.bind(flags)
	o.jobs.bind(flags)

	o.Lease.Fleet = fleetName
	flags.StringVarP(&o.Lease.Namespace, "namespace", "n", cmp.Or(os.Getenv("POD_NAMESPACE"), defaultNamespace),
		"The fleet's namespace, for its Leases, ShardMap and Secrets. $POD_NAMESPACE sets the default.")
	flags.StringVar(&o.Lease.Identity, "identity", os.Getenv("POD_NAME"), "This replica's unique name. Required. $POD_NAME sets the default.")
	flags.StringVar(&o.Lease.PodUID, "pod-uid", os.Getenv("POD_UID"), "Lets a restarted container resume without waiting out its Lease. $POD_UID sets the default.")
	flags.DurationVar(&o.Lease.RenewInterval, "lease-renew-interval", lease.DefaultRenewInterval, "Time between renewals of the Lease.")
	flags.DurationVar(&o.Lease.WriteDeadline, "lease-write-deadline", lease.DefaultWriteDeadline, "Writes stop this long after the last successful renewal was sent.")
	flags.DurationVar(&o.Lease.Duration, "lease-duration", lease.DefaultDuration, "A replica counts as dead after this long without a renewal.")
	flags.DurationVar(&o.Shard.WarmTimeout, "warm-timeout", shard.DefaultWarmTimeout, "How long warming may make no progress before the partitions that are left are taken cold.")
	flags.DurationVar(&o.ShutdownDelay, "shutdown-delay", 0, "How long to go on as before after SIGTERM, but unready, while the webhooks' Service drops this replica.")
	flags.DurationVar(&o.Shard.ShutdownTimeout, "shutdown-timeout", shard.DefaultShutdownTimeout, "Longest time to hand partitions over after SIGTERM.")

	bindQuotaFlags(flags, &o.Quota)
	bindUsageFlags(flags, &o.Usage)

	bindClusterFlags(flags, &o.Cluster)
	bindConfigFlags(flags, &o.Config)
	bindLogsFlags(flags, &o.Logs)
	bindAdmissionFlags(flags, &o.Webhook)
	bindVirtualNodeFlags(flags, &o.VirtualNode)
	bindDispatchFlags(flags, &o.Dispatch)
}
