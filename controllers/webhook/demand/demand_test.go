package demand

import (
	"fmt"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

func TestAddedCost(t *testing.T) {
	hard := resources.List{"requests.storage": resource.MustParse("1Ti"), "fast.storageclass.storage.k8s.io/requests.storage": resource.MustParse("1Ti")}
	for _, key := range []corev1.ResourceName{
		"services", "services.nodeports", "services.loadbalancers", "secrets", "count/jobs.batch", "gpu.deviceclass.resource.k8s.io/devices",
	} {
		hard[key] = count(100)
	}
	gold := &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
		{ScopeName: corev1.ResourceQuotaScopeVolumeAttributesClass, Operator: corev1.ScopeSelectorOpIn, Values: []string{"gold"}},
	}}
	claim := func(size, more string) string {
		return `{"spec":{"resources":{"requests":{"storage":"` + size + `"}}` + more + `}}`
	}
	for name, tc := range map[string]struct {
		resource, before, after string
		scopes                  *corev1.ScopeSelector
		want                    string
	}{
		"a Secret is counted without being read": {resource: "secrets", after: "not JSON", want: "secrets 1"},
		"a Job is counted with its group":        {resource: "jobs.batch", after: "{}", want: "count/jobs.batch 1"},
		"a namesake in another group is free":    {resource: "services.example.com", after: "{}"},
		"a load balancer takes node ports": {
			resource: "services", after: `{"spec":{"type":"LoadBalancer","ports":[{},{}]}}`,
			want: "services 1, services.loadbalancers 1, services.nodeports 2",
		},
		"or only those that it names": {
			resource: "services", after: `{"spec":{"type":"LoadBalancer","allocateLoadBalancerNodePorts":false,"ports":[{"nodePort":30000},{}]}}`,
			want: "services 1, services.loadbalancers 1, services.nodeports 1",
		},
		"a changed Service pays the difference": {
			resource: "services", before: `{"spec":{"ports":[{}]}}`, after: `{"spec":{"type":"NodePort","ports":[{}]}}`, want: "services.nodeports 1",
		},
		"a claim is charged to its class too": {
			resource: "persistentvolumeclaims", after: claim("2Gi", `,"storageClassName":"fast"`),
			want: "fast.storageclass.storage.k8s.io/requests.storage 2Gi, requests.storage 2Gi",
		},
		"an absurd claim is bounded":        {resource: "persistentvolumeclaims", after: claim("1e500000000", ""), want: "requests.storage 9223372036854775807"},
		"a grown claim pays the difference": {resource: "persistentvolumeclaims", before: claim("2Gi", ""), after: claim("5Gi", ""), want: "requests.storage 3Gi"},
		"a claim outside the scope is free": {resource: "persistentvolumeclaims", scopes: gold, after: claim("2Gi", "")},
		"one that enters it pays in full": {
			resource: "persistentvolumeclaims", scopes: gold, before: claim("2Gi", ""), after: claim("2Gi", `,"volumeAttributesClassName":"gold"`),
			want: "requests.storage 2Gi",
		},
		"devices are charged at the worst of their alternatives": {
			resource: "resourceclaims.resource.k8s.io",
			after: `{"spec":{"devices":{"requests":[{"exactly":{"deviceClassName":"gpu","allocationMode":"All"}},
				{"firstAvailable":[{"deviceClassName":"gpu","count":1},{"deviceClassName":"gpu","count":3}]}]}}}`,
			want: "gpu.deviceclass.resource.k8s.io/devices 35",
		},
	} {
		t.Run(name, func(t *testing.T) {
			of := schema.ParseGroupResource(tc.resource)
			var req admission.Request
			req.Resource = metav1.GroupVersionResource{Group: of.Group, Resource: of.Resource}
			req.Operation, req.Object.Raw = admissionv1.Create, []byte(tc.after)
			if tc.before != "" {
				req.Operation, req.OldObject.Raw = admissionv1.Update, []byte(tc.before)
			}
			q := quotaspec.Compile(&v1alpha1.ClusterQuota{Spec: v1alpha1.ClusterQuotaSpec{Hard: hard, ScopeSelector: tc.scopes}}, "fleet")
			cost, err := addedCost(q, req)
			if got := resources.String(cost); err != nil || got != tc.want {
				t.Errorf("got %q and error %v, want %q", got, err, tc.want)
			}
		})
	}
}

