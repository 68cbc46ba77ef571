// Package podlogs stands in for the kubelets of KWOK's nodes, so that an API server can serve logs.
package podlogs

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
)

// Serve answers the requests for logs on the cluster's KWOK nodes until ctx ends. The handler finds the
// path values namespace, pod and container, and the kubelet's query parameters.
func Serve(ctx context.Context, cluster *controlplane.Cluster, handler http.HandlerFunc) error {
	identity, err := tls.X509KeyPair(cluster.Cert, cluster.Key)
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /containerLogs/{namespace}/{pod}/{container}", handler)
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{identity}},
	}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	context.AfterFunc(ctx, func() { _ = server.Close() })

	_, port, err := net.SplitHostPort(listener.Addr().String())
	if err != nil {
		return err
	}
	endpoint := controlplane.MergePatch(
		`{"status": {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": %s}}}}`, port)
	var nodes corev1.NodeList
	err = cluster.Client.List(ctx, &nodes, client.HasLabels{corev1.LabelHostname})
	for _, node := range nodes.Items {
		err = errors.Join(err, cluster.Client.Status().Patch(ctx, &node, endpoint))
	}
	return err
}
