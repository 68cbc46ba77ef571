// Package worker is a replica's connection to one worker cluster, for the controllers that act there.
//
// A connection shares no socket, goroutine or rate limit with any other, so a worker that hangs
// delays only its own callers. It lasts as long as the context it was opened with.
package worker

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/httpdate"
)

// Defaults for every connection.
const (
	DefaultProbeInterval = 10 * time.Second
	DefaultProbeTimeout  = 10 * time.Second
	DefaultQPS           = 100
	DefaultBurst         = 200
)

// Options are the parts of a connection that its kubeconfig has no say in.
type Options struct {
	UserAgent string
	QPS       float32
	Burst     int
	// Kinds is the kinds of job that the client knows.
	Kinds jobkind.Registry
	// Token, if set, gives each request's bearer token, so that a renewed one needs no new connection.
	Token func() string
	// Plugin, if set, keeps an exec plugin's credentials for the next connection with the same kubeconfig.
	Plugin *PluginCache
	// StreamBuffer, if set, is how many bytes of an answer the worker may send before they are read. The default is 4 MiB.
	StreamBuffer int

	// Fence returns a configuration whose transport refuses the writes of a replica that does not own
	// the worker.
	Fence func(*rest.Config) *rest.Config
}

// Connection reaches one worker with one set of credentials.
type Connection struct {
	// Client reads without a cache, and its writes are fenced. Its errors can hold whatever the other
	// end sent: pass them through Explain before showing them.
	Client client.WithWatch

	// config and http are what Client is made from.
	config *rest.Config
	http   *http.Client
	// unmetered puts no bound on an answer.
	unmetered http.RoundTripper

	// lastExcess is a pointer, so that a copy with another Client shares it.
	lastExcess *atomic.Pointer[Excess]
	refusals   *refusals

	// prober is not rate limited, so that a busy worker is not taken for a dead one.
	prober client.Reader
	tuner  *tuner
	// date is that of the last answer to a probe.
	date *atomic.Pointer[time.Time]
}

// Open makes no request. When ctx ends, every socket is closed and every call fails.
func Open(ctx context.Context, config *rest.Config, opts Options) (*Connection, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = opts.UserAgent
	httpClient, err := newHTTPClient(ctx, config, opts)
	if err != nil {
		return nil, err
	}
	c := &Connection{tuner: newTuner(opts), http: httpClient, unmetered: httpClient.Transport, lastExcess: new(atomic.Pointer[Excess]), date: new(atomic.Pointer[time.Time])}
	c.refusals = &refusals{next: httpClient.Transport, byPath: map[string]refusal{}}
	httpClient.Transport = bounded{c.refusals, c.noteExcess}
	// A warning would be logged as it came, and an admission rule's may quote a Secret.
	c.config = &rest.Config{Host: alias, UserAgent: opts.UserAgent, RateLimiter: c.tuner, WarningHandlerWithContext: rest.NoWarnings{}}
	if c.Client, err = c.ClientFor(opts.Kinds...); err != nil {
		return nil, err
	}
	once := *httpClient
	once.Transport = noRetry{httpdate.Reader{Next: once.Transport, Observe: func(date time.Time) { c.date.Store(&date) }}}
	c.prober, err = client.New(&rest.Config{Host: alias, UserAgent: opts.UserAgent, QPS: -1, WarningHandlerWithContext: rest.NoWarnings{}},
		client.Options{HTTPClient: &once, Scheme: decodable(), Mapper: kinds()})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Probe returns the ID of the cluster at the other end. Unlike a health endpoint, it also proves
// that the credentials still work and that the server can read its storage.
func (c *Connection) Probe(ctx context.Context) (types.UID, error) {
	id, err := ClusterID(ctx, c.prober)
	if final, ok := errors.AsType[finalError](err); ok {
		return "", final.cause
	}
	return id, err
}

// Time asks the worker for the time on its clock, to the second, and reports false if it does not say.
func (c *Connection) Time(ctx context.Context) (time.Time, bool) {
	before := c.date.Load()
	_, _ = c.Probe(ctx) // A refusal has a Date too.
	if date := c.date.Load(); date != before {
		return *date, true
	}
	return time.Time{}, false
}

// ClusterID returns the UID of a cluster's kube-system namespace, which cannot be deleted.
func ClusterID(ctx context.Context, cluster client.Reader) (types.UID, error) {
	var namespace corev1.Namespace
	if err := cluster.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &namespace); err != nil {
		return "", err
	}
	if namespace.UID == "" {
		return "", errNotKubernetes
	}
	return namespace.UID, nil
}

// decodable is the types that an answer can be decoded as, whatever was asked for.
var decodable = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(corev1.AddToScheme(scheme), batchv1.AddToScheme(scheme), authenticationv1.AddToScheme(scheme)))
	return scheme
})
