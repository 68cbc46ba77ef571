package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/internal/kubeconfig"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/shard"
)

// dialedStreamBuffer is the most of one answer that a replica holds for a user who reads slowly.
const dialedStreamBuffer = 128 << 10

// Dialer reaches any worker, whichever replica owns it, to answer a user's request. Its connections
// only read, and share no socket or rate limit with the owner's, so users cannot slow dispatch down.
type Dialer struct {
	opts    Options
	replica *shard.Replica
	// clusters holds every RemoteCluster.
	clusters  client.Reader
	userAgent string

	mu sync.Mutex // guards recent, and additions to their users
	// recent is by the RemoteCluster's UID.
	recent map[types.UID]*dialed
}

// dialed is a connection that takes new users for dialReuse, and closes after the last of them.
type dialed struct {
	*worker.Connection
	users sync.WaitGroup
}

// NewDialer makes no request.
func NewDialer(mgr manager.Manager, replica *shard.Replica, userAgent string, opts Options) (*Dialer, error) {
	opts, err := opts.complete()
	if err != nil {
		return nil, fmt.Errorf("invalid options for workers: %w", err)
	}
	return &Dialer{opts: opts, replica: replica, clusters: mgr.GetCache(), userAgent: userAgent, recent: map[types.UID]*dialed{}}, nil
}

// Dial returns a connection that lasts until ctx ends, which it must. It fails at once unless the
// worker's owner finds the worker Active. Its errors may be shown to a tenant.
func (d *Dialer) Dial(ctx context.Context, name string) (*worker.Connection, error) {
	var cluster v1alpha1.RemoteCluster
	if err := d.clusters.Get(ctx, client.ObjectKey{Name: name}, &cluster); err != nil {
		return nil, fmt.Errorf("worker %q is not registered", name)
	}
	switch active := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.RemoteClusterActive); {
	case active == nil:
		return nil, fmt.Errorf("worker %q is not connected yet", name)
	case active.Status != metav1.ConditionTrue:
		return nil, fmt.Errorf("worker %q is not connected (%s)", name, active.Reason)
	}
	conn, err := d.connect(ctx, &cluster)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot connect to a worker for a user", "worker", name)
		return nil, fmt.Errorf("the fleet cannot use its kubeconfig for worker %q: the log of %s says why", name, d.replica.Name())
	}
	return conn, nil
}

func (d *Dialer) connect(ctx context.Context, cluster *v1alpha1.RemoteCluster) (*worker.Connection, error) {
	if conn, err := d.use(ctx, cluster.UID, nil); conn != nil {
		return conn, err
	}
	config, err := d.kubeConfig(ctx, targetOf(cluster).source)
	if err != nil {
		return nil, err
	}
	return d.use(ctx, cluster.UID, config)
}

// use takes a worker's recent connection. If there is none, it opens one with config, or returns nil without.
func (d *Dialer) use(ctx context.Context, uid types.UID, config *kubeconfig.Config) (*worker.Connection, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.recent[uid] == nil && config == nil {
		return nil, nil
	}
	if d.recent[uid] == nil {
		lifetime, hangUp := context.WithCancel(context.Background())
		conn, err := worker.Open(lifetime, config.REST, worker.Options{
			UserAgent: d.userAgent, QPS: d.opts.QPS, Burst: d.opts.Burst, Fence: d.replica.Fence, StreamBuffer: dialedStreamBuffer,
		})
		if err != nil {
			hangUp()
			return nil, errors.New("the kubeconfig's TLS or plugin settings cannot be used together")
		}
		opened := &dialed{Connection: conn}
		d.recent[uid] = opened
		time.AfterFunc(dialReuse, func() {
			d.mu.Lock()
			delete(d.recent, uid)
			d.mu.Unlock()
			opened.users.Wait()
			hangUp()
		})
	}
	shared := d.recent[uid]
	shared.users.Add(1)
	context.AfterFunc(ctx, shared.users.Done)
	return shared.Connection, nil
}

func (d *Dialer) kubeConfig(ctx context.Context, source v1alpha1.KubeConfigSource) (*kubeconfig.Config, error) {
	if source.SecretName == "" {
		return d.opts.KubeConfig.Load(source.Path)
	}
	name, secret := client.ObjectKey{Namespace: d.replica.Namespace(), Name: source.SecretName}, &corev1.Secret{}
	if err := d.replica.Client().Get(ctx, name, secret); err != nil {
		return nil, err
	}
	data, err := kubeConfigIn(name, secret)
	if err != nil {
		return nil, err
	}
	return d.opts.KubeConfig.Parse(data)
}
