package join

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

const pollInterval = 250 * time.Millisecond

// await shows check each state of a RemoteCluster, or nil once it is gone, until check has nothing
// to wait for. It tells the user what that is as it changes, and in its error if ctx ends.
func await(ctx context.Context, hub *cluster, name string, check func(*v1alpha1.RemoteCluster) (obstacle string, err error)) error {
	var last string
	for ok := true; ok; ok = notify.Sleep(ctx.Done(), pollInterval) {
		cluster, err := control.Find(ctx, hub, client.ObjectKey{Name: name}, &v1alpha1.RemoteCluster{})
		var obstacle string
		switch {
		case err == nil:
			if obstacle, err = check(cluster); err != nil || obstacle == "" {
				return err
			}
		case ctx.Err() != nil:
			continue
		default:
			obstacle = "cannot read the RemoteCluster: " + err.Error()
		}
		if obstacle != last {
			last = obstacle
			fmt.Fprintf(hub.out, "hub: waiting: %s\n", obstacle)
		}
	}
	if last == "" {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w: %s", context.Cause(ctx), last)
}

func (j *joiner) awaitActive(ctx context.Context) (*v1alpha1.RemoteCluster, error) {
	var last *v1alpha1.RemoteCluster
	err := await(ctx, j.hub, j.Name, func(cluster *v1alpha1.RemoteCluster) (string, error) {
		if last = cluster; cluster == nil {
			return "", errors.New("its RemoteCluster was deleted")
		}
		return activeObstacle(cluster, j.secret.ResourceVersion)
	})
	if err != nil {
		return nil, fmt.Errorf("%s is not Active: %w\n%s", j.Name, err, j.advice(last))
	}
	fmt.Fprintf(j.Out, "%s is Active, served by %s\n", j.Name, last.Status.Shard)
	return last, nil
}

// currentActive returns the Active condition, or nil if it speaks of an earlier spec or Secret.
func currentActive(cluster *v1alpha1.RemoteCluster, secretVersion string) *metav1.Condition {
	if cluster == nil {
		return nil
	}
	active := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.RemoteClusterActive)
	reportsVersion := cluster.Spec.KubeConfig != nil && cluster.Spec.KubeConfig.RenewToken
	if active == nil || active.ObservedGeneration != cluster.Generation || reportsVersion && listwatch.Older(cluster.Status.ObservedSecretVersion, secretVersion) {
		return nil
	}
	return active
}

// activeObstacle returns an error for a reason that no waiting cures.
func activeObstacle(cluster *v1alpha1.RemoteCluster, secretVersion string) (string, error) {
	switch active := currentActive(cluster, secretVersion); {
	case active == nil:
		return "no replica has tried the new credentials yet", nil
	case active.Status == metav1.ConditionTrue:
		return "", nil
	case slices.Contains([]string{v1alpha1.ReasonUnsafeKubeConfig, v1alpha1.ReasonDuplicateCluster, v1alpha1.ReasonHubCluster}, active.Reason):
		return "", fmt.Errorf("%s: %s", active.Reason, active.Message)
	default:
		return active.Reason + ": " + active.Message, nil
	}
}

func (j *joiner) advice(cluster *v1alpha1.RemoteCluster) string {
	var advice string
	switch active := currentActive(cluster, j.secret.ResourceVersion); {
	case cluster == nil:
	case active == nil:
		advice = fmt.Sprintf("Check with shardfleet status that the fleet is running, in the namespace %s. ", j.Namespace)
	case active.Reason == v1alpha1.ReasonUnreachable && j.route.cluster.ProxyURL == "" && isLoopback(j.route.cluster.Server):
		advice = fmt.Sprintf("The hub was given %s, which in a pod is the pod itself: give it another address with --server. ", j.route.cluster.Server)
	case active.Reason == v1alpha1.ReasonUnreachable:
		advice = fmt.Sprintf("The hub was given %s. If it needs another way there, set --server, --proxy-url, --tls-server-name or --certificate-authority. ", j.route.cluster.Server)
	case active.Reason == v1alpha1.ReasonCredentialsRefused:
		advice = fmt.Sprintf("%s may be another cluster, or a gateway that takes no service account's token: give the API server's own address with --server. ", j.route.cluster.Server)
	case active.Reason == v1alpha1.ReasonUnsafeKubeConfig:
		advice = "Give the hub the worker's certificate authority with --certificate-authority. "
	}
	return advice + fmt.Sprintf("Run join again to retry, or shardfleet leave %s to undo it.", j.Name)
}

func isLoopback(server string) bool {
	address, err := url.Parse(server)
	return err == nil && (address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback())
}
