package worker

import (
	"context"
	"io"
	"net/http"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Log opens a pod's log. Unlike any other answer it may be of any length, so pass it on piece by piece.
// An error holds nothing of the worker's answer but its status code.
func (c *Connection) Log(ctx context.Context, pod client.ObjectKey, options url.Values) (io.ReadCloser, error) {
	if err := c.tuner.Wait(ctx); err != nil {
		return nil, err
	}
	address := alias + "/api/v1/namespaces/" + url.PathEscape(pod.Namespace) + "/pods/" + url.PathEscape(pod.Name) + "/log?" + options.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.unmetered.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, apierrors.NewGenericServerResponse(response.StatusCode, http.MethodGet, corev1.Resource("pods/log"), pod.Name, "", 0, false)
	}
	return response.Body, nil
}

// Page lists as many objects as fit in one answer. The list's Continue leads to the rest.
func (c *Connection) Page(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return (&pager{c.Client, firstPageSize}).List(ctx, list, opts...)
}
