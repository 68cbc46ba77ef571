// Package drain takes a worker out of service for a while. It writes only the wish, on which the worker's owner acts.
package drain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// A drain looks ever less often between these. It may last for days, and each look lists the worker's Workloads.
const (
	firstPoll   = 250 * time.Millisecond
	slowestPoll = 10 * time.Second
)

var errUncordoned = errors.New("someone has uncordoned it")

// Worker is a RemoteCluster, and the way to it.
type Worker struct {
	Name string
	Hub  client.Client
	Out  io.Writer
	// Program is how the user calls this one.
	Program string
}

// Cordon leaves a drain in force.
func (w Worker) Cordon(ctx context.Context) error {
	_, err := w.set(ctx, `{"unschedulable":true}`)
	if err == nil {
		fmt.Fprintf(w.Out, "%s is cordoned\n", w.Name)
	}
	return err
}

// Uncordon undoes Cordon, Drain, and kubectl's for the virtual node.
func (w Worker) Uncordon(ctx context.Context) error {
	cluster, err := w.set(ctx, `{"unschedulable":null,"evict":null}`)
	if err != nil {
		return err
	}
	if node := cluster.Status.VirtualNode; node != nil && node.Cordoned {
		patch := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"unschedulable":null}}`))
		if err := w.Hub.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}, patch); err != nil {
			return fmt.Errorf("%s is still cordoned by its virtual node: %w", w.Name, err)
		}
	}
	fmt.Fprintf(w.Out, "%s is uncordoned\n", w.Name)
	return nil
}

// Drain cordons the worker and waits until it has no Job, telling of each change.
func (w Worker) Drain(ctx context.Context, evict bool) error {
	spec := `{"unschedulable":true}`
	if evict {
		spec = `{"unschedulable":true,"evict":true}`
	}
	cluster, err := w.set(ctx, spec)
	if err != nil {
		return err
	}
	fmt.Fprintf(w.Out, "%s is cordoned\n", w.Name)

	last := "the hub has not answered"
	for start, ok := time.Now(), true; ok; ok = notify.Sleep(ctx.Done(), min(firstPoll+time.Since(start)/10, slowestPoll)) {
		obstacle, err := w.look(ctx, cluster.Generation)
		switch {
		case ctx.Err() != nil:
			continue
		case errors.Is(err, errUncordoned), apierrors.IsNotFound(err), apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
			return fmt.Errorf("%s is not drained: %w", w.Name, err)
		case err != nil:
			obstacle = "cannot read the hub: " + err.Error()
		case obstacle == "":
			fmt.Fprintf(w.Out, "%s is drained; to use it again: %s uncordon %[1]s\n", w.Name, w.Program)
			return nil
		}
		if obstacle = inspect.Plain(obstacle); obstacle != last {
			last = obstacle
			fmt.Fprintln(w.Out, "waiting:", obstacle)
		}
	}
	advice := "It stays cordoned. Run drain again to wait longer, or with --evict to requeue its Jobs"
	if cluster.Spec.Evict {
		advice = "Its Jobs are still being taken back. Run drain again to wait longer"
	}
	return fmt.Errorf("%s is not drained: %w: %s\n%s", w.Name, context.Cause(ctx), last, advice)
}

// set merges JSON into the RemoteCluster's spec.
func (w Worker) set(ctx context.Context, spec string) (*v1alpha1.RemoteCluster, error) {
	cluster := &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: w.Name}}
	switch err := w.Hub.Patch(ctx, cluster, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`)), client.FieldValidation(metav1.FieldValidationStrict)); {
	case meta.IsNoMatchError(err):
		return nil, errors.New("this cluster does not have Shardfleet installed: choose the hub with --context or --kubeconfig")
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("the fleet has no worker %q: see kubectl get remoteclusters", w.Name)
	case err != nil:
		return nil, fmt.Errorf("changing RemoteCluster %q: %w", w.Name, err)
	}
	return cluster, nil
}

// look reads the RemoteCluster first: once its owner has seen the cordon, no Job starts that the list lacks.
func (w Worker) look(ctx context.Context, cordoned int64) (string, error) {
	var cluster v1alpha1.RemoteCluster
	if err := w.Hub.Get(ctx, client.ObjectKey{Name: w.Name}, &cluster); err != nil {
		return "", err
	}
	if !cluster.Spec.Unschedulable {
		return "", errUncordoned
	}
	var placed v1alpha1.QueuedWorkloadList
	err := w.Hub.List(ctx, &placed, client.MatchingLabels{v1alpha1.ClusterPartitionLabel: strconv.Itoa(keyof.Cluster(w.Name).Partition())})
	return obstacleOf(&cluster, cordoned, placed.Items), err
}

// obstacleOf returns what keeps a worker from being empty, if anything. cordoned is the generation with the cordon.
func obstacleOf(cluster *v1alpha1.RemoteCluster, cordoned int64, placed []v1alpha1.QueuedWorkload) string {
	var jobs []string
	stopping := 0
	for i := range placed {
		if w := &placed[i]; w.Reserving() && workload.Cluster(w) == cluster.Name {
			if jobs = append(jobs, w.Namespace+"/"+w.Spec.Job.Name); workload.PhaseOf(w) == v1alpha1.WorkloadStopping {
				stopping++
			}
		}
	}
	slices.Sort(jobs)
	active := inspect.Condition(cluster.Status.Conditions, v1alpha1.RemoteClusterActive)
	left := fmt.Sprintf("%s left, %d stopping: %s", inspect.Plural(len(jobs), "Job"), stopping, inspect.Some(jobs))
	switch {
	case len(jobs) > 0 && active.Status != metav1.ConditionTrue:
		return fmt.Sprintf("%s; the worker is not Active (%s), so they cannot be stopped or seen to end", left, active.Reason)
	case len(jobs) > 0:
		return left
	case active.ObservedGeneration < cordoned:
		return "the worker's owner has not seen the cordon yet"
	}
	return ""
}
