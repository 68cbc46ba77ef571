package quota

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

var seed = flag.Uint64("seed", 1, "seed of the random pods and scopes")

const (
	deviceKey   = "requests.deviceclass.resource.kubernetes.io/fpga"
	slashedKeys = "pods=1P count/pods=1P requests.example.com/gpu=1P limits.example.com/gpu=1P " + deviceKey + "=1P " + claimKeys + classKeys
	// Claims cost in these, which pods can cost in too.
	claimKeys   = "requests.example.com/chip=1P requests.example.com/link=1P requests.deviceclass.resource.kubernetes.io/chip=1P "
	classKeys   = "chip.deviceclass.resource.k8s.io/devices=1P count/resourceclaims.resource.k8s.io=1P count/resourceclaimtemplates.resource.k8s.io=1P "
	computeKeys = "cpu=1P memory=1P requests.cpu=1P requests.memory=1P limits.cpu=1P limits.memory=1P "
	// ResourceQuota takes these only without a scope.
	unscopedKeys = "ephemeral-storage=1P requests.ephemeral-storage=1P limits.ephemeral-storage=1P hugepages-2Mi=1P requests.hugepages-2Mi=1P"
)

// It is not parallel: the API server gives a request 10 s to pass 14 ResourceQuotas, which needs its share of the cores.
func TestCountsEqualThoseOfResourceQuota(t *testing.T) {
	env := fleettest.Start(t, fleet.Options{Hub: controlplane.Options{
		Controllers: []string{"resourcequota", "resourceclaim-controller"},
		// Only a full resync makes it notice a grace period that has run out.
		ControllerManagerFlags: []string{"--resource-quota-sync-period=3s"},
	}})
	env.LaunchN(2)
	x := newTenant(t, env, "random")
	namespaces := x.namespaces(4)
	x.create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 10})
	x.create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "low"}, Value: 1})
	x.create(&nodev1.RuntimeClass{
		ObjectMeta: metav1.ObjectMeta{Name: "sandbox"}, Handler: "sandbox", Overhead: &nodev1.Overhead{PodFixed: amounts("cpu=250m memory=120Mi")},
	})

	x.create(deviceClass("chip"))
	x.create(deviceClass("link"))

	// The fleet follows every change as it happens. ResourceQuotas come last, or they would refuse pods.
	quotas := randomQuotas(x, dice{rand.New(rand.NewPCG(*seed, 0))})
	// The fleet counts as 1.37 does. Earlier releases may pass over device classes, and add up a resize otherwise.
	older := beforeKubernetes137(t, env)
	for _, quota := range quotas {
		if older {
			for key := range amounts(deviceKey + "=0 " + claimKeys) {
				delete(quota.Spec.Hard, key)
			}
		}
		x.create(quota)
	}
	inParallel(t, 240, 8, func(i int) error {
		d := dice{rand.New(rand.NewPCG(*seed, uint64(i)+1))}
		pod := d.pod(namespaces[i%len(namespaces)], fmt.Sprint("pod-", i))
		if err := x.hub.Create(t.Context(), pod); err != nil {
			return err
		}
		return d.live(t.Context(), x.hub, pod, !older)
	})
	inParallel(t, 48, 8, func(i int) error {
		return dice{rand.New(rand.NewPCG(*seed, uint64(i)+1000))}.claim(t.Context(), x, namespaces[i%len(namespaces)], fmt.Sprint("claim-", i))
	})
	fleettest.Eventually(t, "each template's pods to have their claims", func(ctx context.Context) error {
		var pods corev1.PodList
		err := x.hub.List(ctx, &pods)
		for _, pod := range pods.Items {
			if claims := pod.Spec.ResourceClaims; len(claims) > 0 && claims[0].ResourceClaimTemplateName != nil && len(pod.Status.ResourceClaimStatuses) == 0 {
				return fmt.Errorf("%s has none", pod.Name)
			}
		}
		return err
	})
	for _, quota := range quotas {
		for _, namespace := range namespaces {
			x.create(&corev1.ResourceQuota{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: quota.Name},
				Spec:       corev1.ResourceQuotaSpec{Hard: quota.Spec.Hard, Scopes: quota.Spec.Scopes, ScopeSelector: quota.Spec.ScopeSelector},
			})
		}
	}

	for i, quota := range quotas {
		x.await(quota, fmt.Sprintf("seed %d: %v %v to agree", *seed, quota.Spec.Scopes, quota.Spec.ScopeSelector), func() error {
			total := corev1.ResourceList{}
			for _, namespace := range namespaces {
				native, share, name := &corev1.ResourceQuota{}, &v1alpha1.QuotaShare{}, client.ObjectKey{Namespace: namespace, Name: quota.Name}
				err := errors.Join(x.hub.Get(t.Context(), name, native), x.hub.Get(t.Context(), name, share))
				if len(native.Status.Used) == 0 {
					return errors.Join(err, errors.New("kube-controller-manager has not counted yet"))
				}
				// It leaves out the keys that it never counts.
				for key := range quota.Spec.Hard {
					used, sum := native.Status.Used[key], total[key]
					sum.Add(used)
					native.Status.Used[key], total[key] = used, sum
				}
				if err = errors.Join(err, same(namespace, share.Status.Used, native.Status.Used)); err != nil {
					return err
				}
			}
			return same("the total", quota.Status.Used, total)
		})
		if i < len(everyScope) && quota.Status.Used.Pods().IsZero() {
			t.Errorf("no pod is in the scope %v, so it was not compared", quota.Spec.ScopeSelector)
		}
	}
	for key, used := range quotas[len(everyScope)].Status.Used {
		if used.IsZero() && key != "limits.example.com/gpu" {
			t.Errorf("no pod uses %s, so it was not compared", key)
		}
	}
}

