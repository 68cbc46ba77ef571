package share

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// recorder is a Hub that notes the shares and ResourceQuotas written. A call that it does not expect panics.
type recorder struct {
	Hub
	namespace metav1.Object
	saved     []*v1alpha1.QuotaShare
	natives   []*corev1.ResourceQuota
}

func (r *recorder) Namespace(context.Context) (metav1.Object, error)                  { return r.namespace, nil }
func (r *recorder) Charge(context.Context, []*resourcev1.ResourceClaim) []error       { return nil }
func (r *recorder) Touch(context.Context, []metav1.Object) []error                    { return nil }
func (r *recorder) Release(context.Context, []*corev1.Pod) []error                    { return nil }
func (r *recorder) SaveWorkloads(context.Context, []*v1alpha1.QueuedWorkload) []error { return nil }

func (r *recorder) SaveNative(_ context.Context, native *corev1.ResourceQuota) error {
	r.natives = append(r.natives, native)
	return nil
}

func (r *recorder) SaveShare(_ context.Context, s *v1alpha1.QuotaShare) error {
	r.saved = append(r.saved, s)
	return nil
}

var (
	live        = &metav1.ObjectMeta{}
	terminating = &metav1.ObjectMeta{DeletionTimestamp: ago(0)}
	one         = resource.MustParse("1")
)

// viewWith has one running pod, and for each spec a quota whose share has counted nothing yet.
func viewWith(namespace metav1.Object, specs ...v1alpha1.ClusterQuotaSpec) View {
	v := View{Namespace: namespace, Now: now, Pods: []*corev1.Pod{{}}, SharesVersion: "1"}
	for i, spec := range specs {
		name := string(rune('a' + i))
		quota := quotaspec.Compile(&v1alpha1.ClusterQuota{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Spec: spec}, "")
		s := newShare("", quota)
		s.ResourceVersion, s.Status.State = "1", v1alpha1.ShareCounted
		v.Quotas, v.Shares = append(v.Quotas, Quota{Entry: quotaspec.Entry{Quota: quota, Status: &v1alpha1.ClusterQuotaStatus{}}}), append(v.Shares, s)
	}
	return v
}

var onePod = v1alpha1.ClusterQuotaSpec{Hard: resources.List{corev1.ResourcePods: one}}

func TestRoutineWritesAreSpacedButReachEveryShare(t *testing.T) {
	hub, v := &recorder{}, viewWith(live, onePod, onePod)
	admitter := NewAdmitter(hub, "")
	for _, step := range []struct {
		after  time.Duration
		writes int
	}{{0, 0}, {linger, 2}, {writeInterval, 2}, {linger + writeInterval, 4}} {
		v.Now = now.Add(step.after)
		if _, err := admitter.Step(t.Context(), v); err != nil || len(hub.saved) != step.writes {
			t.Fatalf("after %s there are %d writes (%v), want %d", step.after, len(hub.saved), err, step.writes)
		}
	}
}

func TestARushPutsOffOnlyTheWritesThatChangeNoTotal(t *testing.T) {
	for what, tc := range map[string]struct {
		inBurst, podGone, newTotals bool
		after                       time.Duration
		written                     bool
	}{
		"a reservation is spent":   {after: writeInterval, written: true},
		"in a burst":               {inBurst: true, after: writeInterval},
		"which goes on for long":   {inBurst: true, after: settleInterval, written: true},
		"the totals are due":       {inBurst: true, newTotals: true, written: true},
		"the pod has already gone": {inBurst: true, podGone: true, after: writeInterval, written: true},
	} {
		hub, v := &recorder{}, viewWith(live, onePod)
		admitter := NewAdmitter(hub, "")
		admitter.wroteAt, admitter.putOffAt = now, now
		v.Shares[0].Status.Reservations = []v1alpha1.Reservation{{Cost: onePod.Hard}}
		v.Quotas[0].Status.Used = onePod.Hard
		if v.Now, v.InBurst, v.RefreshTotals = now.Add(tc.after), tc.inBurst, tc.newTotals; tc.podGone {
			v.Pods = nil
		}
		out, err := admitter.Step(t.Context(), v)
		if err != nil || len(hub.saved) > 0 != tc.written || !tc.written && out.Recheck != settleInterval-tc.after {
			t.Errorf("%s: %d writes, and another step in %s (%v)", what, len(hub.saved), out.Recheck, err)
		}
	}
}

