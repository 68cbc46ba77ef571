package quotaspec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// DeviceClasses says under which extended resources each DeviceClass can be requested. It is never changed.
type DeviceClasses struct {
	// explicit holds each class's extendedResourceName, which may be empty.
	explicit map[string]corev1.ResourceName
	// serving holds the class from which the scheduler serves each such name.
	serving map[corev1.ResourceName]string
}

// NewDeviceClasses takes every class of the hub.
func NewDeviceClasses(classes []*resourcev1.DeviceClass) *DeviceClasses {
	d := &DeviceClasses{explicit: map[string]corev1.ResourceName{}, serving: map[corev1.ResourceName]string{}}
	// Of two classes with one name, the scheduler takes the newer, and then the first in the alphabet.
	for _, class := range slices.SortedFunc(slices.Values(classes), func(a, b *resourcev1.DeviceClass) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(b.Name, a.Name))
	}) {
		d.explicit[class.Name] = ""
		if name := class.Spec.ExtendedResourceName; name != nil {
			d.explicit[class.Name], d.serving[corev1.ResourceName(*name)] = corev1.ResourceName(*name), class.Name
		}
	}
	return d
}

func implicitName(class string) corev1.ResourceName {
	return corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix + class)
}

// underBothNames returns requests with the devices of each class also under the class's other name.
// ResourceQuota charges the same, through the claim that the scheduler later makes for the pod.
func (d *DeviceClasses) underBothNames(requests resources.List) resources.List {
	if d == nil || len(d.serving) == 0 {
		return requests
	}
	both := resources.List{}
	for name, amount := range requests {
		both[name] = resources.Plus(both[name], amount)
		var other corev1.ResourceName
		if class, served := d.serving[name]; served {
			other = implicitName(class)
		} else if class, implicit := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix); implicit {
			other = d.explicit[class]
		}
		if other != "" {
			both[other] = resources.Plus(both[other], amount)
		}
	}
	return both
}

func isDeviceKey(key corev1.ResourceName) bool {
	name, prefixed := strings.CutPrefix(string(key), corev1.DefaultResourceRequestsPrefix)
	return prefixed && isExtended(name)
}

// LimitsDevices reports whether the quota's costs depend on [DeviceClasses].
func (q *Quota) LimitsDevices() bool {
	for key := range q.PodHard {
		if _, plain := SplitFlavor(key); isDeviceKey(plain) {
			return true
		}
	}
	return false
}

// ChargesClaims reports whether a ResourceClaim can cost something in [Quota.PodHard]. As in
// ResourceQuota, a claim is in no scope.
func (q *Quota) ChargesClaims() bool {
	for key := range q.PodHard {
		if flavor, _ := SplitFlavor(key); flavor == "" && isDeviceKey(key) {
			return len(q.scopes) == 0
		}
	}
	return false
}

// GatesClaims reports whether a claim in the quota's namespaces must be charged before it is allocated.
func (q *Quota) GatesClaims() bool { return q.Enforces() && q.ChargesClaims() }

// With returns the quota as it prices under classes. Calls with the same classes return the same Quota.
func (q *Quota) With(classes *DeviceClasses) *Quota {
	if last := q.withClasses.Load(); last != nil && last.classes == classes {
		return last
	}
	with := *q
	with.classes = classes
	q.withClasses.Store(&with)
	return &with
}

// ClaimCost returns what claim costs in the keys of [Quota.PodHard], leaving out zeros. The quota must
// come from [Quota.With]. If a class is unknown, it returns an error and the cost as far as it is known.
func (q *Quota) ClaimCost(claim *resourcev1.ResourceClaim) (cost resources.List, fault error) {
	if !q.ChargesClaims() {
		return nil, nil
	}
	requests, devices := resources.List{}, ClaimedDevices(claim)
	for _, class := range resources.Names(devices) {
		requests[implicitName(string(class))] = devices[class]
		if _, known := q.classes.explicit[string(class)]; !known && fault == nil {
			fault = fmt.Errorf("ResourceClaim %q names the DeviceClass %q, which does not exist", claim.Name, class)
		}
	}
	cost = resources.List{}
	for name, amount := range q.classes.underBothNames(requests) {
		key := corev1.DefaultResourceRequestsPrefix + name
		if _, limited := q.PodHard[key]; limited {
			resources.Set(cost, key, amount)
		}
	}
	return cost, fault
}

// ClaimedDevices returns, by the name of their class, the most devices that claim can be allocated.
func ClaimedDevices(claim *resourcev1.ResourceClaim) resources.List {
	of := func(class string, mode resourcev1.DeviceAllocationMode, n int64) resources.List {
		if mode == resourcev1.DeviceAllocationModeAll {
			n = resourcev1.AllocationResultsMaxSize
		}
		return resources.List{corev1.ResourceName(class): *resource.NewQuantity(n, resource.DecimalSI)}
	}
	devices := resources.List{}
	for _, request := range claim.Spec.Devices.Requests {
		worst := resources.List{}
		if r := request.Exactly; r != nil {
			worst = of(r.DeviceClassName, r.AllocationMode, r.Count)
		}
		for _, r := range request.FirstAvailable {
			resources.Raise(worst, of(r.DeviceClassName, r.AllocationMode, r.Count))
		}
		resources.Add(devices, worst)
	}
	return devices
}
