//go:build !race

package simulation

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
)

const (
	cpu corev1.ResourceName = "requests.cpu"
	gpu corev1.ResourceName = "requests.example.com/gpu"
)

var (
	errConflict = apierrors.NewConflict(schema.GroupResource{}, "", errors.New("stale"))
	errNotFound = apierrors.NewNotFound(schema.GroupResource{}, "")
	errTimeout  = errors.New("no answer")
)

var classes = quotaspec.NewDeviceClasses([]*resourcev1.DeviceClass{
	{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new("example.com/gpu")}},
})

// table is one kind's objects at every resourceVersion. Stored objects are never changed.
type table[T metav1.Object] struct {
	history []revision[T]
}

type revision[T metav1.Object] struct {
	version string
	objects []T
}

func (t *table[T]) latest() revision[T] {
	if t.history == nil {
		t.history = []revision[T]{{version: "1"}}
	}
	return t.history[len(t.history)-1]
}

func (t *table[T]) find(like metav1.Object) (T, int) {
	objects := t.latest().objects
	i := slices.IndexFunc(objects, func(o T) bool { return o.GetNamespace() == like.GetNamespace() && o.GetName() == like.GetName() })
	if i < 0 {
		return *new(T), i
	}
	return objects[i], i
}

func (t *table[T]) put(version string, obj T) {
	obj.SetResourceVersion(version)
	objects := slices.Clone(t.latest().objects)
	if _, i := t.find(obj); i >= 0 {
		objects[i] = obj
	} else {
		objects = append(objects, obj)
	}
	t.history = append(t.history, revision[T]{version, objects})
}

func (t *table[T]) remove(version string, obj T) {
	if _, i := t.find(obj); i >= 0 {
		t.history = append(t.history, revision[T]{version, slices.Delete(slices.Clone(t.latest().objects), i, i+1)})
	}
}

// current returns the stored object if it is at like's version, or if unchecked.
func (t *table[T]) current(like metav1.Object, unchecked bool) (T, error) {
	stored, i := t.find(like)
	switch {
	case i < 0:
		return stored, errNotFound
	case !unchecked && stored.GetResourceVersion() != like.GetResourceVersion():
		return stored, errConflict
	}
	return stored, nil
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func in[T metav1.Object](namespace string, objects []T) []T {
	return filter(objects, func(o T) bool { return o.GetNamespace() == namespace })
}

// sabotage names safeguards that the model takes away from the protocol.
type sabotage struct {
	setAside, shareVersion, podVersion, consistentList, freshPods, freshClaims, touch bool
}

// weather is how often each fault comes, in percent. Each seed has its own: a few frequent faults
// reach corners that an even mix of all does not.
type weather struct {
	lag, stuck, late, restart, edit, strip int
	// claims is how many of the pods take their GPU through a claim.
	claims int
}

// world is the API server and its users.
type world struct {
	rand     *rand.Rand
	sabotage sabotage
	version  int
	now      time.Time
	// faulty makes writes unreliable, and late holds those that are still on their way.
	faulty  bool
	weather weather
	late    []func()

	namespaces []*corev1.Namespace
	quotas     table[*v1alpha1.ClusterQuota]
	shares     table[*v1alpha1.QuotaShare]
	pods       table[*corev1.Pod]
	claims     table[*resourcev1.ResourceClaim]
	compiled   map[string]*quotaspec.Quota
	// binding is each quota's generation that has been Enforced.
	binding map[string]int64

	// stripped is the last state of each share that was deleted.
	stripped []*v1alpha1.QuotaShare

	judged    int // admissions under an Enforced quota
	violation error
}

func newWorld(seed uint64, s sabotage) *world {
	w := &world{
		rand: rand.New(rand.NewPCG(seed, 0)), sabotage: s, version: 1, now: time.Unix(1e9, 0),
		compiled: map[string]*quotaspec.Quota{}, binding: map[string]int64{},
	}
	w.shares.latest()
	w.pods.latest()
	w.claims.latest()
	w.weather = weather{
		lag: pick(w, []int{0, 20, 70}), stuck: pick(w, []int{0, 50}), late: pick(w, []int{0, 10, 30}),
		restart: pick(w, []int{0, 10, 25}), edit: pick(w, []int{0, 5, 15}),
		strip: pick(w, []int{0, 0, 5}), claims: pick(w, []int{0, 0, 60}),
	}
	// Some schedules have a second quota, over the same namespaces or all but one.
	names := []string{"department", "team"}[:pick(w, []int{1, 1, 2})]
	for i := range pick(w, []int{2, 2, 3}) {
		labels := map[string]string{"department": "yes", "team": "yes"}
		if i == 2 {
			delete(labels, "team")
		}
		w.namespaces = append(w.namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("ns-", i), Labels: labels}})
	}
	for _, name := range names {
		quota := &v1alpha1.ClusterQuota{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
		quota.Spec.Selector.Labels = &metav1.LabelSelector{MatchLabels: map[string]string{name: "yes"}}
		w.setLimits(quota)
	}
	return w
}

func (w *world) nextVersion() string {
	w.version++
	return strconv.Itoa(w.version)
}

func pick[T any](w *world, items []T) T { return items[w.rand.IntN(len(items))] }

func (w *world) chance(percent int) bool { return w.rand.IntN(100) < percent }

