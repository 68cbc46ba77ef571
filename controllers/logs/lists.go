package logs

import (
	"context"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// maxSelectorBytes bounds the work that a user's selector gives a worker.
const maxSelectorBytes = 4096

func (s *server) servePods(w http.ResponseWriter, req *http.Request) error {
	query := req.URL.Query()
	narrow, err := parseSelector(query.Get("labelSelector"))
	if err != nil {
		return err
	}
	ctx, cancel := startList(w, req)
	defer cancel()
	c, err := s.find(ctx, req)
	if err != nil {
		return err
	}
	var pods corev1.PodList
	err = c.Page(ctx, &pods, client.InNamespace(c.namespace), client.MatchingLabelsSelector{Selector: c.pods.Add(narrow...)}, client.Continue(query.Get("continue")))
	if err != nil {
		return c.explain("list", "pods", err)
	}
	page := &corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: metav1.ListMeta{Continue: pods.Continue}, Items: []corev1.Pod{}}
	for i := range pods.Items {
		page.Items = append(page.Items, trimPod(&pods.Items[i]))
	}
	writeJSON(w, http.StatusOK, page)
	return nil
}

func (s *server) serveEvents(w http.ResponseWriter, req *http.Request) error {
	ctx, cancel := startList(w, req)
	defer cancel()
	c, err := s.find(ctx, req)
	if err != nil {
		return err
	}
	query, about := req.URL.Query(), c.uid
	if query.Has(v1alpha1.PodParameter) {
		if about, err = c.podUID(ctx, query.Get(v1alpha1.PodParameter)); err != nil {
			return err
		}
	}
	var events corev1.EventList
	err = c.Page(ctx, &events, client.InNamespace(c.namespace), client.MatchingFields{"involvedObject.uid": string(about)}, client.Continue(query.Get("continue")))
	if err != nil {
		return c.explain("list", "events", err)
	}
	events.TypeMeta, events.ListMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "EventList"}, metav1.ListMeta{Continue: events.Continue}
	for i := range events.Items {
		events.Items[i].ManagedFields = nil
	}
	writeJSON(w, http.StatusOK, &events)
	return nil
}

// startList bounds the writing too, so that a user who does not read cannot keep a list's place.
func startList(w http.ResponseWriter, req *http.Request) (context.Context, context.CancelFunc) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(2 * lookupTimeout)) // HTTP/1 and HTTP/2 both support it.
	return context.WithTimeout(req.Context(), lookupTimeout)
}

func parseSelector(text string) ([]labels.Requirement, error) {
	if len(text) > maxSelectorBytes {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("labelSelector has over %d bytes", maxSelectorBytes))
	}
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return nil, apierrors.NewBadRequest("labelSelector: " + err.Error())
	}
	return requirements, nil
}

// trimPod leaves out annotations and nearly all of the spec, where a worker's admission may have put credentials.
func trimPod(pod *corev1.Pod) corev1.Pod {
	named := func(containers []corev1.Container) (names []corev1.Container) {
		for _, c := range containers {
			names = append(names, corev1.Container{Name: c.Name})
		}
		return names
	}
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Labels: pod.Labels,
			CreationTimestamp: pod.CreationTimestamp, DeletionTimestamp: pod.DeletionTimestamp,
		},
		Spec:   corev1.PodSpec{NodeName: pod.Spec.NodeName, InitContainers: named(pod.Spec.InitContainers), Containers: named(pod.Spec.Containers)},
		Status: pod.Status,
	}
}