func TestADeletedShareKeepsItsFinalizerWhileATerminatingNamespaceRunsPods(t *testing.T) {
	for what, tc := range map[string]struct {
		cached, actual metav1.Object
		pods           int
		goes           bool
	}{
		"the namespace lives on":             {live, live, 1, true},
		"it is terminating":                  {terminating, terminating, 1, false},
		"and the cache does not know so yet": {live, terminating, 1, false},
		"its last pod has gone":              {terminating, terminating, 0, true},
	} {
		hub, v := &recorder{namespace: tc.actual}, viewWith(tc.cached, onePod)
		v.Pods, v.Shares[0].DeletionTimestamp = v.Pods[:tc.pods], ago(0)
		_, err := NewAdmitter(hub, "").Step(t.Context(), v)
		goes := slices.ContainsFunc(hub.saved, func(s *v1alpha1.QuotaShare) bool { return len(s.Finalizers) == 0 })
		if goes != tc.goes || errors.Is(err, ErrBehind) != (tc.cached != tc.actual) {
			t.Errorf("%s: the share goes: %t (%v)", what, goes, err)
		}
	}
}

func TestNativeKeys(t *testing.T) {
	services := v1alpha1.ClusterQuotaSpec{Hard: resources.List{corev1.ResourceServices: one, corev1.ResourcePods: one}}
	saved := func(v View) v1alpha1.QuotaShareStatus {
		hub := &recorder{}
		admitter := NewAdmitter(hub, "")
		admitter.putOffAt = now.Add(-linger)
		if _, err := admitter.Step(t.Context(), v); err != nil || len(hub.saved) != 1 {
			t.Fatalf("%d writes (%v)", len(hub.saved), err)
		}
		return hub.saved[0].Status
	}

	v, native := viewWith(live, services), &corev1.ResourceQuota{}
	native.Name, native.Status.Hard = v1alpha1.ResourceQuotaPrefix+"a", resources.List{corev1.ResourceServices: unlimited}
	v.Natives = append(v.Natives, native)
	if got := saved(v).NativeHard; !resources.Equal(got, native.Status.Hard) {
		t.Errorf("while the ResourceQuota is still unlimited, the share answers for %q", resources.String(got))
	}

	v = viewWith(terminating, services)
	v.Shares[0].Status.Used = resources.List{corev1.ResourceServices: one}
	if got := saved(v).Used; !resources.Equal(got, services.Hard) {
		t.Errorf("a terminating namespace whose ResourceQuota is gone uses %q", resources.String(got))
	}
}

func TestAResourceQuotaIsCountedAgainOnceItIsQuietAfterAChange(t *testing.T) {
	hub, v := &recorder{}, viewWith(live, v1alpha1.ClusterQuotaSpec{Hard: resources.List{corev1.ResourceServices: one}})
	v.Shares[0].Spec.Granted = v.Quotas[0].NativeHard
	v.Natives = []*corev1.ResourceQuota{{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.ResourceQuotaPrefix + "a"}}}
	admitter := NewAdmitter(hub, "")
	for _, step := range []struct {
		what, version string
		after         time.Duration
		want          string
	}{
		{"the limit changes", "1", 0, "services 1, shardfleet.dev/recount 0"},
		{"that has landed", "2", 0, ""},
		{"a Service is admitted", "3", recountAfter, ""},
		{"nothing more is", "3", 2 * recountAfter, "services 1"},
		{"it stays as it is", "4", 9 * recountAfter, ""},
	} {
		hub.natives, v.Now, v.Natives[0].ResourceVersion = nil, now.Add(step.after), step.version
		_, err := admitter.Step(t.Context(), v)
		var got string
		for _, native := range hub.natives {
			got, v.Natives[0] = resources.String(native.Spec.Hard), native
		}
		if err != nil || got != step.want {
			t.Errorf("%s: wrote %q (%v), want %q", step.what, got, err, step.want)
		}
	}
}

