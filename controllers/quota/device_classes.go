package quota

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	resourcev1 "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// deviceClasses follows the hub's DeviceClasses. Only quotas that limit devices wait for it.
type deviceClasses struct {
	client client.WithWatch
	// current is nil until the classes have been listed.
	current atomic.Pointer[quotaspec.DeviceClasses]
	changed notify.Signal
}

func (d *deviceClasses) Start(ctx context.Context) error {
	var classes map[client.ObjectKey]*resourcev1.DeviceClass
	sink := listwatch.Into(&classes, control.WithoutManagedFields[*resourcev1.DeviceClass], func(change func()) {
		change()
		d.current.Store(quotaspec.NewDeviceClasses(slices.Collect(maps.Values(classes))))
		d.changed.Raise()
	})
	listwatch.Run(ctx, listwatch.Of(d.client, &resourcev1.DeviceClass{}), sink)
	return nil
}