func amount(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

func (w *world) setLimits(quota *v1alpha1.ClusterQuota) {
	quota = quota.DeepCopy()
	quota.Generation++
	quota.Spec.Hard = corev1.ResourceList{cpu: amount(3 + w.rand.IntN(4)), gpu: amount(1 + w.rand.IntN(2))}
	w.quotas.put(w.nextVersion(), quota)
}

func (w *world) compile(quota *v1alpha1.ClusterQuota) *quotaspec.Quota {
	key := quota.Name + strconv.FormatInt(quota.Generation, 10)
	if w.compiled[key] == nil {
		w.compiled[key] = quotaspec.Compile(quota, "fleet").With(classes)
	}
	return w.compiled[key]
}

func (w *world) createPod() {
	requests := corev1.ResourceList{"cpu": amount(1 + w.rand.IntN(4))}
	if w.rand.IntN(4) == 0 {
		requests["example.com/gpu"] = amount(1)
	}
	version := w.nextVersion()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pick(w, w.namespaces).Name, Name: "pod-" + version, UID: types.UID(version),
			CreationTimestamp: metav1.NewTime(w.now).Rfc3339Copy(),
		},
		Spec: corev1.PodSpec{
			Priority:        new(w.rand.Int32N(4)),
			SchedulingGates: []corev1.PodSchedulingGate{{Name: v1alpha1.QuotaGate}},
			Containers:      []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}},
		},
	}
	if w.chance(w.weather.claims) {
		// Pods of a namespace often share a claim.
		claim := &metav1.ObjectMeta{Namespace: pod.Namespace, Name: fmt.Sprint("claim-", w.rand.IntN(2))}
		if _, i := w.claims.find(claim); i < 0 {
			w.createClaim(claim)
		}
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{ResourceClaimName: &claim.Name}}
	}
	w.pods.put(w.nextVersion(), pod)
}

// createClaim makes a claim, in place of any of that name.
func (w *world) createClaim(name metav1.Object) {
	version := w.nextVersion()
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{
		Namespace: name.GetNamespace(), Name: name.GetName(), UID: types.UID(version), CreationTimestamp: metav1.NewTime(w.now).Rfc3339Copy(),
	}}
	claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu", Count: 1 + w.rand.Int64N(2)}}}
	w.claims.put(version, claim)
}

// strip deletes a share, and gives its finalizer no say.
func (w *world) strip() {
	if shares := w.shares.latest().objects; len(shares) > 0 {
		s := pick(w, shares)
		w.shares.remove(w.nextVersion(), s)
		w.stripped = append(w.stripped, s)
	}
}

// disturb is one act of a tenant or an administrator.
func (w *world) disturb() {
	pods := w.pods.latest().objects
	switch {
	case w.chance(3):
		w.setLimits(pick(w, w.quotas.latest().objects))
	case len(w.claims.latest().objects) > 0 && w.chance(20):
		w.createClaim(pick(w, w.claims.latest().objects))
	case len(pods) < 3 || len(pods) < 8 && w.chance(50):
		w.createPod()
	case len(w.running()) > 0 && w.chance(80):
		w.end(pick(w, w.running()))
	default:
		w.pods.remove(w.nextVersion(), pick(w, pods))
	}
}

// end deletes a pod. A claim is made anew, since pods may wait for one of its name.
func (w *world) end(obj object) {
	if pod, ok := obj.(*corev1.Pod); ok {
		w.pods.remove(w.nextVersion(), pod)
	} else if w.claims.remove(w.nextVersion(), obj.(*resourcev1.ResourceClaim)); len(w.users(obj)) > 0 {
		w.createClaim(obj)
	}
}

func (w *world) users(claim object) []*corev1.Pod {
	return filter(in(claim.GetNamespace(), w.pods.latest().objects), func(pod *corev1.Pod) bool {
		return len(pod.Spec.ResourceClaims) > 0 && *pod.Spec.ResourceClaims[0].ResourceClaimName == claim.GetName()
	})
}

// edit changes a pod, as any controller may.
func (w *world) edit() {
	if pods := filter(w.pods.latest().objects, quotaspec.Gated); len(pods) > 0 {
		w.pods.put(w.nextVersion(), pick(w, pods).DeepCopy())
	}
}

func (w *world) release(like *corev1.Pod) error {
	pod, err := w.pods.current(like, w.sabotage.podVersion)
	if err != nil || !quotaspec.Gated(pod) {
		return err
	}
	w.judgeAdmission(pod)
	pod = pod.DeepCopy()
	pod.Spec.SchedulingGates = nil
	w.pods.put(w.nextVersion(), pod)
	return nil
}

func (w *world) charge(like *resourcev1.ResourceClaim) error {
	claim, err := w.claims.current(like, false)
	if err != nil {
		return err
	}
	w.judgeAdmission(claim)
	claim = claim.DeepCopy()
	claim.Annotations = map[string]string{v1alpha1.ChargedAnnotation: string(claim.UID)}
	w.claims.put(w.nextVersion(), claim)
	return nil
}

func (w *world) saveStatus(quota *v1alpha1.ClusterQuota) error {
	stored, err := w.quotas.current(quota, w.sabotage.setAside)
	if err != nil {
		return err
	}
	next := stored.DeepCopy()
	next.Status = quota.Status
	w.quotas.put(w.nextVersion(), next)
	if c := meta.FindStatusCondition(next.Status.Conditions, v1alpha1.ClusterQuotaEnforced); c.Status == metav1.ConditionTrue {
		w.binding[next.Name] = max(w.binding[next.Name], c.ObservedGeneration)
	}
	quota.ResourceVersion = next.ResourceVersion
	return nil
}

func (w *world) saveShare(s *v1alpha1.QuotaShare) error {
	before, err := w.shares.current(s, w.sabotage.shareVersion)
	if err != nil && (s.ResourceVersion != "" || !apierrors.IsNotFound(err)) {
		return err
	}
	version := w.nextVersion()
	if before == nil {
		s.UID = types.UID(version)
	}
	w.shares.put(version, s)
	if before != nil {
		w.judgeShare(before, s)
	}
	return nil
}
