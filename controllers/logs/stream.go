package logs

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// logOptions are the parameters that are passed on, for the worker to judge. insecureSkipTLSVerifyBackend is
// not a tenant's to choose.
var logOptions = []string{"container", "follow", "previous", "timestamps", "tailLines", "sinceSeconds", "sinceTime", "limitBytes"}

const pieceBytes = 32 << 10

func (s *server) serveLog(w http.ResponseWriter, req *http.Request) error {
	lookup, cancel := context.WithTimeout(req.Context(), lookupTimeout)
	defer cancel()
	c, err := s.find(lookup, req)
	if err != nil {
		return err
	}
	query, options := req.URL.Query(), url.Values{}
	pod := client.ObjectKey{Namespace: c.namespace, Name: query.Get(v1alpha1.PodParameter)}
	if _, err := c.podUID(lookup, pod.Name); err != nil {
		return err
	}
	for _, name := range logOptions {
		if query.Has(name) {
			options.Set(name, query.Get(name))
		}
	}
	log, err := c.Log(req.Context(), pod, options)
	if apierrors.IsNotFound(err) {
		return notFound("worker %q no longer has that log of pod %q", c.workerName, pod.Name)
	} else if err != nil {
		return c.explain("get", "pods/log", err)
	}
	defer log.Close()
	if relay(req.Context(), w, log) != nil {
		panic(http.ErrAbortHandler) // Only a broken stream tells the user that the log is not whole.
	}
	return nil
}

// relay holds one piece at a time, so a slow reader slows the worker down and costs no memory.
func relay(ctx context.Context, w http.ResponseWriter, log io.Reader) error {
	response := http.NewResponseController(w)
	// A write to a reader that has stalled must not hold the replica's shutdown up.
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(interrupted)
		_ = response.SetWriteDeadline(time.Now())
	})
	defer func() {
		if !stop() {
			<-interrupted // w must not be used once the handler has returned.
		}
	}()

	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	for piece := make([]byte, pieceBytes); ; {
		if err := response.Flush(); err != nil {
			return err
		}
		n, readErr := log.Read(piece)
		if _, err := w.Write(piece[:n]); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}
