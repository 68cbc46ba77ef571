package shard

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/shardfleet/shardfleet/lease"
)

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// ManagerOption changes a default of [NewManager].
type ManagerOption func(*managerSettings)

// WithLease names the fleet and the replica, and times its Lease. A zero field keeps its default.
func WithLease(opts lease.Options) ManagerOption { return func(s *managerSettings) { s.lease = opts } }

// WithHandover times the replica's handovers.
func WithHandover(opts Options) ManagerOption { return func(s *managerSettings) { s.shard = opts } }

// WithSharedKinds has every replica cache these namespaced kinds whole, as it does cluster-scoped ones.
// That suits a small kind which is often read from another namespace.
func WithSharedKinds(kinds ...client.Object) ManagerOption {
	return func(s *managerSettings) { s.shared = append(s.shared, kinds...) }
}

type managerSettings struct {
	lease    lease.Options
	shard    Options
	shared   []client.Object
	election election
}

// election is the Lease that the operator's leader holds when it is not sharded.
type election struct {
	lease    client.ObjectKey
	duration time.Duration
}

func newManagerSettings(options manager.Options, more []ManagerOption) (managerSettings, error) {
	var s managerSettings
	for _, apply := range more {
		apply(&s)
	}
	if options.NewCache != nil {
		return s, errors.New("a sharded manager makes its own cache: leave NewCache unset, and put selectors and transforms in Cache")
	}
	if reads := options.Client.Cache; reads != nil && ptr.Deref(reads.EnableReadYourWritesConsistency, false) {
		return s, errors.New("EnableReadYourWritesConsistency needs one watch for each kind, and a sharded manager has one for each namespace")
	}

	if s.lease.Fleet = cmp.Or(s.lease.Fleet, strings.ReplaceAll(options.LeaderElectionID, ".", "-")); s.lease.Fleet == "" {
		return s, errors.New("the fleet has no name: set LeaderElectionID, or Fleet in shard.WithLease")
	}
	if s.lease.Namespace = cmp.Or(s.lease.Namespace, options.LeaderElectionNamespace, os.Getenv("POD_NAMESPACE")); s.lease.Namespace == "" {
		namespace, err := os.ReadFile(podNamespaceFile)
		if err != nil {
			return s, fmt.Errorf("the fleet has no namespace: outside a pod, set LeaderElectionNamespace or $POD_NAMESPACE: %w", err)
		}
		s.lease.Namespace = strings.TrimSpace(string(namespace))
	}
	if s.lease.Identity = cmp.Or(s.lease.Identity, os.Getenv("POD_NAME")); s.lease.Identity == "" {
		host, err := os.Hostname()
		if err != nil {
			return s, fmt.Errorf("the replica has no name: set $POD_NAME: %w", err)
		}
		s.lease.Identity = strings.ToLower(host)
	}
	s.lease.PodUID = cmp.Or(s.lease.PodUID, os.Getenv("POD_UID"))
	s.election = election{
		lease:    client.ObjectKey{Namespace: cmp.Or(options.LeaderElectionNamespace, s.lease.Namespace), Name: options.LeaderElectionID},
		duration: ptr.Deref(options.LeaseDuration, stockLeaseDuration),
	}
	return s, nil
}
