package cli

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/shardfleet/shardfleet/controllers/cluster"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/config"
	"github.com/shardfleet/shardfleet/controllers/dispatch"
	"github.com/shardfleet/shardfleet/controllers/logs"
	"github.com/shardfleet/shardfleet/controllers/quota"
	"github.com/shardfleet/shardfleet/controllers/usage"
	"github.com/shardfleet/shardfleet/controllers/virtualnode"
	"github.com/shardfleet/shardfleet/controllers/webhook"
)

func bindClusterFlags(flags *pflag.FlagSet, opts *cluster.Options) {
	flags.StringVar(&opts.Origin, "origin", "",
		"Value of the shardfleet.dev/origin label on this hub's Jobs on workers. Defaults to the UID of the hub's kube-system namespace.")
	flags.DurationVar(&opts.ProbeInterval, "worker-probe-interval", worker.DefaultProbeInterval, "Time between health probes of a worker.")
	flags.DurationVar(&opts.ProbeTimeout, "worker-probe-timeout", worker.DefaultProbeTimeout, "How long a worker may take to answer a probe.")
	flags.Float32Var(&opts.QPS, "worker-qps", worker.DefaultQPS, "Requests a second to each worker.")
	flags.IntVar(&opts.Burst, "worker-burst", worker.DefaultBurst, "Requests to each worker in a burst.")
	flags.DurationVar(&opts.TokenLifetime, "worker-token-lifetime", worker.DefaultTokenLifetime,
		"How long a renewed token is asked to last. A worker may grant less.")
	flags.DurationVar(&opts.TokenMaxAge, "worker-token-max-age", worker.DefaultTokenMaxAge,
		"Age at which a worker's token is renewed, unless a third of its life comes sooner.")

	flags.StringVar(&opts.KubeConfig.Dir, "kubeconfig-dir", "",
		"The only folder from which workers' kubeconfigs, and the files that they name, are read. Unset, no file is.")
	flags.StringSliceVar(&opts.KubeConfig.ExecCommands, "kubeconfig-allow-exec", nil, "Commands that a worker's kubeconfig may run for credentials.")
	flags.StringSliceVar(&opts.KubeConfig.AuthProviders, "kubeconfig-allow-auth-provider", nil, "Auth providers that a worker's kubeconfig may use: oidc.")
	flags.BoolVar(&opts.KubeConfig.TokenFile, "kubeconfig-allow-token-file", false, "Let a worker's kubeconfig name a token file in --kubeconfig-dir.")
	flags.BoolVar(&opts.KubeConfig.KeyFile, "kubeconfig-allow-key-file", false,
		"Let a worker's kubeconfig name client certificate and key files in --kubeconfig-dir.")
	flags.BoolVar(&opts.KubeConfig.CAFile, "kubeconfig-allow-ca-file", false, "Let a worker's kubeconfig name a certificate authority file in --kubeconfig-dir.")
	flags.BoolVar(&opts.KubeConfig.PlainHTTP, "kubeconfig-allow-plain-http", false, "Let a worker's kubeconfig name an http:// server.")
	flags.BoolVar(&opts.KubeConfig.SkipTLSVerify, "kubeconfig-allow-skip-tls-verify", false, "Let a worker's kubeconfig set insecure-skip-tls-verify.")
}

func bindConfigFlags(flags *pflag.FlagSet, opts *config.Options) {
	flags.StringSliceVar(&opts.Groups, "config-groups", nil, "API groups whose CRDs a CustomConfig may register. ClusterTuning needs no entry.")
	flags.StringVar(&opts.Namespace, "config-namespace", defaultNamespace, "Namespace on each worker that holds the delivered ConfigMaps.")
	flags.BoolVar(&opts.DryRun, "config-dry-run", false, "Validate configs and report on them, but put no change in force.")
}

func bindDispatchFlags(flags *pflag.FlagSet, opts *dispatch.Options) {
	flags.DurationVar(&opts.Backoff, "start-backoff", dispatch.DefaultBackoff,
		"How long a Job waits after its first failed start. It doubles with each of the next six.")
	flags.BoolVar(&opts.CreateNamespaces, "create-worker-namespaces", true,
		"Create a Job's namespace on a worker that lacks it.")
	flags.BoolVar(&opts.CheckSecrets, "check-worker-secrets", true,
		"Look for a Job's Secrets on its worker before it starts. If false, none is copied there either.")
	flags.DurationVar(&opts.CollectInterval, "collect-interval", time.Minute,
		"How often every Job on a worker is checked against the hub; 0 leaves collection to events.")
	flags.IntVar(&opts.CollectWatches, "collect-watches", 100,
		"How many Jobs on each worker have their hub Job watched; the rest wait for --collect-interval.")
}

func bindLogsFlags(flags *pflag.FlagSet, opts *logs.Options) {
	flags.IntVar(&opts.Streams, "max-log-streams", logs.DefaultStreams, "The most Jobs' logs that this replica passes on at once.")
	flags.IntVar(&opts.StreamsPerNamespace, "max-log-streams-per-namespace", logs.DefaultStreamsPerNamespace, "The most of those for one namespace.")
}

func bindQuotaFlags(flags *pflag.FlagSet, opts *quota.Options) {
	flags.DurationVar(&opts.RecountInterval, "quota-recount-interval", quota.DefaultRecountInterval, "Time between full recounts of each namespace, which write only what has changed.")
}

func bindUsageFlags(flags *pflag.FlagSet, opts *usage.Options) {
	flags.DurationVar(&opts.Interval, "usage-interval", usage.DefaultInterval, "Time between counts of what each namespace's Jobs use, from 1s to 1h.")
}

func bindVirtualNodeFlags(flags *pflag.FlagSet, opts *virtualnode.Options) {
	flags.DurationVar(&opts.SummaryInterval, "node-summary-interval", virtualnode.DefaultSummaryInterval,
		"Least time between two changes to the summary of a worker's Nodes.")
	flags.DurationVar(&opts.RenewInterval, "virtual-node-renew-interval", virtualnode.DefaultRenewInterval,
		"Time between renewals of a virtual node's Lease.")
}

func bindAdmissionFlags(flags *pflag.FlagSet, opts *webhook.Options) {
	flags.StringVar(&opts.BindAddress, "webhook-bind-address", webhook.DefaultBindAddress, "Address of the admission webhooks.")
	flags.StringVar(&opts.Service, "webhook-service", webhook.DefaultService,
		"Service in the fleet's namespace by whose port 443 the API server reaches the webhooks.")
	flags.StringVar(&opts.URL, "webhook-url", "", "URL to use in place of --webhook-service, for replicas that run outside the hub.")
	flags.DurationVar(&opts.CertificateLifetime, "webhook-cert-lifetime", webhook.DefaultCertificateLifetime,
		"How long a webhook certificate is valid. The next is made when a third of that is left.")
	flags.StringVar(&opts.CertificateSecret, "webhook-cert-secret", "",
		"TLS Secret in the fleet's namespace, such as cert-manager keeps, whose certificate the webhooks serve. Unset, the fleet makes its own.")
}
