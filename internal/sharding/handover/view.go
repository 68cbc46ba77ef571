package handover

import (
	"context"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/sharding/leaseconn"
)

// +kubebuilder:rbac:groups=shardfleet.dev,namespace=shardfleet-system,resources=shardmaps,verbs=list;watch;create;update

// View follows one fleet's ShardMap.
type View struct {
	// Client reaches ShardMaps and nothing else.
	Client client.WithWatch
	// Changed is raised after every change.
	Changed notify.Signal

	name client.ObjectKey

	mu     sync.Mutex // guards latest and synced
	latest *v1alpha1.ShardMap
	synced bool
}

// NewView uses the member's own connection, so the map arrives whenever renewals get through. It makes no call.
func NewView(member leaseconn.Holder, name client.ObjectKey) (*View, error) {
	c, err := leaseconn.Client(member, v1alpha1.GroupVersion.WithKind("ShardMap"), v1alpha1.AddToScheme)
	if err != nil {
		return nil, err
	}
	return &View{Client: c, Changed: notify.New(), name: name}, nil
}

// Run keeps the view current until ctx ends.
func (v *View) Run(ctx context.Context) {
	listwatch.RunOne(ctx, listwatch.Named(v.Client, &v1alpha1.ShardMap{}, v.name), func(latest *v1alpha1.ShardMap) {
		v.mu.Lock()
		v.latest, v.synced = latest, true
		v.mu.Unlock()
		v.Changed.Raise()
	})
}

// Latest returns the map, which callers must not change, or nil if there is none.
func (v *View) Latest() (latest *v1alpha1.ShardMap, synced bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.latest, v.synced
}
