package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// LeaveOptions describe one leave.
type LeaveOptions struct {
	Name string
	Hub  client.Client
	// Namespace is the fleet's, on the hub.
	Namespace string
	// Worker and WorkerKinds are nil if the user gave no way to the worker.
	Worker      client.Client
	WorkerKinds discovery.DiscoveryInterface

	// DeletionPolicy, if set, replaces the RemoteCluster's.
	DeletionPolicy v1alpha1.DeletionPolicy
	// Origin defaults to the one in the RemoteCluster's status, and then to the hub's cluster ID.
	Origin string
	// Out gets a line for each object.
	Out io.Writer
}

type leaver struct {
	LeaveOptions
	hub     *cluster
	workers registry
	// last is the RemoteCluster as last seen, or nil if it was already gone.
	last *v1alpha1.RemoteCluster
}

// Leave deletes a RemoteCluster, waits until its Jobs have left, and then removes its Secret and what
// the hub has on the worker. A worker that cannot be reached is no error.
func Leave(ctx context.Context, opts LeaveOptions) error {
	l := &leaver{LeaveOptions: opts}
	var err error
	if l.hub, err = connect(ctx, "hub", l.Hub, l.Out, false); err != nil {
		return err
	}
	if l.workers, err = readRegistry(ctx, l.hub, l.Namespace); err != nil {
		return err
	}
	l.last = l.workers.named(l.Name)
	l.Origin = cmp.Or(l.Origin, l.reportedOrigin(), string(l.hub.id))

	id := l.workers.reached(l.last)
	var worker *cluster
	unreached := errors.New("neither --worker-context nor --worker-kubeconfig was given")
	if l.Worker != nil {
		worker, unreached = connect(ctx, "worker", l.Worker, l.Out, false)
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%w: %w", context.Cause(ctx), unreached)
	}
	if worker != nil {
		if err := l.checkWorker(worker.id, id); err != nil {
			return err
		}
		id = worker.id
	}

	if err := l.removeRemoteCluster(ctx); err != nil {
		return err
	}
	if err := l.removeSecrets(ctx); err != nil {
		return err
	}
	switch rival := l.workers.rival(l.Name, id); {
	case id != "" && rival != nil:
		fmt.Fprintf(l.Out, "worker: untouched, as it is still in the fleet as %s\n", rival.Name)
	case worker == nil:
		l.tellLeftovers(unreached)
	default:
		if err := l.cleanWorker(ctx, worker); err != nil {
			return fmt.Errorf("%s has left the fleet, but is not clean: %w\nTo finish: %s", l.Name, err, l.finishCommand())
		}
	}
	fmt.Fprintf(l.Out, "%s has left the fleet\n", l.Name)
	return nil
}

// reportedOrigin falls back on other workers' status, since a hub has one origin.
func (l *leaver) reportedOrigin() string {
	reporter := l.last
	if reporter == nil || reporter.Status.Origin == "" {
		reporter = l.workers.find(func(c *v1alpha1.RemoteCluster) bool { return c.Status.Origin != "" })
	}
	if reporter == nil {
		return ""
	}
	return reporter.Status.Origin
}

func (l *leaver) checkWorker(actual, recorded types.UID) error {
	switch rival := l.workers.rival(l.Name, actual); {
	case actual == recorded:
	case actual == l.hub.id:
		return errors.New("the worker's context reaches the hub: check --worker-context and --context")
	case rival != nil:
		return fmt.Errorf("the worker's context reaches %s, not %s: check --worker-context", rival.Name, l.Name)
	case recorded != "":
		return fmt.Errorf("the worker's context reaches a cluster with the ID %s, but %s has %s: check --worker-context, or omit it if that cluster is gone", actual, l.Name, recorded)
	}
	return nil
}

func (l *leaver) removeRemoteCluster(ctx context.Context) error {
	if l.last == nil {
		fmt.Fprintf(l.Out, "hub: RemoteCluster %s not found\n", l.Name)
		return nil
	}
	cluster := l.last.DeepCopy()
	if l.DeletionPolicy != "" && l.DeletionPolicy != cluster.Spec.DeletionPolicy {
		cluster.Spec.DeletionPolicy = l.DeletionPolicy
		if err := l.hub.Patch(ctx, cluster, client.MergeFrom(l.last)); client.IgnoreNotFound(err) != nil {
			return l.hub.failure("write", cluster, err)
		}
		l.last = cluster.DeepCopy()
	}
	if err := l.hub.Delete(ctx, cluster, client.Preconditions{UID: new(cluster.UID)}); client.IgnoreNotFound(err) != nil {
		return l.hub.failure("delete", cluster, err)
	}
	err := await(ctx, l.hub, l.Name, func(now *v1alpha1.RemoteCluster) (string, error) {
		switch {
		case now == nil:
			return "", nil
		case now.UID != l.last.UID:
			return "", errors.New("its RemoteCluster was made again; if it is kept in Git, remove it there first")
		}
		l.last = now
		return drainObstacle(now), nil
	})
	if err != nil {
		return fmt.Errorf("%s has not left: %w\nIts Secret and account are kept. Run leave again to wait longer, or with --deletion-policy Evict or Orphan", l.Name, err)
	}
	l.hub.tell(l.last, "deleted")
	return nil
}

func drainObstacle(cluster *v1alpha1.RemoteCluster) string {
	if drained := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.RemoteClusterDrained); drained != nil && drained.ObservedGeneration == cluster.Generation {
		return drained.Reason + ": " + drained.Message
	}
	return fmt.Sprintf("the RemoteCluster has the finalizers %q, and no replica has said why yet", strings.Join(cluster.Finalizers, ","))
}

func (l *leaver) removeSecrets(ctx context.Context) error {
	foreign := secretOf(l.last)
	for _, secret := range l.workers.secrets {
		if secret.Labels[secretLabel] != l.Name {
			continue
		}
		if secret.Name == foreign {
			foreign = ""
		}
		if sharer := l.workers.sharer(l.Name, secret.Name); sharer != nil {
			l.hub.tell(secret, "kept, as "+sharer.Name+" uses it")
		} else if err := l.hub.remove(ctx, secret); err != nil {
			return err
		}
	}
	if foreign != "" {
		fmt.Fprintf(l.Out, "hub: Secret %s/%s kept, if it exists, as join did not make it\n", l.Namespace, foreign)
	}
	return nil
}

func (l *leaver) tellLeftovers(cause error) {
	fmt.Fprintf(l.Out, `worker: untouched: %v
  It may still have the ServiceAccount %s and its roles and bindings, labelled %s=%s,
  and Jobs, ConfigMaps, Secrets, Services and ServiceAccounts labelled %s=%s.
  To finish: %s
`, cause, account{hub: l.hub.id}.key(), hubLabel, l.hub.id, v1alpha1.OriginLabel, l.Origin, l.finishCommand())
}

func (l *leaver) finishCommand() string {
	command := "shardfleet leave " + l.Name + " --worker-context CONTEXT"
	if l.Origin != string(l.hub.id) {
		command += " --origin " + l.Origin
	}
	return command
}
