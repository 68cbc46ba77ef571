package pods

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
)

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

func quota(spec v1alpha1.ClusterQuotaSpec) []*quotaspec.Quota {
	spec.Hard = cpu("10")
	return []*quotaspec.Quota{quotaspec.Compile(&v1alpha1.ClusterQuota{ObjectMeta: metav1.ObjectMeta{Name: "q"}, Spec: spec}, "fleet")}
}

var (
	plain          = quota(v1alpha1.ClusterQuotaSpec{})
	terminating    = quota(v1alpha1.ClusterQuotaSpec{Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeTerminating}})
	notTerminating = quota(v1alpha1.ClusterQuotaSpec{Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeNotTerminating}})
	ruled          = quota(v1alpha1.ClusterQuotaSpec{Rules: []v1alpha1.UsageRule{{
		Name: "vm", Match: `"cores" in pod.metadata.labels`,
		Cost: map[corev1.ResourceName]v1alpha1.Expression{corev1.ResourceCPU: "pod.metadata.labels.cores"},
	}}})
)

type edit func(*corev1.Pod)

func pod(edits ...edit) *corev1.Pod {
	p := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}}}
	for _, e := range edits {
		e(p)
	}
	return p
}

func requests(amount string) edit {
	return func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = cpu(amount) }
}

func label(key, value string) edit {
	return func(p *corev1.Pod) { metav1.SetMetaDataLabel(&p.ObjectMeta, key, value) }
}

func withGate(p *corev1.Pod) {
	p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.QuotaGate}}
}
func withDeadline(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(60)) }
func finished(p *corev1.Pod)     { p.Status.Phase = corev1.PodSucceeded }

// stuckAt has the node keep the pod at an amount, and call its last resize infeasible.
func stuckAt(amount string) edit {
	return func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: corev1.PodReasonInfeasible}}
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", Resources: &corev1.ResourceRequirements{Requests: cpu(amount)}}}
	}
}

func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got refusal %v, want %q", err, want)
	}
}

func TestCheckCreate(t *testing.T) {
	withLabel := label(v1alpha1.WaitingLabel, "7")
	for name, tc := range map[string]struct {
		quotas []*quotaspec.Quota
		pod    *corev1.Pod
		want   string
	}{
		"a waiting pod passes":               {plain, pod(requests("1"), withGate, withLabel), ""},
		"the gate is needed":                 {plain, pod(requests("1"), withLabel), "needs the scheduling gate"},
		"the label is needed":                {plain, pod(requests("1"), withGate), "needs the scheduling gate"},
		"neither is once the quota has gone": {nil, pod(), ""},
		"a limited request is needed":        {plain, pod(withGate, withLabel), "failed quota: q: must specify cpu for: app"},
		"but not outside the quota's scope":  {terminating, pod(withGate, withLabel), ""},
		"the gate is needed even outside it": {terminating, pod(), "needs the scheduling gate"},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, checkCreate(tc.quotas, tc.pod), tc.want) })
	}
}

func TestCheckChange(t *testing.T) {
	one, two := requests("1"), requests("2")
	for name, tc := range map[string]struct {
		quotas []*quotaspec.Quota
		change change
		want   string
	}{
		"growing is refused":              {plain, change{pod(one), pod(two), true}, "at cpu 1, and the change would make that 2"},
		"shrinking passes":                {plain, change{pod(two), pod(one), true}, ""},
		"a waiting pod may grow":          {plain, change{pod(one, withGate), pod(two, withGate), true}, ""},
		"so may one outside the scope":    {terminating, change{pod(one), pod(two), true}, ""},
		"an infeasible resize hides none": {plain, change{pod(requests("9"), stuckAt("1")), pod(two, stuckAt("1")), true}, "would make that 2"},
		"entering a scope is refused":     {terminating, change{pod(one), pod(one, withDeadline), false}, "into scope at a cost of cpu 1"},
		"unless that costs nothing":       {terminating, change{pod(), pod(withDeadline), false}, ""},
		"leaving a scope passes":          {notTerminating, change{pod(one), pod(one, withDeadline), false}, ""},
		"a rule may not charge more":      {ruled, change{pod(label("cores", "2")), pod(label("cores", "4")), false}, "would make that 4"},
		"or less":                         {ruled, change{pod(two), pod(two, label("cores", "1")), false}, "would make that 1"},
		"or start to fail":                {ruled, change{pod(two), pod(two, label("cores", "many")), false}, `rule "vm" failed`},
		"one that failed may go on so":    {ruled, change{pod(label("cores", "many")), pod(label("cores", "many"), label("a", "b")), false}, ""},
		"a finished pod costs nothing":    {ruled, change{pod(finished), pod(finished, label("cores", "4")), false}, ""},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, tc.change.check(tc.quotas), tc.want) })
	}
}
