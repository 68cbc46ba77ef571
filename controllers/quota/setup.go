package quota

import (
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/controllers/quota/internal/share"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/shard"
)

// +kubebuilder:rbac:groups=shardfleet.dev,resources=clusterquotas,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=shardfleet.dev,resources=clusterquotas/status,verbs=update
// +kubebuilder:rbac:groups=shardfleet.dev,resources=quotashares,verbs=list;watch;create;update;delete
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch;patch
// +kubebuilder:rbac:groups="",resources=resourcequotas,verbs=list;watch;create;update;delete
// +kubebuilder:rbac:groups=resource.k8s.io,resources=resourceclaims,verbs=list;watch;patch
// +kubebuilder:rbac:groups=resource.k8s.io,resources=deviceclasses,verbs=list;watch

// controller is what the two halves share.
type controller struct {
	opts    Options
	replica *shard.Replica
	// shared holds every ClusterQuota, and every namespace's metadata.
	shared  cache.Cache
	catalog *quotaspec.Index
	board   *notices.Board
	totals  *totals
	classes *deviceClasses
}

// Setup adds the controller to mgr, for the namespaces and quotas in replica's shard. It makes no request.
func Setup(mgr manager.Manager, replica *shard.Replica, opts Options) error {
	if err := control.Default(&opts.RecountInterval, DefaultRecountInterval, "recount interval"); err != nil {
		return fmt.Errorf("invalid options for quotas: %w", err)
	}
	c := &controller{
		opts: opts, replica: replica, shared: mgr.GetCache(),
		catalog: quotaspec.NewIndex(mgr.GetCache(), replica.Namespace()),
		board:   notices.New(replica.Client(), replica.Namespace()),
		totals:  &totals{},
		classes: &deviceClasses{client: replica.Client(), changed: notify.New()},
	}
	return errors.Join(mgr.Add(c.board), mgr.Add(c.classes), setupNamespaces(mgr, c), setupQuotas(mgr, c))
}

// result converts a step's outcome to a reconcile result. Losing a race is routine, and no error.
func result(recheck time.Duration, err error) (reconcile.Result, error) {
	switch {
	case errors.Is(err, share.ErrContradicted):
		return reconcile.Result{RequeueAfter: contradictedRetry}, nil
	case errors.Is(err, share.ErrBehind):
		return reconcile.Result{RequeueAfter: behindRetry}, nil
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		conflicts.Inc()
		return reconcile.Result{RequeueAfter: conflictRetry}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}
