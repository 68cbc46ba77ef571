package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

const defaultRequestTimeout = 30 * time.Second

var errNoHub = errors.New("no hub to connect to: set --kubeconfig or KUBECONFIG, or run in a pod")

// What -n can name.
const (
	fleetNamespaceUsage  = "The fleet's namespace. Defaults to the one that holds its ShardMap, or " + defaultNamespace + "."
	objectNamespaceUsage = "The object's namespace. Defaults to the context's."
)

// hubFlags are kubectl's flags for reaching the hub with the user's own credentials.
type hubFlags struct {
	kubeconfig, context, namespace string
	requestTimeout                 time.Duration
	// kubectl has the rest, such as --as and --token.
	kubectl *genericclioptions.ConfigFlags
	// fleet is set only by a command that can also read an operator's fleet.
	fleet string
}

// bind adds the flags to cmd. What -n names depends on the command, so the caller describes it.
func (f *hubFlags) bind(cmd *cobra.Command, namespaceUsage string) {
	flags := cmd.Flags()
	flags.StringVarP(&f.namespace, "namespace", "n", "", namespaceUsage)
	flags.DurationVar(&f.requestTimeout, "request-timeout", defaultRequestTimeout, "How long to wait for each answer. 0 waits for ever.")
	f.bindKubectl(flags)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("context", f.completeContext))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("namespace", f.completeNamespaces))
	// Without a logger, controller-runtime prints a stack trace for whatever it logs after 30 s.
	cmd.PreRun = func(*cobra.Command, []string) { log.SetLogger(logr.Discard()) }
}

// ignoreKubectl lets a command that contacts no cluster take the flags that scripts and aliases give to all.
func ignoreKubectl(flags *pflag.FlagSet) {
	kubectl := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	genericclioptions.NewConfigFlags(false).AddFlags(kubectl)
	kubectl.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	flags.AddFlagSet(kubectl)
}

// bindKubectl adds kubectl's flags for the connection. As in kubectl, a command's help leaves most of them out.
func (f *hubFlags) bindKubectl(flags *pflag.FlagSet) {
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "Kubeconfig of the hub. Defaults to $KUBECONFIG, ~/.kube/config, then the pod's service account.")
	flags.StringVar(&f.context, "context", "", "Context of that kubeconfig to use.")
	f.kubectl = genericclioptions.NewConfigFlags(false)
	f.kubectl.KubeConfig, f.kubectl.Context = &f.kubeconfig, &f.context
	// Nothing is cached. A timeout among the overrides would keep client-go from using a pod's service account.
	f.kubectl.CacheDir, f.kubectl.Timeout, f.kubectl.Namespace = nil, nil, nil
	kubectl := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	f.kubectl.AddFlags(kubectl)
	kubectl.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Name != "as" && flag.Name != "as-group" })
	flags.AddFlagSet(kubectl)
}

// loader finds a kubeconfig as kubectl does.
func loader(kubeconfig, context string) clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(loadingRules(kubeconfig), &clientcmd.ConfigOverrides{CurrentContext: context})
}

func loadingRules(kubeconfig string) *clientcmd.ClientConfigLoadingRules {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	return rules
}

func loadHub(kubeconfig, context string) (*rest.Config, error) {
	hub, err := loader(kubeconfig, context).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errNoHub
	} else if err != nil {
		return nil, fmt.Errorf("loading the hub's kubeconfig: %w", err)
	}
	return hub, nil
}

func (f *hubFlags) config() (*rest.Config, error) {
	// Given no server, kubectl would try localhost:8080.
	if *f.kubectl.APIServer == "" && *f.kubectl.ClusterName == "" {
		if _, err := loadHub(f.kubeconfig, f.context); err != nil {
			return nil, err
		}
	}
	hub, err := f.kubectl.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("loading the hub's kubeconfig: %w", err)
	}
	f.tune(hub)
	return hub, nil
}

// tune sets what all of a command's connections share.
func (f *hubFlags) tune(config *rest.Config) {
	config.UserAgent, config.Timeout, config.QPS = "shardfleet-cli/"+version(), f.requestTimeout, -1
}

func (f *hubFlags) client() (client.WithWatch, error) {
	hub, err := f.config()
	if err != nil {
		return nil, err
	}
	return newClient(hub)
}

func newClient(config *rest.Config) (client.WithWatch, error) {
	return client.NewWithWatch(config, client.Options{Scheme: newScheme()})
}

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(clientgoscheme.AddToScheme(scheme), apiregistrationv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	return scheme
}

// objectNamespace returns -n, or else the context's namespace.
func (f *hubFlags) objectNamespace() (string, error) {
	if f.namespace != "" {
		return f.namespace, nil
	}
	namespace, _, err := f.kubectl.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

// fleetNamespace returns given or, if that is empty, the namespace that holds the fleet's ShardMap.
// A user who may not look for it gets the default.
func fleetNamespace(ctx context.Context, hub client.Reader, given string) (string, error) {
	return namespaceOfFleet(ctx, hub, fleetName, given)
}

func namespaceOfFleet(ctx context.Context, hub client.Reader, name, given string) (string, error) {
	if given != "" {
		return given, nil
	}
	var found v1alpha1.ShardMapList
	switch err := hub.List(ctx, &found, client.MatchingFields{"metadata.name": name}); {
	case apierrors.IsForbidden(err):
	case meta.IsNoMatchError(err):
		return "", errors.New("this cluster does not have Shardfleet installed: choose the hub with --context or --kubeconfig")
	case err != nil:
		return "", fmt.Errorf("looking for the fleet: %w", err)
	}
	switch len(found.Items) {
	case 0:
		if name != fleetName {
			return "", fmt.Errorf("found no ShardMap named %q: check the name, or give the fleet's namespace with -n", name)
		}
		return defaultNamespace, nil
	case 1:
		return found.Items[0].Namespace, nil
	}
	return "", fmt.Errorf("namespaces %s and %s both hold a fleet's ShardMap: name the one to use", found.Items[0].Namespace, found.Items[1].Namespace)
}
