package registrar

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/controllers/webhook/route"
	"github.com/shardfleet/shardfleet/shard"
)

// Writing a configuration does not mean that the API server has loaded it, or can reach a replica.
// So each ends in a probe entry, whose path holds a hash of the entries before it. A dry run that
// matches only those entries comes back with their hashes as warnings.

const (
	probePath = "/probe/"
	// probeLabel is only ever on an object in a dry run.
	probeLabel = "shardfleet.dev/probe"
)

// revisions are the hashes of the two configurations.
type revisions struct{ mutating, validating string }

func revision[Entry any](entries []Entry) string {
	hash := xxhash.New()
	for _, entry := range entries {
		_ = json.NewEncoder(hash).Encode(entry) // Neither API types nor the hash can fail.
	}
	return strconv.FormatUint(hash.Sum64(), 36)
}

// seal appends the probe entries.
func seal(entries *route.Entries, fleetNamespace string) revisions {
	hashes := revisions{revision(entries.Mutating), revision(entries.Validating)}
	own := route.Selector{{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: []string{fleetNamespace}}}
	hook := route.Hook{
		Operations: []registrationv1.OperationType{registrationv1.Update}, Resources: []string{"configmaps"}, ObjectLabel: probeLabel,
	}
	hook.Mutating, hook.Path = true, probePath+hashes.mutating
	entries.Append("probe", hook, own)
	hook.Mutating, hook.Path = false, probePath+hashes.validating
	entries.Append("probe", hook, own)
	return hashes
}

// sealed reports whether entries are exactly as some registrar sealed them.
func sealed[E entry](entries []E) bool {
	last := len(entries) - 1
	if last < 0 {
		return false
	}
	_, probe, _ := fields(&entries[last])
	return sealedWith(probe) == revision(entries[:last])
}

func sealedWith(probe *registrationv1.WebhookClientConfig) string {
	if probe.Service != nil {
		return path.Base(ptr.Deref(probe.Service.Path, ""))
	}
	return path.Base(ptr.Deref(probe.URL, ""))
}

type revisionKey struct{}

// RegisterProbe adds the probes' handler to server.
func RegisterProbe(server webhook.Server) {
	server.Register(probePath+"{revision}", &admission.Webhook{
		WithContextFunc: func(ctx context.Context, req *http.Request) context.Context {
			return context.WithValue(ctx, revisionKey{}, req.PathValue("revision"))
		},
		Handler: admission.HandlerFunc(func(ctx context.Context, _ admission.Request) admission.Response {
			revision, _ := ctx.Value(revisionKey{}).(string)
			return admission.Allowed("").WithWarnings(revision)
		}),
	})
}

// newProber returns a REST client, whose results carry their warnings.
func newProber(mgr manager.Manager, replica *shard.Replica) (rest.Interface, error) {
	config := replica.Fence(mgr.GetConfig())
	config.WarningHandler, config.WarningHandlerWithContext = nil, rest.NoWarnings{}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return core.RESTClient(), nil
}

func (r *Registrar) probe(ctx context.Context, own *corev1.ConfigMap, want revisions) error {
	own = own.DeepCopy()
	metav1.SetMetaDataLabel(&own.ObjectMeta, probeLabel, "true")
	result := r.prober.Put().Namespace(own.Namespace).Resource("configmaps").Name(own.Name).
		Param("dryRun", metav1.DryRunAll).Body(own).Do(ctx)
	if err := result.Error(); err != nil {
		return fmt.Errorf("the API server cannot call the webhooks; check their Service and any firewall in between: %w", err)
	}
	var answers []string
	for _, warning := range result.Warnings() {
		answers = append(answers, warning.Text)
	}
	if !slices.Contains(answers, want.mutating) || !slices.Contains(answers, want.validating) {
		return errors.New("the API server has not loaded the webhook configurations; check that its webhook admission plugins are enabled, " +
			"and that no term added to their namespace selectors leaves out the fleet's namespace")
	}
	return nil
}
