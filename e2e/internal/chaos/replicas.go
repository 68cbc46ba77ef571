package chaos

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// A seat is the place of one standing replica. One fault at a time may signal or replace its process.
type seat struct {
	name    string
	mu      sync.Mutex // guards replica
	replica *fleet.Replica
}

// withSeat waits until the seat that has the chosen name is free. The choice may change meanwhile.
func (r *rig) withSeat(ctx context.Context, choose func() string, use func(*seat) error) error {
	var taken *seat
	err := fleettest.Patiently(ctx, "a replica that no other fault has", func(context.Context) error {
		name := choose()
		i := slices.IndexFunc(r.seats, func(s *seat) bool { return s.name == name })
		if i < 0 || !r.seats[i].mu.TryLock() {
			return fmt.Errorf("%q is taken", name)
		}
		taken = r.seats[i]
		return nil
	})
	if err != nil {
		return err
	}
	defer taken.mu.Unlock()
	return use(taken)
}

func (r *rig) reseat(ctx context.Context, s *seat, spec fleet.ReplicaSpec) error {
	replica, err := r.launch(ctx, spec)
	if err == nil {
		s.replica = replica
	}
	return err
}

// launchNewcomer starts a replica under a name that the fleet has never seen.
func (r *rig) launchNewcomer(ctx context.Context) (*fleet.Replica, error) {
	return r.launch(ctx, fleet.ReplicaSpec{Name: fleet.ReplicaName(standingReplicas - 1 + int(r.newcomers.Add(1)))})
}

func (r *rig) launch(ctx context.Context, spec fleet.ReplicaSpec) (replica *fleet.Replica, err error) {
	spec.HubAddr = r.hubFront.Addr
	err = r.onHub(func() (err error) {
		replica, err = r.StartReplica(ctx, spec)
		return err
	})
	return replica, err
}

// signals remembers what the harness did to processes, so that the rest can be held against the product.
type signals struct {
	mu      sync.Mutex // guards the fields below
	ended   sets.Set[*fleet.Replica]
	unclean []error
	freezes audit.Freezes
}

// expectExit reports false for a replica that has ended already.
func (s *signals) expectExit(replica *fleet.Replica) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !replica.Running() {
		return false
	}
	s.ended.Insert(replica)
	return true
}

func (s *signals) kill(replica *fleet.Replica) {
	if s.expectExit(replica) {
		replica.Kill()
	}
}

func (s *signals) stop(ctx context.Context, replica *fleet.Replica) {
	if !s.expectExit(replica) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, fleettest.Patience)
	defer cancel()
	err := replica.Terminate(ctx)
	// A process that is only just starting has no handler for the signal yet.
	if exit, ok := errors.AsType[*exec.ExitError](err); err == nil || ok && !exit.Exited() && replica.Log() == "" {
		return
	}
	replica.Kill()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unclean = append(s.unclean, fmt.Errorf("%s did not stop cleanly: %w: %w", replica.Name, err, replica.Alive()))
}

func (s *signals) pause(replica *fleet.Replica) (resume func()) {
	from := time.Now()
	replica.Pause()
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.freezes = append(s.freezes, audit.Freeze{Replica: replica.Name, From: from, To: time.Now()})
		replica.Resume()
	}
}

// crashes returns an error for each replica that ended unasked, or badly when asked.
func (s *signals) crashes(replicas []*fleet.Replica) []error {
	s.mu.Lock()
	defer s.mu.Unlock()
	errs := slices.Clone(s.unclean)
	for _, replica := range replicas {
		if err := replica.Alive(); err != nil && !s.ended.Has(replica) {
			errs = append(errs, fmt.Errorf("nobody asked %s to stop: %w", replica.Name, err))
		}
	}
	return errs
}
