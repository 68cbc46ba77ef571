package share

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

var now = time.Unix(1e9, 0)

func cpus(n int64) resources.List {
	return resources.List{corev1.ResourceCPU: *resource.NewQuantity(n, resource.DecimalSI)}
}

func ago(d time.Duration) *metav1.Time { return &metav1.Time{Time: now.Add(-d)} }

// job has two pods of two CPUs.
func job(status v1alpha1.QueuedWorkloadStatus) *v1alpha1.QueuedWorkload {
	w := &v1alpha1.QueuedWorkload{Status: status}
	w.Spec.PodSets = []v1alpha1.PodSet{{Count: 2, Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cpus(2)}}},
	}}}}
	return w
}

func describe(w *v1alpha1.QueuedWorkload) string {
	switch wait := w.Status.QuotaWait; {
	case w.Admitted():
		return "charged"
	case w.Reserving():
		return "assigned"
	case wait == nil:
		return "queued"
	case wait.RoomSince != nil:
		return "queued with room held"
	}
	return "parked"
}

func TestTheHandshakeWithAQueue(t *testing.T) {
	type status = v1alpha1.QueuedWorkloadStatus
	assigned := func(since time.Duration) status {
		return status{Assignment: &v1alpha1.Assignment{Time: *ago(since), Cluster: &v1alpha1.ClusterReference{}}}
	}
	parked := func(roomSince *metav1.Time) status {
		return status{QuotaWait: &v1alpha1.QuotaWait{RoomSince: roomSince}}
	}
	charged, onHub := assigned(0), assigned(0)
	charged.Assignment.Charged, onHub.Assignment.Charged, onHub.Assignment.Cluster = true, true, nil
	finished := *charged.DeepCopy()
	finished.Outcome = &v1alpha1.Outcome{}

	for what, tc := range map[string]struct {
		status               status
		hard, total, granted int64
		want                 string
	}{
		"a granted Job is reserved and charged":          {assigned(0), 10, 0, 4, "charged: used 0, reserved 1, wanted 0"},
		"a Job keeps its queue's room while it asks":     {assigned(0), 10, 0, 0, "assigned: used 0, reserved 0, wanted 1"},
		"but only for a handshake":                       {assigned(holdTimeout), 10, 0, 0, "parked: used 0, reserved 0, wanted 1"},
		"and not at all if the quota is full":            {assigned(0), 10, 7, 0, "parked: used 0, reserved 0, wanted 1"},
		"a Job that can never fit asks for nothing":      {assigned(0), 3, 0, 0, "parked: used 0, reserved 0, wanted 0"},
		"a parked Job keeps its place":                   {parked(nil), 10, 7, 0, "parked: used 0, reserved 0, wanted 1"},
		"and goes back to its queue when room comes":     {parked(nil), 10, 0, 4, "queued with room held: used 0, reserved 0, wanted 1"},
		"which is held only for a handshake":             {parked(ago(holdTimeout)), 10, 0, 4, "queued: used 0, reserved 0, wanted 1"},
		"a Job that waits for its queue holds no quota":  {status{}, 10, 0, 4, "queued: used 0, reserved 0, wanted 0"},
		"a charged Job counts":                           {charged, 10, 0, 4, "charged: used 4, reserved 0, wanted 0"},
		"until it has an outcome":                        {finished, 10, 0, 4, "queued: used 0, reserved 0, wanted 0"},
		"a Job on the hub counts through its pods alone": {onHub, 10, 0, 4, "charged: used 0, reserved 0, wanted 0"},
	} {
		t.Run(what, func(t *testing.T) {
			quota := quotaspec.Compile(&v1alpha1.ClusterQuota{Spec: v1alpha1.ClusterQuotaSpec{Hard: cpus(tc.hard)}}, "")
			accounts, err := openAccounts("tenant", View{
				Namespace: &metav1.ObjectMeta{},
				Quotas:    []Quota{{Entry: quotaspec.Entry{Quota: quota, Status: &v1alpha1.ClusterQuotaStatus{Used: cpus(tc.total)}}}},
				Shares:    []*v1alpha1.QuotaShare{{Spec: v1alpha1.QuotaShareSpec{Granted: cpus(tc.granted)}}},
			})
			if err != nil {
				t.Fatal(err)
			}
			w, prices := job(tc.status), &priceCache{}
			consumers := consumersOf(View{Workloads: []*v1alpha1.QueuedWorkload{w}, Now: now})
			accounts[0].count(consumers, prices)
			if d := admit(accounts, consumers, now, prices, &Outcome{}); len(d.workloads) > 0 {
				w = d.workloads[0]
			}
			s := accounts[0].next.Status
			if got := fmt.Sprintf("%s: used %s, reserved %d, wanted %d", describe(w), s.Used.Cpu(), len(s.Reservations), len(s.Wanted)); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAJobMayTryOtherFlavorsWhileOnlyFlavorsAreFull(t *testing.T) {
	const large, small = "large" + v1alpha1.FlavorKeyInfix + "cpu", "small" + v1alpha1.FlavorKeyInfix + "cpu"
	ten := resource.MustParse("10")
	quota := quotaspec.Compile(&v1alpha1.ClusterQuota{Spec: v1alpha1.ClusterQuotaSpec{Hard: resources.List{"cpu": ten, large: ten, small: ten}}}, "")
	for what, tc := range map[string]struct {
		used         resources.List
		before, want []string
	}{
		"the one that it was offered":            {resources.List{large: ten}, nil, []string{"large"}},
		"and those before it":                    {resources.List{large: ten, small: ten}, []string{"small"}, []string{"large", "small"}},
		"until they have room again":             {resources.List{large: ten}, []string{"small"}, []string{"large"}},
		"none if the limit on all is in the way": {resources.List{large: ten, "cpu": ten}, []string{"small"}, nil},
	} {
		w := job(v1alpha1.QueuedWorkloadStatus{QuotaWait: &v1alpha1.QuotaWait{Flavors: map[string]string{"": "large"}, FullFlavors: tc.before}})
		a := &account{quota: Quota{Entry: quotaspec.Entry{Quota: quota, Status: &v1alpha1.ClusterQuotaStatus{Used: tc.used}}}}
		if got := (standing{workload: w, accounts: []*account{a}}).fullFlavors(); quota.Err != nil || !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %q (%v)", what, got, quota.Err)
		}
	}
}
