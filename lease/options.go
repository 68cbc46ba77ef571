package lease

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Options identify a replica and time its Lease.
type Options struct {
	// Fleet names the replicas that share work. It is also the name of their ShardMap.
	Fleet string
	// Namespace holds the fleet's Leases and ShardMap.
	Namespace string
	// Identity is unique to this replica, and names its Lease. A StatefulSet's pod name suits it.
	Identity string
	// PodUID, if set, lets a restarted container take over its predecessor's Lease without waiting.
	// Two processes that run at the same time must never share one.
	PodUID string

	// RenewInterval is the time between renewals.
	RenewInterval time.Duration
	// WriteDeadline is how long a renewal permits writes. It is at least three times RenewInterval.
	WriteDeadline time.Duration
	// Duration is how long a Lease may go unchanged before it is revoked. It exceeds WriteDeadline.
	Duration time.Duration
}

func (o *Options) setDefaults() {
	o.RenewInterval = cmp.Or(o.RenewInterval, DefaultRenewInterval)
	o.WriteDeadline = cmp.Or(o.WriteDeadline, DefaultWriteDeadline)
	o.Duration = cmp.Or(o.Duration, DefaultDuration)
}

func (o *Options) validate() error {
	errs := []error{
		validateName("fleet", o.Fleet, validation.IsDNS1123Label),
		validateName("namespace", o.Namespace, validation.IsDNS1123Label),
		validateName("identity", o.Identity, validation.IsDNS1123Subdomain),
	}
	switch {
	case o.RenewInterval < 0:
		errs = append(errs, fmt.Errorf("the Lease's renew interval (%s) must be positive", o.RenewInterval))
	case o.WriteDeadline < 3*o.RenewInterval:
		errs = append(errs, fmt.Errorf("the Lease's write deadline (%s) must be at least three renew intervals (%s)", o.WriteDeadline, 3*o.RenewInterval))
	case o.Duration <= o.WriteDeadline:
		errs = append(errs, fmt.Errorf("the Lease's duration (%s) must exceed its write deadline (%s)", o.Duration, o.WriteDeadline))
	}
	return errors.Join(errs...)
}

func validateName(what, name string, check func(string) []string) error {
	if name == "" {
		return fmt.Errorf("this replica has no %s", what)
	}
	if problems := check(name); len(problems) > 0 {
		return fmt.Errorf("%s %q is not valid: %s", what, name, strings.Join(problems, "; "))
	}
	return nil
}
