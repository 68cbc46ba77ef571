package logs

import (
	"context"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// relayed reads a Job's copy through the hub, whose replicas fetch it from the worker.
type relayed struct {
	hub      *Cluster
	workload client.ObjectKey
	copyUID  types.UID
}

func newRelayed(hub *Cluster, job jobkind.Job) *relayed {
	obj := job.Object()
	name := workload.Name(v1alpha1.JobReference{Kind: job.Kind().Kind, Name: obj.GetName(), UID: obj.GetUID()})
	return &relayed{hub: hub, workload: client.ObjectKey{Namespace: obj.GetNamespace(), Name: name}}
}

// assigned returns nil unless the Workload records a copy.
func (r *relayed) assigned(ctx context.Context) (*v1alpha1.QueuedWorkload, error) {
	w := &v1alpha1.QueuedWorkload{}
	if err := r.hub.objects.Get(ctx, r.workload, w); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the Job's QueuedWorkload: %w", err)
	}
	if workload.Cluster(w) == "" || w.Status.Assignment.CopyUID == "" {
		return nil, nil
	}
	return w, nil
}

func (r *relayed) state(ctx context.Context) (there, ended bool, err error) {
	w, err := r.assigned(ctx)
	if w == nil || w.Status.Assignment.CopyUID != r.copyUID {
		return false, false, err
	}
	return true, w.Status.Outcome != nil, nil
}

func (r *relayed) request(subresource string) *rest.Request {
	return r.hub.streams.RESTClient().Get().AbsPath(v1alpha1.LogsPath).SetHeader("Accept", "application/json, */*").
		Namespace(r.workload.Namespace).Resource(v1alpha1.LogsResource).Name(r.workload.Name).SubResource(subresource)
}

func (r *relayed) pods(ctx context.Context, narrow labels.Selector) (pods []*corev1.Pod, err error) {
	for next := ""; ; {
		var page corev1.PodList
		if err := r.page(ctx, r.request(v1alpha1.SubresourcePods).Param("labelSelector", narrow.String()), next, &page); err != nil {
			return nil, client.IgnoreNotFound(err) // The copy has gone, which state will tell.
		}
		for i := range page.Items {
			pods = append(pods, &page.Items[i])
		}
		if next = page.Continue; next == "" {
			return pods, nil
		}
	}
}

func (r *relayed) events(ctx context.Context, pod *corev1.Pod) (events []*corev1.Event, err error) {
	for next := ""; ; {
		request := r.request(v1alpha1.SubresourceEvents)
		if pod != nil {
			request.Param(v1alpha1.PodParameter, pod.Name)
		}
		var page corev1.EventList
		if err := r.page(ctx, request, next, &page); err != nil {
			return nil, err
		}
		for i := range page.Items {
			events = append(events, &page.Items[i])
		}
		if next = page.Continue; next == "" {
			return events, nil
		}
	}
}

func (r *relayed) page(ctx context.Context, request *rest.Request, next string, into client.ObjectList) error {
	return explain(request.Param("continue", next).Timeout(r.hub.timeout).Do(ctx).Into(into))
}

func (r *relayed) open(ctx context.Context, pod string, opts *corev1.PodLogOptions) (io.ReadCloser, error) {
	log, err := r.request(v1alpha1.SubresourceLog).Param(v1alpha1.PodParameter, pod).VersionedParams(opts, scheme.ParameterCodec).Stream(ctx)
	return log, explain(err)
}

// explain tells the API server's own answers, which have no Status, from the fleet's.
func explain(err error) error {
	const instead = "read the worker with your own credentials, by --worker-context or --worker-kubeconfig"
	switch {
	case !apierrors.IsUnexpectedServerError(err):
		return err
	case apierrors.IsNotFound(err):
		return errors.New("this hub does not serve logs: its administrator can set the chart's logs.enabled, or you can " + instead)
	case apierrors.IsServiceUnavailable(err):
		return errors.New("no replica of the fleet answers the hub's API server: try again, or " + instead)
	}
	return err
}
