package cli

import (
	"github.com/spf13/pflag"

	"github.com/shardfleet/shardfleet/controllers/webhook"
)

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
