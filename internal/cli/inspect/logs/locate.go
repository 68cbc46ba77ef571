// Package logs prints the logs of a hub Job from wherever it runs, with the user's own credentials.
package logs

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/jobkind"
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
	streams corev1client.PodsGetter
}

// NewCluster makes no call. The name is for messages, such as "the hub".
func NewCluster(name string, config *rest.Config) (*Cluster, error) {
	objects, err := client.NewWithWatch(config, client.Options{})
	if err != nil {
		return nil, err
	}
	// A log may stream for days.
	untimed := rest.CopyConfig(config)
	untimed.Timeout = 0
	streams, err := corev1client.NewForConfig(untimed)
	return &Cluster{name, objects, streams}, err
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

// Source is the object that controls a hub Job's pods: its copy, or the Job itself.
type Source struct {
	target       inspect.Target
	hub, cluster *Cluster
	hubUID       types.UID
	job          jobkind.Job
}

// Locate finds where a hub Job runs. It calls dial if that is on a worker.
func Locate(ctx context.Context, hub *Cluster, target inspect.Target, dial func(worker string) (*Cluster, error)) (*Source, error) {
	job, err := hub.get(ctx, target)
	if err != nil {
		return nil, err
	} else if job == nil {
		return nil, fmt.Errorf("%s does not exist on the hub", target)
	}
	s := &Source{target: target, hub: hub, cluster: hub, hubUID: job.Object().GetUID(), job: job}
	if !jobkind.Dispatched(job) {
		return s, nil
	}

	worker := job.Object().GetAnnotations()[v1alpha1.WorkerAnnotation]
	if worker == "" && finished(job) {
		return nil, fmt.Errorf("%s has ended with no copy on any worker, so it has no logs", target)
	} else if worker == "" {
		return nil, fmt.Errorf("%s %w on a worker", target, ErrNotStarted)
	}
	if s.cluster, err = dial(worker); err != nil {
		return nil, err
	}
	if s.job, err = s.cluster.get(ctx, target); err != nil {
		return nil, err
	}
	return s, checkCopy(target, job, s.job, s.cluster.name)
}

// checkCopy makes sure that found, which may be nil, stands for the hub's Job. A context may reach
// another cluster than its name suggests, and a worker may have someone else's Job of that name.
func checkCopy(target inspect.Target, hubJob, found jobkind.Job, where string) error {
	switch {
	case found == nil && finished(hubJob):
		return fmt.Errorf("%s has ended, and %s no longer has its copy: pods and their logs are kept only for the ClusterQueue's retention", target, where)
	case found == nil:
		return fmt.Errorf("%s has no copy on %s: it is being taken back, or that context reaches another cluster", target, where)
	case found.Object().GetLabels()[v1alpha1.JobUIDLabel] != string(hubJob.Object().GetUID()):
		return fmt.Errorf("%s on %s is not the copy of the hub's: check that --worker-context reaches that worker", target, where)
	}
	return nil
}

// ended reports whether no more pods will start. It fails if that is because the run was cut short.
func (s *Source) ended(ctx context.Context) (bool, error) {
	job, err := s.cluster.get(ctx, s.target)
	if err != nil {
		return false, err
	}
	if job != nil && job.Object().GetUID() == s.job.Object().GetUID() {
		return finished(job), nil
	}
	// The end is written to the hub before a copy is deleted.
	if job, err = s.hub.get(ctx, s.target); err == nil && (job == nil || job.Object().GetUID() != s.hubUID || !finished(job)) {
		err = fmt.Errorf("%s was deleted or taken back from %s before it ended", s.target, s.cluster.name)
	}
	return true, err
}

func finished(job jobkind.Job) bool {
	_, finished := job.Outcome()
	return finished
}
