package cli

import (
	"github.com/spf13/pflag"

	"github.com/shardfleet/shardfleet/controllers/cluster"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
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

	flags.StringVar(&opts.KubeConfigDir, "kubeconfig-dir", "",
		"The only folder from which workers' kubeconfigs, and the files that they name, are read. Unset, no file is.")
	flags.StringSliceVar(&opts.AllowExec, "kubeconfig-allow-exec", nil, "Commands that a worker's kubeconfig may run for credentials.")
	flags.StringSliceVar(&opts.AllowAuthProvider, "kubeconfig-allow-auth-provider", nil, "Auth providers that a worker's kubeconfig may use: oidc.")
	flags.BoolVar(&opts.AllowTokenFile, "kubeconfig-allow-token-file", false, "Let a worker's kubeconfig name a token file in --kubeconfig-dir.")
	flags.BoolVar(&opts.AllowKeyFile, "kubeconfig-allow-key-file", false,
		"Let a worker's kubeconfig name client certificate and key files in --kubeconfig-dir.")
	flags.BoolVar(&opts.AllowCAFile, "kubeconfig-allow-ca-file", false, "Let a worker's kubeconfig name a certificate authority file in --kubeconfig-dir.")
	flags.BoolVar(&opts.AllowPlainHTTP, "kubeconfig-allow-plain-http", false, "Let a worker's kubeconfig name an http:// server.")
	flags.BoolVar(&opts.AllowSkipTLSVerify, "kubeconfig-allow-skip-tls-verify", false, "Let a worker's kubeconfig set insecure-skip-tls-verify.")
}
