package logs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster"
	"github.com/shardfleet/shardfleet/shard"
)

// +kubebuilder:rbac:groups=shardfleet.dev,resources=queuedworkloads,verbs=get

// userAgentSuffix tells what a replica reads for a user from its own work, in audit logs.
const userAgentSuffix = " logs"

type server struct {
	access *access
	// hub reads live.
	hub            client.Reader
	workers        *cluster.Dialer
	streams, lists *limit
	// running ends when the replica stops, and with it every request.
	running context.Context
}

// Setup returns the handler of the paths under [v1alpha1.LogsPath], for a TLS server that asks callers for
// their certificates. It makes no request.
func Setup(mgr manager.Manager, replica *shard.Replica, workers cluster.Options, opts Options) (http.Handler, error) {
	if err := opts.validate(); err != nil {
		return nil, fmt.Errorf("invalid options for logs: %w", err)
	}
	config := rest.CopyConfig(mgr.GetConfig())
	config.UserAgent += userAgentSuffix
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	s := &server{
		streams: &limit{plural: "logs", perNamespace: opts.StreamsPerNamespace, inAll: opts.Streams},
		lists:   &limit{plural: "lists", perNamespace: maxListsPerNamespace, inAll: maxLists, retrySeconds: listRetrySeconds},
	}
	if s.access, err = newAccess(clientset); err != nil {
		return nil, err
	}
	if s.hub, err = client.New(config, client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()}); err != nil {
		return nil, err
	}
	if s.workers, err = cluster.NewDialer(mgr, replica, config.UserAgent, workers); err != nil {
		return nil, err
	}
	var stop context.CancelFunc
	s.running, stop = context.WithCancel(context.Background())
	return s.routes(), mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		defer stop()
		s.access.run(ctx)
		return nil
	}))
}

// A handler returns an error only if it has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

func (s *server) routes() http.Handler {
	mux := http.NewServeMux()
	discovery := &metav1.APIResourceList{
		TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
		GroupVersion: v1alpha1.LogsGroup + "/" + v1alpha1.LogsVersion,
	}
	for _, sub := range []struct {
		name, kind string
		limit      *limit
		serve      handler
	}{
		{v1alpha1.SubresourceEvents, "Event", s.lists, s.serveEvents},
		{v1alpha1.SubresourceLog, "Pod", s.streams, s.serveLog},
		{v1alpha1.SubresourcePods, "Pod", s.lists, s.servePods},
	} {
		// With no verb but get, the namespace controller and the garbage collector never call.
		discovery.APIResources = append(discovery.APIResources, metav1.APIResource{
			Name: v1alpha1.LogsResource + "/" + sub.name, Namespaced: true, Version: "v1", Kind: sub.kind, Verbs: metav1.Verbs{"get"},
		})
		path := v1alpha1.LogsPath + "/namespaces/{namespace}/" + v1alpha1.LogsResource + "/{name}/" + sub.name
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, req *http.Request) {
			if err := s.admit(w, req, sub.name, sub.limit, sub.serve); err != nil {
				writeError(w, err)
			}
		})
	}
	// This constant is open to all and needs nothing from the hub, as no namespace can be deleted while it fails.
	mux.HandleFunc("GET "+v1alpha1.LogsPath, func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, discovery) })
	return mux
}

// admit checks the caller first, so that nobody can use up another namespace's limit.
func (s *server) admit(w http.ResponseWriter, req *http.Request, subresource string, limit *limit, serve handler) error {
	if err := s.access.check(req, subresource); err != nil {
		return err
	}
	leave, err := limit.enter(req.PathValue("namespace"))
	if err != nil {
		return err
	}
	defer leave()
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	defer context.AfterFunc(s.running, cancel)()
	return serve(w, req.WithContext(ctx))
}

// writeError takes an error that is no status for one that may pass.
func writeError(w http.ResponseWriter, err error) {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		refusal = apierrors.NewServiceUnavailable(err.Error())
	}
	if seconds, ok := apierrors.SuggestsClientDelay(refusal); ok {
		w.Header().Set("Retry-After", fmt.Sprint(seconds))
	}
	status := refusal.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	writeJSON(w, int(status.Code), &status)
}

func writeJSON(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has gone.
}
