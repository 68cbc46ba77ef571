package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/controllers/cluster/internal/kubeconfig"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// Options configure the controller. Every replica of a fleet should have the same.
type Options struct {
	// Kinds is the kinds of job that the fleet queues.
	Kinds jobkind.Registry

	// Origin is the value of the origin label on this hub's copies. The default is the UID of the hub's
	// kube-system namespace. A rebuilt hub sets its predecessor's, to collect what that one left.
	Origin string

	// ProbeInterval is the time between health probes, and ProbeTimeout is how long each may take.
	// Both default to 10 seconds.
	ProbeInterval time.Duration
	ProbeTimeout  time.Duration

	// QPS and Burst limit the requests to each worker. They default to 100 and 200.
	QPS   float32
	Burst int

	// TokenLifetime is how long a renewed token is asked to last: at least 10 minutes, and by default
	// 7 days. A worker may grant less.
	TokenLifetime time.Duration
	// TokenMaxAge is the age at which a token is renewed, unless a third of its life comes sooner. It
	// defaults to 24 hours.
	TokenMaxAge time.Duration

	// KubeConfig says what a worker's kubeconfig may do. Its Dir may be relative.
	KubeConfig kubeconfig.Policy
}

// complete checks the options and fills in defaults.
func (o Options) complete() (Options, error) {
	var errs []error
	if problems := validation.IsValidLabelValue(o.Origin); len(problems) > 0 {
		errs = append(errs, fmt.Errorf("the origin %q is not a label value: %s", o.Origin, strings.Join(problems, "; ")))
	}
	errs = append(errs,
		control.Default(&o.ProbeInterval, worker.DefaultProbeInterval, "probe interval"),
		control.Default(&o.ProbeTimeout, worker.DefaultProbeTimeout, "probe timeout"),
		control.Default(&o.QPS, worker.DefaultQPS, "worker QPS"),
		control.Default(&o.Burst, worker.DefaultBurst, "worker burst"),
		control.Default(&o.TokenMaxAge, worker.DefaultTokenMaxAge, "token's maximum age"),
	)
	o.TokenLifetime = cmp.Or(o.TokenLifetime, worker.DefaultTokenLifetime)
	if o.TokenLifetime < worker.MinTokenLifetime || o.TokenLifetime > worker.MaxTokenLifetime {
		errs = append(errs, fmt.Errorf("the token lifetime must be from %s to %s", worker.MinTokenLifetime, worker.MaxTokenLifetime))
	}
	if o.KubeConfig.Dir != "" {
		var err error
		o.KubeConfig.Dir, err = filepath.Abs(o.KubeConfig.Dir)
		errs = append(errs, err)
	} else if o.KubeConfig.AllowsFiles() {
		errs = append(errs, errors.New("token, key and CA files are read only from the kubeconfig folder: set --kubeconfig-dir"))
	}
	return o, errors.Join(errs...)
}