func beforeKubernetes137(t *testing.T, env *fleettest.Env) bool {
	t.Helper()
	server, err := env.Hub.Clientset.Discovery().ServerVersion()
	fleettest.Must(t, err)
	return version.MustParseGeneric(server.GitVersion).LessThan(version.MajorMinor(1, 37))
}

var everyScope = []corev1.ScopedResourceSelectorRequirement{
	{ScopeName: corev1.ResourceQuotaScopeBestEffort, Operator: corev1.ScopeSelectorOpExists},
	{ScopeName: corev1.ResourceQuotaScopeNotBestEffort, Operator: corev1.ScopeSelectorOpExists},
	{ScopeName: corev1.ResourceQuotaScopeTerminating, Operator: corev1.ScopeSelectorOpExists},
	{ScopeName: corev1.ResourceQuotaScopeNotTerminating, Operator: corev1.ScopeSelectorOpExists},
	{ScopeName: corev1.ResourceQuotaScopeCrossNamespacePodAffinity, Operator: corev1.ScopeSelectorOpExists},
	{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpExists},
	{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpDoesNotExist},
	{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpIn, Values: []string{"high"}},
	{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpNotIn, Values: []string{"high"}},
}

// randomQuotas returns one for each scope, one with none, and some that combine two.
func randomQuotas(x tenant, d dice) (quotas []*v1alpha1.ClusterQuota) {
	add := func(hard string, scopes []corev1.ResourceQuotaScope, selector ...corev1.ScopedResourceSelectorRequirement) {
		quota := x.newQuota(hard, audit)
		quota.Name, quota.Spec.Scopes = fmt.Sprint("quota-", len(quotas)), scopes
		if len(selector) > 0 {
			quota.Spec.ScopeSelector = &corev1.ScopeSelector{MatchExpressions: selector}
		}
		quotas = append(quotas, quota)
	}
	add(slashedKeys, nil, everyScope[0])
	for _, scope := range everyScope[1:] {
		add(slashedKeys+computeKeys, nil, scope)
	}
	add(slashedKeys+computeKeys+unscopedKeys, nil)
	for range 4 {
		add(slashedKeys+computeKeys, []corev1.ResourceQuotaScope{everyScope[1+d.IntN(4)].ScopeName}, everyScope[5+d.IntN(4)])
	}
	return quotas
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) resources(bestEffort bool) corev1.ResourceRequirements {
	var requests, limits string
	for _, r := range []struct{ name, unit string }{{"cpu", "m"}, {"memory", "Mi"}, {"ephemeral-storage", "M"}} {
		if bestEffort && r.name != "ephemeral-storage" {
			continue
		}
		n := 1 + d.IntN(900)
		if !d.oneIn(4) {
			requests += fmt.Sprintf(" %s=%d%s", r.name, n, r.unit)
		}
		if d.oneIn(2) {
			limits += fmt.Sprintf(" %s=%d%s", r.name, n+d.IntN(100), r.unit)
		}
	}
	for _, name := range []string{"example.com/gpu", "deviceclass.resource.kubernetes.io/fpga"} {
		if d.oneIn(6) {
			limits += fmt.Sprintf(" %s=%d", name, 1+d.IntN(3))
		}
	}
	if !bestEffort && d.oneIn(6) {
		limits += fmt.Sprintf(" memory=1Gi hugepages-2Mi=%dMi", 2+2*d.IntN(8))
	}
	return corev1.ResourceRequirements{Requests: amounts(requests), Limits: amounts(limits)}
}

