package quota

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	auditlog "github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// TestOnNodes shares one fleet among the cases in which the scheduler places pods and allocates devices.
func TestOnNodes(t *testing.T) {
	t.Parallel()
	env := fleettest.Start(t, fleet.Options{Hub: controlplane.Options{
		Nodes: 1, Controllers: []string{"resourcequota", "resourceclaim-controller", "daemonset-controller", "garbage-collector-controller"},
		ControllerManagerFlags: []string{"--resource-quota-sync-period=3s"},
	}})
	replicas := env.LaunchN(2)
	assignment := env.Settle(replicas...)
	run := func(t *testing.T, tenantName, name string, test func(x tenant, env *fleettest.Env, a, b string)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			x := newTenant(t, env, tenantName)
			namespaces := x.apart(assignment, replicas...)
			test(x, env, namespaces[0], namespaces[1])
		})
	}
	t.Run("cases", func(t *testing.T) {
		run(t, "mixed", "claims, templates and requests share one limit", testMixedDevices)
		run(t, "served", "a request that is served from devices counts once, under both names", testServedRequests)
		run(t, "swapped", "a claim that is replaced behind its pod gets no device", testReplacedClaim)
		run(t, "daemons", "pods for virtual nodes cost nothing", testVirtualNodes)
	})

	for _, replica := range replicas {
		replica.Kill()
	}
	evidence, err := auditlog.Collect(env.Fleet)
	fleettest.Must(t, err)
	_, errOwner := evidence.OneOwner()
	_, errShard := evidence.OnlyItsShard()
	fleettest.Must(t, errors.Join(errOwner, errShard, evidence.Authorized()))
}

func deviceClass(name string) *resourcev1.DeviceClass {
	return &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: resourcev1.DeviceClassSpec{
		ExtendedResourceName: new("example.com/" + name),
		Selectors:            []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == '%s.example.com'", name)}}},
	}}
}

// devices gives the hub's node 16 devices of a class that is named after the tenant, and returns their key.
func (x tenant) devices() (key string) {
	slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: x.name}, Spec: resourcev1.ResourceSliceSpec{
		Driver: x.name + ".example.com", NodeName: new("hub-node-1"), Pool: resourcev1.ResourcePool{Name: x.name, ResourceSliceCount: 1},
	}}
	for i := range 16 {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{Name: fmt.Sprint("device-", i)})
	}
	x.create(deviceClass(x.name))
	x.create(slice)
	return "requests.example.com/" + x.name
}

func (x tenant) deviceClaim(namespace, name string, devices int64) *resourcev1.ResourceClaim {
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "r", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: x.name, Count: devices}}}
	return claim
}

func templateOf(claim *resourcev1.ResourceClaim) *resourcev1.ResourceClaimTemplate {
	return &resourcev1.ResourceClaimTemplate{ObjectMeta: claim.ObjectMeta, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: claim.Spec}}
}

func withClaim(name string) podOption {
	return func(pod *corev1.Pod) {
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: name, ResourceClaimName: &name})
	}
}

func withTemplate(name string) podOption {
	return func(pod *corev1.Pod) {
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: name, ResourceClaimTemplateName: &name})
	}
}

func withLimits(limits string) podOption {
	return func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Limits = amounts(limits) }
}

// allocated checks how many of the tenant's devices the scheduler has handed out.
func (x tenant) allocated(want int) func(context.Context) error {
	return func(ctx context.Context) error {
		var claims resourcev1.ResourceClaimList
		err, got := x.hub.List(ctx, &claims), 0
		for _, claim := range claims.Items {
			if a := claim.Status.Allocation; a != nil && a.Devices.Results[0].Pool == x.name {
				got += len(a.Devices.Results)
			}
		}
		if err == nil && got != want {
			return fmt.Errorf("%d devices are allocated, want %d", got, want)
		}
		return err
	}
}

func testMixedDevices(x tenant, _ *fleettest.Env, a, b string) {
	key := x.devices()
	quota := x.quota(key + "=4")
	x.create(x.deviceClaim(a, "too-large", 5))
	x.awaitEvent(x.pod(a, "greedy", "", withClaim("too-large")), "ExceedsQuota", "needs "+key+" 5, 4 of 4 free")

	x.t.Log("a claim that two pods share counts once")
	early := x.pod(a, "early", "", withClaim("shared"))
	x.awaitEvent(early, "CannotPrice", `ResourceClaim "shared" does not exist`)
	x.create(x.deviceClaim(a, "shared", 2))
	x.pod(a, "late", "", withClaim("shared"))
	x.awaitStarted("early", "late")
	fleettest.Eventually(x.t, "the claim to be allocated", x.allocated(2))
	x.awaitUsed(quota, key+"=2")

	x.t.Log("the claim of a pod that waits holds nothing")
	x.create(templateOf(x.deviceClaim(b, "one", 1)))
	x.create(templateOf(x.deviceClaim(b, "another", 1)))
	plain := x.pod(a, "plain", "", withLimits("example.com/mixed=1"), func(pod *corev1.Pod) { pod.Spec.SchedulerName = "none" })
	x.awaitUsed(quota, key+"=3")
	x.awaitEvent(x.pod(b, "both", "", withTemplate("one"), withTemplate("another")), "WaitingForQuota", "needs "+key+" 2, 1 of 4 free")
	x.awaitUsed(quota, key+"=3")
	x.delete(plain)
	x.awaitStarted("early", "late", "both")
	fleettest.Eventually(x.t, "the templates' claims to be allocated", x.allocated(4))
	x.awaitUsed(quota, key+"=4")

	x.pod(b, "last", "", withLimits("example.com/mixed=1"))
	fleettest.Consistently(x.t, quiet, "the limit to hold", x.exactlyStarted("early", "late", "both"))
}

