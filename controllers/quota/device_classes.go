package quota

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	resourcev1 "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// deviceClasses follows the hub's DeviceClasses. Only quotas that limit devices wait for it.
type deviceClasses struct {
	client client.WithWatch
	// current is nil until the classes have been listed.
	current atomic.Pointer[quotaspec.DeviceClasses]
	changed notify.Signal

	byName map[string]*resourcev1.DeviceClass
}

func (d *deviceClasses) Start(ctx context.Context) error {
	listwatch.Run(ctx, listwatch.Of(d.client, &resourcev1.DeviceClass{}), d)
	return nil
}

func (d *deviceClasses) Replace(classes []*resourcev1.DeviceClass, _ string) {
	d.byName = make(map[string]*resourcev1.DeviceClass, len(classes))
	for _, class := range classes {
		d.byName[class.Name] = class
	}
	d.publish()
}

func (d *deviceClasses) Put(class *resourcev1.DeviceClass) {
	d.byName[class.Name] = class
	d.publish()
}

func (d *deviceClasses) Delete(class *resourcev1.DeviceClass) {
	delete(d.byName, class.Name)
	d.publish()
}

func (d *deviceClasses) publish() {
	d.current.Store(quotaspec.NewDeviceClasses(slices.Collect(maps.Values(d.byName))))
	d.changed.Raise()
}