func (d dice) pod(namespace, name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	spec, bestEffort := &pod.Spec, d.oneIn(5)
	spec.NodeName = "lost" // With no kubelet to confirm it, a deletion takes its whole grace period and more.
	for i := range 1 + d.IntN(3) {
		spec.Containers = append(spec.Containers, corev1.Container{Name: fmt.Sprint("c", i), Image: "pause", Resources: d.resources(bestEffort)})
	}
	for i := range d.IntN(4) {
		c := corev1.Container{Name: fmt.Sprint("init", i), Image: "pause", Resources: d.resources(bestEffort)}
		if d.oneIn(2) {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		spec.InitContainers = append(spec.InitContainers, c)
	}
	if !bestEffort && d.oneIn(5) {
		spec.Resources = &corev1.ResourceRequirements{Requests: amounts("cpu=7 memory=7Gi"), Limits: amounts("cpu=9 memory=9Gi")}
	}
	if d.oneIn(4) {
		spec.RuntimeClassName = new("sandbox")
	}
	if d.oneIn(3) {
		spec.ActiveDeadlineSeconds = new(int64(600))
	}
	spec.PriorityClassName = []string{"", "high", "low"}[d.IntN(3)]
	spec.Affinity = d.affinity()
	return pod
}

func (d dice) affinity() *corev1.Affinity {
	term := corev1.PodAffinityTerm{TopologyKey: "zone"}
	switch d.IntN(3) {
	case 0:
		term.Namespaces = []string{"elsewhere"}
	case 1:
		term.NamespaceSelector = &metav1.LabelSelector{}
	}
	required, preferred := []corev1.PodAffinityTerm{term}, []corev1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: term}}
	switch d.IntN(8) {
	case 0:
		return &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	case 1:
		return &corev1.Affinity{PodAffinity: &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: preferred}}
	case 2:
		return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	case 3:
		return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: preferred}}
	}
	return nil
}

// claim creates a claim or a template, and up to two pods that use it.
func (d dice) claim(ctx context.Context, x tenant, namespace, name string) error {
	some := func() (class string, mode resourcev1.DeviceAllocationMode, count int64) {
		if class = []string{"chip", "link"}[d.IntN(2)]; d.oneIn(5) {
			return class, resourcev1.DeviceAllocationModeAll, 0
		}
		return class, resourcev1.DeviceAllocationModeExactCount, 1 + d.Int64N(4)
	}
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	for i := range d.IntN(4) {
		request := resourcev1.DeviceRequest{Name: fmt.Sprint("r", i)}
		for j := range d.IntN(2) * (1 + d.IntN(3)) {
			sub := resourcev1.DeviceSubRequest{Name: fmt.Sprint("s", j)}
			sub.DeviceClassName, sub.AllocationMode, sub.Count = some()
			request.FirstAvailable = append(request.FirstAvailable, sub)
		}
		if len(request.FirstAvailable) == 0 {
			request.Exactly = &resourcev1.ExactDeviceRequest{}
			request.Exactly.DeviceClassName, request.Exactly.AllocationMode, request.Exactly.Count = some()
		}
		claim.Spec.Devices.Requests = append(claim.Spec.Devices.Requests, request)
	}
	object, use := client.Object(claim), withClaim(name)
	if d.oneIn(2) {
		object, use = templateOf(claim), withTemplate(name)
	}
	err := x.hub.Create(ctx, object)
	for i := range d.IntN(3) {
		pod := d.pod(namespace, fmt.Sprint(name, "-", i))
		use(pod)
		err = errors.Join(err, x.hub.Create(ctx, pod))
	}
	return err
}

// live plays the kubelet and the pod's user.
func (d dice) live(ctx context.Context, hub client.Client, pod *corev1.Pod, resizes bool) error {
	switch d.IntN(12) {
	case 0:
		pod.Status.Phase = corev1.PodSucceeded
	case 1:
		pod.Status.Phase = corev1.PodFailed
	case 2:
		return hub.Delete(ctx, pod, client.GracePeriodSeconds(3600))
	case 3:
		return hub.Delete(ctx, pod, client.GracePeriodSeconds(1))
	case 4:
		return hub.Delete(ctx, pod, client.GracePeriodSeconds(0))
	case 5, 6, 7:
		if !resizes {
			return nil
		}
		// In the middle of a resize, up or down, what containers have differs from what they ask for.
		pod.Status.Phase = corev1.PodRunning
		status := func(containers []corev1.Container) (statuses []corev1.ContainerStatus) {
			for _, c := range containers {
				actual := d.resources(false)
				statuses = append(statuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, Resources: &actual, AllocatedResources: d.resources(false).Requests})
			}
			return statuses
		}
		pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses = status(pod.Spec.Containers), status(pod.Spec.InitContainers)
		if reason := []string{"", corev1.PodReasonDeferred, corev1.PodReasonInfeasible}[d.IntN(3)]; reason != "" {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: reason}}
		}
	default:
		return nil
	}
	return hub.Status().Update(ctx, pod)
}
