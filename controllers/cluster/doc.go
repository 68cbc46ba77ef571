// Package cluster connects to workers and reports their health. Other controllers reach a worker
// through [worker.Connections].
//
// A replica keeps a tracker for each RemoteCluster that it owns or is warming. The tracker follows the
// kubeconfig and runs a connector for each version of it, and on the owner it also renews the token.
// The connector connects, probes and reconnects, and runs a session on each connection. All of that
// happens on the worker's own goroutines: the shared reconciler only copies observations into status.
package cluster