func TestWhatARequestDoes(t *testing.T) {
	n := func(amount int64) resources.List { return resources.List{"services": count(amount)} }
	quota := &quotaspec.Quota{NativeHard: n(1000)}
	for name, tc := range map[string]struct {
		spec, status, used resources.List
		total              int64
		byController       bool
		want               string
	}{
		"with room for a crowd it asks nobody":       {spec: n(300), status: n(300), used: n(2), want: "passes"},
		"with less it tells the others":              {spec: n(3), status: n(3), used: n(2), want: "asks for 3 and takes 1, passes"},
		"with none it waits":                         {spec: n(3), status: n(3), used: n(3), want: "asks for 4 and takes 1, waits 18s"},
		"a controller waits less":                    {spec: n(3), status: n(3), used: n(3), byController: true, want: "asks for 4 and takes 1, waits 2s"},
		"room that is being taken back is none":      {spec: n(2), status: n(3), used: n(2), want: "asks for 3 and takes 1, waits 18s"},
		"a new namespace waits for its limit":        {want: "asks for 1 and takes 1, waits 18s"},
		"a full quota gets time to show a deletion":  {spec: n(3), status: n(3), used: n(3), total: 1000, want: "asks for 4 and takes 0, waits 4s"},
		"but not from a controller":                  {spec: n(3), status: n(3), used: n(3), total: 1000, byController: true, want: "asks for 4 and takes 0, waits 0s"},
		"what the whole quota cannot hold is let go": {spec: n(1000), status: n(1000), used: n(1000), want: "is hopeless"},
		"absurd usage is bounded":                    {spec: n(3), status: n(3), used: resources.List{"services": resource.MustParse("1e500000000")}, want: "is hopeless"},
	} {
		t.Run(name, func(t *testing.T) {
			l := &line{quota: quota, key: "services", cost: count(1)}
			r := &request{lines: []*line{l}, byController: tc.byController}
			l.observe(&corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: tc.spec}, Status: corev1.ResourceQuotaStatus{Hard: tc.status, Used: tc.used}})
			if !l.fitsAlone() {
				l.totals = &v1alpha1.ClusterQuotaStatus{Used: n(tc.total), Conditions: []metav1.Condition{{Type: v1alpha1.ClusterQuotaEnforced, Status: metav1.ConditionTrue}}}
			}
			var got string
			for _, d := range r.demands() {
				got = fmt.Sprintf("asks for %s and takes %s, ", &d.Need, &d.Cost)
			}
			switch {
			case r.canNeverFit():
				got = "is hopeless"
			case r.short():
				got += fmt.Sprint("waits ", r.waitLimit())
			default:
				got += "passes"
			}
			if got != tc.want {
				t.Errorf("it %s, want: %s", got, tc.want)
			}
		})
	}
}

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestADemandsNeedCoversThoseAhead(t *testing.T) {
	type post struct {
		request          string
		used, cost, need int64
		after            time.Duration
	}
	for name, posts := range map[string][]post{
		"requests at once add up":                 {{"a", 1, 2, 3, 0}, {"b", 1, 3, 6, 0}, {"c", 1, 1, 7, 0}},
		"requests in a row are not counted twice": {{"a", 0, 1, 1, 0}, {"b", 1, 1, 2, 0}, {"c", 2, 1, 3, 0}},
		"nor is one that lands out of turn":       {{"a", 0, 2, 2, 0}, {"b", 0, 1, 3, 0}, {"c", 1, 1, 4, 0}},
		"a request may have read the usage early": {{"a", 0, 1, 1, 0}, {"b", 1, 1, 2, 0}, {"c", 0, 1, 3, 0}},
		"a renewal keeps its place":               {{"a", 0, 1, 1, 0}, {"b", 0, 1, 2, 0}, {"a", 0, 1, 1, time.Second}, {"b", 1, 1, 2, 0}},
		"a deletion lowers the need":              {{"a", 9, 1, 10, 0}, {"b", 0, 1, 2, 0}},
		"a request that has gone stops counting":  {{"a", 0, 5, 5, 0}, {"b", 0, 1, 6, time.Second}, {"b", 0, 1, 1, notices.DemandLifetime}},
	} {
		t.Run(name, func(t *testing.T) {
			var q queue
			for _, p := range posts {
				q.expire(now.Add(p.after))
				d := demand{used: count(p.used), Demand: notices.Demand{Request: p.request, Cost: count(p.cost), Need: count(p.used + p.cost)}}
				if got := q.place(d, now.Add(p.after)).Need; got.Value() != p.need {
					t.Errorf("%+v needs %s", p, &got)
				}
			}
		})
	}
}

