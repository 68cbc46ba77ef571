// Package registrar makes the API server call the webhooks, and says for which quotas it does. It
// runs on the owner of one key, which alone writes the certificates, the two webhook configurations,
// the APIService for logs and the coverage notice.
package registrar

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/controllers/webhook/route"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/shard"
)

// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations;validatingwebhookconfigurations,resourceNames=shardfleet,verbs=get;list;watch;update
// +kubebuilder:rbac:groups="",namespace=shardfleet-system,resources=secrets,resourceNames=shardfleet-webhook-certificates,verbs=get;list;watch;update
// +kubebuilder:rbac:groups="",namespace=shardfleet-system,resources=configmaps,resourceNames=shardfleet-coverage,verbs=get;list;watch;update

// ConfigurationName names both webhook configurations.
const ConfigurationName = "shardfleet"

var key = keyof.Webhooks()

// Plan is what a set of quotas needs of the API server.
type Plan struct {
	Table route.Table
	// Served is the enforcing quotas for which Table has all that they need.
	Served []*quotaspec.Quota
	// Hooks returns what a quota needs in each of its namespaces.
	Hooks func(*quotaspec.Quota) []route.Hook
	// Problem says why any others are left out.
	Problem string
}

// Options say what to register.
type Options struct {
	Endpoint            route.Endpoint
	CertificateLifetime time.Duration
	// CertificateSecret, if set, holds the certificate to adopt in place of making one.
	CertificateSecret string
	// Plan is given every quota, oldest first.
	Plan func([]*quotaspec.Quota) *Plan
}

// Registrar keeps the webhooks registered while its replica owns the key.
type Registrar struct {
	opts    Options
	replica *shard.Replica
	// client is fenced and reads live. A pass acts on no cache, as one that lagged behind the last
	// owner's would drop the entries of a quota that is enforced.
	client  client.WithWatch
	prober  rest.Interface
	changed notify.Signal
	shipped policySet

	// cache is for namespaces, and amended is the terms that the last pass judged them by.
	cache   cache.Cache
	amended atomic.Pointer[[]amendment]
}

// New makes no call to the hub.
func New(mgr manager.Manager, replica *shard.Replica, opts Options) (*Registrar, error) {
	prober, err := newProber(mgr, replica)
	if err != nil {
		return nil, err
	}
	shipped, err := shippedPolicies(replica.Namespace())
	if err != nil {
		return nil, err
	}
	r := &Registrar{
		opts: opts, replica: replica, client: replica.Client(), prober: prober, changed: notify.New(), shipped: shipped, cache: mgr.GetCache(),
	}
	// A task needs an object to stand for its key, and the fleet's namespace is always there.
	_, err = shard.ForEach(replica, control.MetadataOf("Namespace"), shard.Task{
		Key: func(reconcile.Request) shard.Key { return key },
		Select: func(_ context.Context, obj client.Object) (bool, error) {
			return obj.GetName() == replica.Namespace(), nil
		},
		Run: r.run,
	})
	return r, err
}

// Wake says that a quota's spec or the certificates have changed.
func (r *Registrar) Wake() { r.changed.Raise() }

func (r *Registrar) run(ctx context.Context, _ shard.Key, warm func()) {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithName("admission"))
	var watches sync.WaitGroup
	defer watches.Wait()
	configuration := client.ObjectKey{Name: ConfigurationName}
	watches.Go(watch(ctx, r, listwatch.Named(r.client, &registrationv1.MutatingWebhookConfiguration{}, configuration)))
	watches.Go(watch(ctx, r, listwatch.Named(r.client, &registrationv1.ValidatingWebhookConfiguration{}, configuration)))
	watches.Go(watch(ctx, r, listwatch.Named(r.client, &corev1.ConfigMap{}, r.own(notices.CoverageName))))
	watches.Go(watch(ctx, r, listwatch.Named(r.client, &apiregistrationv1.APIService{}, logsAPI)))
	watches.Go(watch(ctx, r, r.policies()))
	watches.Go(watch(ctx, r, r.bindings()))
	watches.Go(func() { listwatch.Run(ctx, r.leases(), tokenlessWatch{r.Wake, map[string]bool{}}) })
	watches.Go(func() {
		if err := r.watchExempt(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot watch namespaces")
		}
	})
	if r.opts.CertificateSecret != "" {
		watches.Go(watch(ctx, r, r.issued()))
	}
	warm()

	var state progress
	r.replica.WhileOwner(ctx, key, func(owned context.Context) { r.repeat(owned, &state) })
}

// repeat runs a pass at once, after each change and when the last one asks for it, until ctx ends.
func (r *Registrar) repeat(ctx context.Context, state *progress) {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[shard.Key](pause, maxRetry)
	for {
		bounded, cancel := context.WithTimeout(ctx, passTimeout)
		idle, err := r.pass(bounded, state)
		cancel()
		rest := pause
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			backoff.Forget(key)
		case !apierrors.IsConflict(err):
			log.FromContext(ctx).Error(err, "Cannot register the webhooks")
			rest = backoff.When(key)
		}
		// No change cuts this short, since reporting a failure is itself a change.
		if !notify.Sleep(ctx.Done(), rest) || !r.changed.WaitOr(ctx.Done(), time.After(min(idle, maxIdle)-rest)) {
			return
		}
	}
}

// own names an object in the fleet's namespace.
func (r *Registrar) own(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: r.replica.Namespace(), Name: name}
}

// watch returns a loop that wakes the registrar for every change to source, whichever object it is to.
func watch[T client.Object](ctx context.Context, r *Registrar, source listwatch.Source[T]) func() {
	return func() { listwatch.RunOne(ctx, source, func(T) { r.Wake() }) }
}
