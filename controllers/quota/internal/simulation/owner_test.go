//go:build !race

package simulation

import (
	"context"
	"errors"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/internal/grant"
	"github.com/shardfleet/shardfleet/controllers/quota/internal/share"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
)

// owner is a replica that believes it owns one namespace or one quota. It runs as a coroutine that
// stops before each call to the hub, where the schedule may run anything else.
type owner struct {
	*world
	namespace *corev1.Namespace // nil for a quota's owner
	quota     string

	// How far each of its caches has come, as an index into the table's history.
	seenQuotas, seenShares, seenPods, seenClaims int
	// stuck stops its watch on shares, while the others go on, for as long as there are faults.
	stuck bool

	pause  func(struct{}) bool
	resume func() (struct{}, bool)
	stop   func()
	busy   bool // in the middle of a step
}

// restart makes it a new process, whose caches were warmed at any time before.
func (o *owner) restart() {
	if o.stop != nil {
		o.stop()
	}
	recent := func(length int) int { return max(0, length-1-o.rand.IntN(8)) }
	o.stuck = o.faulty && o.namespace == nil && o.chance(o.weather.stuck)
	o.seenQuotas, o.seenShares, o.seenPods = recent(len(o.quotas.history)), recent(len(o.shares.history)), recent(len(o.pods.history))
	o.seenClaims, o.busy = recent(len(o.claims.history)), false
	o.resume, o.stop = iter.Pull(func(pause func(struct{}) bool) {
		o.pause = pause
		step := o.quotaSteps()
		if o.namespace != nil {
			step = o.namespaceSteps()
		}
		for running := true; running; running = pause(struct{}{}) {
			o.busy = true
			step()
			o.busy = false
		}
	})
}

func (o *owner) finishStep() {
	for o.resume(); o.busy; {
		o.resume()
	}
}

// cached moves a cache on, or while there are faults perhaps does not.
func cached[T metav1.Object](w *world, t *table[T], seen *int) revision[T] {
	if last := len(t.history) - 1; !w.faulty || !w.chance(w.weather.lag) {
		*seen = last
	} else if w.chance(30) {
		*seen += w.rand.IntN(last - *seen + 1)
	}
	return t.history[*seen]
}

func (o *owner) cachedShares() revision[*v1alpha1.QuotaShare] {
	if o.stuck && o.faulty {
		return o.shares.history[o.seenShares]
	}
	return cached(o.world, &o.shares, &o.seenShares)
}

func (o *owner) namespaceSteps() func() {
	admitter := share.NewAdmitter(o, o.namespace.Name)
	return func() {
		shares, pods := o.cachedShares(), cached(o.world, &o.pods, &o.seenPods)
		v := share.View{
			Namespace: o.namespace, Now: o.now, InBurst: o.faulty && o.version%2 == 0,
			Shares: in(o.namespace.Name, shares.objects), SharesVersion: shares.version,
			Pods: in(o.namespace.Name, pods.objects), PodsVersion: pods.version,
		}
		claims := cached(o.world, &o.claims, &o.seenClaims)
		if v.Claims, v.ClaimsVersion = in(o.namespace.Name, claims.objects), claims.version; o.sabotage.freshClaims {
			v.ClaimsVersion = o.claims.latest().version
		}
		if o.sabotage.freshPods {
			v.PodsVersion = o.pods.latest().version
		}
		for _, quota := range cached(o.world, &o.quotas, &o.seenQuotas).objects {
			if o.selects(quota, o.namespace.Name) {
				v.Quotas = append(v.Quotas, share.Quota{Entry: quotaspec.Entry{Quota: o.compile(quota), Status: &quota.Status}, Covered: true})
			}
		}
		_, _ = admitter.Step(context.Background(), v) // The schedule itself retries.
	}
}

func (o *owner) quotaSteps() func() {
	granter := grant.NewGranter(o, "shard")
	return func() {
		quotas, shares := cached(o.world, &o.quotas, &o.seenQuotas).objects, o.cachedShares()
		i := slices.IndexFunc(quotas, func(q *v1alpha1.ClusterQuota) bool { return q.Name == o.quota })
		if i < 0 {
			return
		}
		v := grant.View{
			Object: quotas[i], Quota: o.compile(quotas[i]), Namespaces: map[string]bool{}, Covered: true, Now: o.now,
			Shares: filter(shares.objects, func(s *v1alpha1.QuotaShare) bool { return s.Name == o.quota }), SharesVersion: shares.version,
		}
		for _, namespace := range o.namespaces {
			if o.selects(quotas[i], namespace.Name) {
				v.Namespaces[namespace.Name] = false
			}
		}
		_, _ = granter.Step(context.Background(), v)
	}
}

// call hands control to the schedule, and fails if the owner has been killed.
func (o *owner) call() error {
	if !o.pause(struct{}{}) {
		return errTimeout
	}
	return nil
}