func testServedRequests(x tenant, env *fleettest.Env, a, b string) {
	const implicit = resourcev1.ResourceDeviceClassPrefix + "served"
	key := x.devices()
	quota := x.quota(key + "=3 requests." + implicit + "=9")
	x.pod(a, "explicit", "", withLimits("example.com/served=1"))
	x.pod(a, "implicit", "", withLimits(implicit+"=2"))
	x.awaitStarted("explicit", "implicit")
	used := key + "=3 requests." + implicit + "=3"
	if !beforeKubernetes137(x.t, env) {
		fleettest.Eventually(x.t, "the scheduler to make claims for both", x.allocated(3))
		native := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: a, Name: "peer"}, Spec: corev1.ResourceQuotaSpec{Hard: quota.Spec.Hard}}
		x.create(native)
		fleettest.Eventually(x.t, "ResourceQuota to count the same", func(ctx context.Context) error {
			return errors.Join(x.hub.Get(ctx, client.ObjectKeyFromObject(native), native), same("its usage", native.Status.Used, amounts(used)))
		})
	}
	x.awaitEvent(x.pod(b, "more", "", withLimits(implicit+"=1")), "WaitingForQuota", "needs "+key+" 1, 0 of 3 free")
	x.awaitUsed(quota, used)
}

func testReplacedClaim(x tenant, env *fleettest.Env, a, _ string) {
	key := x.devices()
	quota := x.quota(key + "=2")
	small := x.deviceClaim(a, "devices", 1)
	x.create(small)
	pod := x.pod(a, "pod", "", withClaim("devices"), func(pod *corev1.Pod) {
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/own"}}
	})
	x.awaitStarted("pod")
	x.awaitUsed(quota, key+"=1")

	// The new claim has the old one's mark, as a restored one would.
	user, large := x.userOfClaims(env, a), x.deviceClaim(a, "devices", 4)
	large.Annotations = map[string]string{v1alpha1.ChargedAnnotation: string(small.UID)}
	x.delete(small)
	fleettest.Eventually(x.t, "the user to create the claim", func(ctx context.Context) error { return user.Create(ctx, large) })
	for annotation, value := range map[string]string{v1alpha1.ChargedAnnotation: string(large.UID), resourcev1.ExtendedResourceClaimAnnotation: "true"} {
		err := user.Patch(x.t.Context(), large, controlplane.MergePatch(`{"metadata":{"annotations":{%q:%q}}}`, annotation, value))
		if err == nil || !strings.Contains(err.Error(), "only Shardfleet may change the annotation") {
			x.t.Errorf("setting %s: %v", annotation, err)
		}
	}

	edit(x, pod, func(pod *corev1.Pod) { pod.Spec.SchedulingGates = nil })
	fleettest.Eventually(x.t, "the scheduler to be refused", func(ctx context.Context) error {
		err := x.hub.Get(ctx, client.ObjectKeyFromObject(pod), pod)
		if !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return strings.Contains(c.Message, `ClusterQuota "swapped" has not admitted this ResourceClaim`)
		}) {
			return errors.Join(err, fmt.Errorf("the pod's conditions are %v", pod.Status.Conditions))
		}
		return err
	})
	fleettest.Must(x.t, x.allocated(0)(x.t.Context()))
	x.editQuota(quota, func(q *v1alpha1.ClusterQuota) { q.Spec.Hard = amounts(key + "=4") })
	fleettest.Eventually(x.t, "the claim to be allocated once it fits", x.allocated(4))
	x.awaitUsed(quota, key+"=4")
}

// userOfClaims returns a client that may write a namespace's claims and bind its pods, as one with every right there may.
func (x tenant) userOfClaims(env *fleettest.Env, namespace string) client.Client {
	name := metav1.ObjectMeta{Namespace: namespace, Name: x.name}
	x.create(&rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{resourcev1.GroupName}, Resources: []string{"resourceclaims"}, Verbs: []string{"create", "patch"}},
		{APIGroups: []string{corev1.GroupName}, Resources: []string{"pods/binding"}, Verbs: []string{"create"}},
	}})
	x.create(&rbacv1.RoleBinding{ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: x.name}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: x.name}}})
	config := rest.CopyConfig(env.Hub.Config)
	config.Impersonate.UserName = x.name
	user, err := client.New(config, client.Options{Scheme: x.hub.Scheme(), Mapper: x.hub.RESTMapper()})
	fleettest.Must(x.t, err)
	return user
}