func TestNobodyQueuesBehindARequestThatTakesNothing(t *testing.T) {
	var q queue
	q.place(demand{Demand: notices.Demand{Request: "dry run", Need: count(9)}}, now)
	if got := q.place(demand{Demand: notices.Demand{Request: "real", Cost: count(1), Need: count(1)}}, now).Need; got.Value() != 1 || len(q) != 2 {
		t.Errorf("the second of %d demands needs %s", len(q), &got)
	}
}

func TestTheQueueIsBounded(t *testing.T) {
	for want, flood := range map[int]func(unique string) notices.Demand{
		maxPerNamespace: func(u string) notices.Demand { return notices.Demand{Resource: corev1.ResourceName(u)} },
		maxPerQuota:     func(u string) notices.Demand { return notices.Demand{Namespace: u} },
		maxDemands:      func(u string) notices.Demand { return notices.Demand{Namespace: u, Quota: u} },
	} {
		var q queue
		for i := range 2 * maxDemands {
			q.place(demand{Demand: flood(fmt.Sprint(i))}, now)
		}
		if len(q) != want {
			t.Errorf("kept %d demands, want %d", len(q), want)
		}
	}
}

func TestOnlyKubernetesOwnControllersAreLeftToTryAgain(t *testing.T) {
	for username, want := range map[string]bool{
		"system:kube-controller-manager":                           true,
		"system:serviceaccount:kube-system:replicaset-controller":  true,
		"system:serviceaccount:kube-system:root-ca-cert-publisher": true,
		"system:serviceaccount:kube-system:helm-traefik":           false,
		"system:serviceaccount:team:job-controller":                false,
		"job-controller": false,
	} {
		if got := isController(username); got != want {
			t.Errorf("%s: got %t", username, got)
		}
	}
}

func TestADemandIsRenewedOnlyWhenItIsHalfSpentOrChanges(t *testing.T) {
	const half = notices.DemandLifetime / 2
	var q queue
	for _, step := range []struct {
		after, since time.Duration
		need         int64
	}{{0, 0, 1}, {half - 1, 0, 1}, {half, half, 1}, {half + 1, half + 1, 2}} {
		q.place(demand{Demand: notices.Demand{Need: count(step.need)}}, now.Add(step.after))
		if got := q[0].Since.Sub(now); got != step.since {
			t.Errorf("%+v: it stands since %s", step, got)
		}
	}
}

func TestWritesSlowDownAfterABurst(t *testing.T) {
	var pace pacer
	for _, step := range []struct {
		size        int
		after, want time.Duration
	}{
		{burstBytes, 0, 0},
		{bytesPerSecond / 4, 0, time.Second / 4},
		{bytesPerSecond / 2, time.Second / 4, time.Second / 2},
		{9 * bytesPerSecond, time.Second, maxPause},
		{burstBytes, time.Minute, 0},
	} {
		if got := pace.pause(step.size, now.Add(step.after)); got != step.want {
			t.Errorf("%+v: pauses for %s", step, got)
		}
	}
}
