// Package logs prints the logs of a hub Job from wherever it runs: through the hub, or with the user's own
// credentials for its worker.
package logs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Kinds is those whose pods can be found.
var Kinds = inspect.JobKinds()

// ErrNotStarted means that the Job has no pod with a log yet.
var ErrNotStarted = errors.New("has not started")

// Cluster is the hub or a worker, as the user reaches it.
type Cluster struct {
	// name is for messages.
	name    string
	objects client.WithWatch
	// streams has no timeout, so a short request by it sets this one.
	streams corev1client.CoreV1Interface
	timeout time.Duration
}

// NewCluster makes no call. The name is for messages, such as "the hub".
func NewCluster(name string, config *rest.Config, scheme *runtime.Scheme) (*Cluster, error) {
	objects, err := client.NewWithWatch(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	// A log may stream for days.
	untimed := rest.CopyConfig(config)
	untimed.Timeout = 0
	streams, err := corev1client.NewForConfig(untimed)
	return &Cluster{name, objects, streams, config.Timeout}, err
}

// get returns nil if the cluster has no such Job.
func (c *Cluster) get(ctx context.Context, target inspect.Target) (jobkind.Job, error) {
	kind := target.Kind.JobKind()
	obj := kind.New()
	if err := c.objects.Get(ctx, client.ObjectKey{Namespace: target.Namespace, Name: target.Name}, obj); apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s on %s: %w", target, c.name, err)
	}
	return kind.Wrap(obj), nil
}

// A reader reaches the pods of one run of a Job.
type reader interface {
	pods(ctx context.Context, narrow labels.Selector) ([]*corev1.Pod, error)
	// events returns those of a pod or, for nil, of the object that controls the pods.
	events(ctx context.Context, pod *corev1.Pod) ([]*corev1.Event, error)
	open(ctx context.Context, pod string, opts *corev1.PodLogOptions) (io.ReadCloser, error)
	// state reports whether that object is still there, and whether it has ended.
	state(ctx context.Context) (there, ended bool, err error)
}

// Source is a hub Job, and the way to its pods.
type Source struct {
	target inspect.Target
	hub    *Cluster
	job    jobkind.Job
	reader reader
	// where names the cluster of the pods, for messages.
	where string
}

// Locate finds where a hub Job runs. If that is on a worker it calls dial, which returns nil to have the
// worker read through the hub.
func Locate(ctx context.Context, hub *Cluster, target inspect.Target, dial func(worker string) (*Cluster, error)) (*Source, error) {
	job, err := hub.get(ctx, target)
	if err != nil {
		return nil, err
	} else if job == nil {
		return nil, fmt.Errorf("%s does not exist on the hub", target)
	}
	s, uid := &Source{target: target, hub: hub, job: job}, job.Object().GetUID()
	if !jobkind.Dispatched(job) {
		s.reader, s.where = &direct{hub, target, uid, job}, hub.name
		return s, nil
	}

	worker := job.Object().GetAnnotations()[v1alpha1.WorkerAnnotation]
	if worker == "" && finished(job) {
		return nil, fmt.Errorf("%s has ended with no copy on any worker, so it has no logs", target)
	} else if worker == "" {
		return nil, fmt.Errorf("%s %w on a worker", target, ErrNotStarted)
	}
	cluster, err := dial(worker)
	if err != nil {
		return nil, err
	} else if cluster == nil {
		return s, s.relay(ctx, worker)
	}
	found, err := cluster.get(ctx, target)
	if err != nil {
		return nil, err
	}
	s.reader, s.where = &direct{cluster, target, uid, found}, cluster.name
	return s, checkCopy(target, job, found, cluster.name)
}

// relay has s read through the hub. lastWorker is the one that the Job names.
func (s *Source) relay(ctx context.Context, lastWorker string) error {
	r := newRelayed(s.hub, s.job)
	switch w, err := r.assigned(ctx); {
	case err != nil:
		return err
	case w != nil:
		r.copyUID = w.Status.Assignment.CopyUID
		s.reader, s.where = r, fmt.Sprintf("worker %q", workload.Cluster(w))
		return nil
	case finished(s.job):
		return expired(s.target, fmt.Sprintf("worker %q", lastWorker))
	}
	return fmt.Errorf("%s %w on a worker", s.target, ErrNotStarted)
}

func expired(target inspect.Target, where string) error {
	return fmt.Errorf("%s has ended, and %s no longer has its copy: pods and their logs are kept only for the ClusterQueue's retention", target, where)
}

// ended reports whether no more pods will start. It fails if that is because the run was cut short.
func (s *Source) ended(ctx context.Context) (bool, error) {
	if there, ended, err := s.reader.state(ctx); there || err != nil {
		return ended, err
	}
	// The end is written to the hub before a copy is deleted.
	job, err := s.hub.get(ctx, s.target)
	if err == nil && (job == nil || job.Object().GetUID() != s.job.Object().GetUID() || !finished(job)) {
		err = fmt.Errorf("%s was deleted or taken back from %s before it ended", s.target, s.where)
	}
	return true, err
}

func finished(job jobkind.Job) bool {
	_, finished := job.Outcome()
	return finished
}