func (o *owner) write(apply func() error) error {
	if err := o.call(); err != nil {
		return err
	}
	if !o.faulty {
		return apply()
	}
	switch {
	case o.chance(3): // lost
	case o.chance(4):
		_ = apply()
	case o.chance(o.weather.late):
		o.late = append(o.late, func() { _ = apply() })
	default:
		return apply()
	}
	return errTimeout
}

func each[T any](items []T, write func(T) error) []error {
	errs := make([]error, len(items))
	for i, item := range items {
		errs[i] = write(item)
	}
	return errs
}

func (o *owner) Namespace(context.Context) (metav1.Object, error) { return o.namespace, o.call() }

func (o *owner) Quota(ctx context.Context, name string) (*quotaspec.Quota, error) {
	quotas, err := o.Quotas(ctx)
	return quotas[slices.IndexFunc(quotas, func(q *quotaspec.Quota) bool { return q.Name == name })], err
}

func (o *owner) Quotas(context.Context) (quotas []*quotaspec.Quota, err error) {
	err = o.call()
	for _, quota := range o.quotas.latest().objects {
		quotas = append(quotas, o.compile(quota))
	}
	return quotas, err
}

func (o *owner) Shares(context.Context) ([]*v1alpha1.QuotaShare, error) {
	err := o.call()
	return in(o.namespace.Name, o.shares.latest().objects), err
}

func (o *owner) Pods(context.Context) ([]*corev1.Pod, error) {
	err := o.call()
	return in(o.namespace.Name, o.pods.latest().objects), err
}

func (o *owner) ListShares(_ context.Context, quota string) (shares []*metav1.PartialObjectMetadata, version string, err error) {
	if err = o.call(); o.sabotage.consistentList {
		return nil, "", err
	}
	for _, s := range o.shares.latest().objects {
		if s.Name == quota {
			shares = append(shares, &metav1.PartialObjectMetadata{ObjectMeta: s.ObjectMeta})
		}
	}
	return shares, o.shares.latest().version, err
}

func (o *owner) SaveShare(_ context.Context, s *v1alpha1.QuotaShare) error {
	sent := s.DeepCopy()
	err := o.write(func() error { return o.saveShare(sent) })
	s.UID, s.ResourceVersion = sent.UID, sent.ResourceVersion
	return err
}

func (o *owner) SaveShares(ctx context.Context, shares []*v1alpha1.QuotaShare) []error {
	return each(shares, func(s *v1alpha1.QuotaShare) error { return o.SaveShare(ctx, s) })
}

func (o *owner) SaveStatus(_ context.Context, quota *v1alpha1.ClusterQuota) error {
	sent := quota.DeepCopy()
	err := o.write(func() error { return o.saveStatus(sent) })
	quota.ResourceVersion = sent.ResourceVersion
	return err
}

func (o *owner) Release(_ context.Context, pods []*corev1.Pod) []error {
	return each(pods, func(pod *corev1.Pod) error { return o.write(func() error { return o.release(pod) }) })
}

func (o *owner) Touch(_ context.Context, objects []metav1.Object) []error {
	return each(objects, func(like metav1.Object) error {
		return o.write(func() error {
			switch _, isClaim := like.(*resourcev1.ResourceClaim); {
			case o.sabotage.touch:
				return nil
			case isClaim:
				return touch(o.world, &o.claims, like)
			}
			return touch(o.world, &o.pods, like)
		})
	})
}

func touch[T client.Object](w *world, t *table[T], like metav1.Object) error {
	obj, err := t.current(like, false)
	if err == nil {
		t.put(w.nextVersion(), obj.DeepCopyObject().(T))
	}
	return err
}

func (o *owner) Claims(context.Context) ([]*resourcev1.ResourceClaim, error) {
	err := o.call()
	return in(o.namespace.Name, o.claims.latest().objects), err
}

func (o *owner) Charge(_ context.Context, claims []*resourcev1.ResourceClaim) []error {
	return each(claims, func(claim *resourcev1.ResourceClaim) error { return o.write(func() error { return o.charge(claim) }) })
}

// A Job is admitted by the same steps as a pod, so no schedule has any.

func (o *owner) Workloads(context.Context) ([]*v1alpha1.QueuedWorkload, error)     { return nil, nil }
func (o *owner) SaveWorkloads(context.Context, []*v1alpha1.QueuedWorkload) []error { return nil }

// No schedule deselects a namespace or limits a native key, so each of these would be a mistake.

func (o *owner) DeleteShare(context.Context, *v1alpha1.QuotaShare) error   { return o.unexpected() }
func (o *owner) SaveNative(context.Context, *corev1.ResourceQuota) error   { return o.unexpected() }
func (o *owner) DeleteNative(context.Context, *corev1.ResourceQuota) error { return o.unexpected() }

func (o *owner) unexpected() error {
	o.violation = errors.New("an owner deleted a share or touched a ResourceQuota")
	return o.violation
}