func TestABacklogAsksOnlyTheQuotaThatHoldsItUp(t *testing.T) {
	hard := v1alpha1.ClusterQuotaSpec{Hard: resources.List{corev1.ResourcePods: resource.MustParse("100")}}
	hub, v := &recorder{}, viewWith(live, hard, hard)
	v.Quotas[1].Status.Scarce = []corev1.ResourceName{corev1.ResourcePods}
	v.Pods = slices.Repeat([]*corev1.Pod{{Spec: corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: v1alpha1.QuotaGate}}}}}, 5)
	if _, err := NewAdmitter(hub, "").Step(t.Context(), v); err != nil {
		t.Fatal(err)
	}
	if ample, scarce := len(hub.saved[0].Status.Wanted), len(hub.saved[1].Status.Wanted); ample != 1 || scarce != 5 {
		t.Errorf("%d pods ask the quota with room and %d the one without, want 1 and 5", ample, scarce)
	}
}

func TestNewTotalsDoNotDefeatAGrantThatIsOnItsWay(t *testing.T) {
	hub, v := &recorder{}, viewWith(live, onePod)
	v.Pods[0].Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.QuotaGate}}
	admitter := NewAdmitter(hub, "")
	for _, step := range []struct {
		total  string
		scarce []corev1.ResourceName
		writes int
	}{{"0", nil, 1}, {"1", nil, 1}, {"1", []corev1.ResourceName{corev1.ResourcePods}, 2}} {
		*v.Quotas[0].Status = v1alpha1.ClusterQuotaStatus{Used: resources.List{corev1.ResourcePods: resource.MustParse(step.total)}, Scarce: step.scarce}
		v.RefreshTotals = true
		if _, err := admitter.Step(t.Context(), v); err != nil || len(hub.saved) != step.writes {
			t.Fatalf("%+v: %d writes (%v)", step, len(hub.saved), err)
		}
		v.Shares[0] = hub.saved[len(hub.saved)-1]
	}
}

func TestLimited(t *testing.T) {
	annotated, services := onePod, v1alpha1.ClusterQuotaSpec{Hard: resources.List{corev1.ResourceServices: one}}
	annotated.Selector.Annotations = map[string]string{"team": "a"}
	for what, tc := range map[string]struct {
		specs         []v1alpha1.ClusterQuotaSpec
		inForce, want bool
	}{
		"no quota":                     {},
		"pods alone, by label":         {specs: []v1alpha1.ClusterQuotaSpec{onePod}},
		"pods alone, by annotation":    {specs: []v1alpha1.ClusterQuotaSpec{annotated}, want: true},
		"beside a ResourceQuota to be": {specs: []v1alpha1.ClusterQuotaSpec{annotated, services}},
		"beside one that is in force":  {specs: []v1alpha1.ClusterQuotaSpec{annotated, services}, inForce: true, want: true},
	} {
		v := viewWith(live, tc.specs...)
		if tc.inForce {
			v.Natives = []*corev1.ResourceQuota{{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.ResourceQuotaPrefix + "b"}, Status: corev1.ResourceQuotaStatus{Hard: services.Hard}}}
		}
		if got := Limited(v); got != tc.want {
			t.Errorf("%s: got %t", what, got)
		}
	}
}

func TestALaterQuotaIsNotReportedOnUntilItBindsInALimitedNamespace(t *testing.T) {
	limited := &metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LimitedLabel: "true"}}
	hub, v := &recorder{}, viewWith(limited, v1alpha1.ClusterQuotaSpec{Hard: resources.List{corev1.ResourceServices: one}})
	v.Quotas[0].Covered = true
	if _, err := NewAdmitter(hub, "").Step(t.Context(), v); err != nil || len(hub.saved) != 1 || len(hub.natives) != 1 {
		t.Fatalf("%d shares and %d ResourceQuotas written (%v)", len(hub.saved), len(hub.natives), err)
	}
	if state := hub.saved[0].Status.State; state != "" {
		t.Errorf("the share is %s before its ResourceQuota is in force", state)
	}
}
