package quota

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	auditlog "github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// sizes notes the largest that a quota has been, as the API server sends it.
type sizes struct {
	mu      sync.Mutex // guards largest
	largest int
}

func (s *sizes) Replace([]*v1alpha1.ClusterQuota, string) {}
func (s *sizes) Delete(*v1alpha1.ClusterQuota)            {}

func (s *sizes) Put(quota *v1alpha1.ClusterQuota) {
	text, _ := json.Marshal(quota)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.largest = max(s.largest, len(text))
}

func TestAWideQuotaStaysSmallAndIdlesWithoutWrites(t *testing.T) {
	const limit, pods = 150, 200
	namespaceCount := fleettest.Size(200, 2000)
	recount := time.Duration(namespaceCount) * 20 * time.Millisecond
	env := fleettest.Start(t, fleet.Options{ReplicaFlags: []string{"--quota-recount-interval=" + recount.String()}})
	x := newTenant(t, env, "wide")
	namespaces := x.namespaces(namespaceCount)
	env.LaunchN(3)

	seen := &sizes{}
	watching, stop := context.WithCancel(t.Context())
	var watch sync.WaitGroup
	defer watch.Wait()
	defer stop()
	watch.Go(func() { listwatch.Run(watching, listwatch.Of(x.hub, &v1alpha1.ClusterQuota{}), seen) })

	start := time.Now()
	quota := x.quota(fmt.Sprintf("pods=%d requests.cpu=100 requests.memory=1Ti", limit))
	t.Logf("Enforced after %s", time.Since(start).Round(time.Second))
	inParallel(t, pods, 16, func(i int) error {
		return x.hub.Create(t.Context(), x.newPod(namespaces[i*namespaceCount/pods], fmt.Sprint("pod-", i), "cpu=100m memory=1Gi"))
	})
	x.awaitUsed(quota, "pods=150 requests.cpu=15 requests.memory=150Gi")
	fleettest.Must(t, x.countStarted(limit)(t.Context()))
	if int(quota.Status.Namespaces) != namespaceCount || !meta.IsStatusConditionTrue(quota.Status.Conditions, v1alpha1.ClusterQuotaEnforced) {
		t.Errorf("the status is %+v", quota.Status)
	}

	x.awaitTotalsEverywhere(quota, namespaces)
	// As the burst's changes stop weighing, the coordinator may balance once more. That is no idle time.
	var evidence *auditlog.Evidence
	var requests []auditlog.Request
	for range 3 {
		env.AwaitBalance()
		idle := time.Now()
		fleettest.Consistently(t, recount, "the quota to stay as it is", func(ctx context.Context) error {
			return errors.Join(x.hub.Get(ctx, client.ObjectKeyFromObject(quota), quota), same("used", quota.Status.Used, amounts("pods=150 requests.cpu=15 requests.memory=150Gi")))
		})
		ended := time.Now()
		var err error
		evidence, err = auditlog.Collect(env.Fleet)
		fleettest.Must(t, err)
		requests = evidence.Between(idle, ended)
		if !slices.ContainsFunc(requests, func(r auditlog.Request) bool { return r.IsWrite() && r.Resource == "shardmaps" }) {
			break
		}
		env.Settle()
		x.awaitTotalsEverywhere(quota, namespaces)
	}
	if !slices.ContainsFunc(requests, auditlog.Request.IsWrite) {
		t.Error("the audit log shows not even a Lease being renewed")
	}
	if i := slices.IndexFunc(requests, func(r auditlog.Request) bool { return r.IsWrite() && r.Resource != "leases" }); i >= 0 {
		t.Errorf("an idle fleet, over a whole recount, wrote: %s", requests[i])
	}
	_, errOwner := evidence.OneOwner()
	_, errShard := evidence.OnlyItsShard()
	fleettest.Must(t, errors.Join(errOwner, errShard, evidence.Authorized()))

	stop()
	watch.Wait()
	t.Logf("the quota was at most %d bytes", seen.largest)
	if seen.largest == 0 || seen.largest >= 16<<10 {
		t.Errorf("the quota reached %d bytes, and must stay under 16 KiB", seen.largest)
	}
}

// awaitTotalsEverywhere waits for the last work that a change of usage brings.
func (x tenant) awaitTotalsEverywhere(quota *v1alpha1.ClusterQuota, namespaces []string) {
	x.t.Helper()
	// Listing every share at each poll would take the machine from the replicas.
	pending := slices.Clone(namespaces)
	for len(pending) > 0 {
		fleettest.Eventually(x.t, "every share to show the total", func(ctx context.Context) error {
			share, err := x.share(ctx, pending[0])
			return errors.Join(err, same(pending[0]+"'s total", share.Status.Total, quota.Status.Used))
		})
		var shares v1alpha1.QuotaShareList
		fleettest.Must(x.t, x.hub.List(x.t.Context(), &shares))
		pending = pending[:0]
		for _, share := range shares.Items {
			if same("", share.Status.Total, quota.Status.Used) != nil {
				pending = append(pending, share.Namespace)
			}
		}
	}
	fleettest.Eventually(x.t, "every waiting pod to have its Event", func(ctx context.Context) error {
		var events corev1.EventList
		err := errors.Join(x.hub.Get(ctx, client.ObjectKeyFromObject(quota), quota), x.hub.List(ctx, &events, client.MatchingFields{"reason": "WaitingForQuota"}))
		var pods corev1.PodList
		err = errors.Join(err, x.hub.List(ctx, &pods, client.HasLabels{v1alpha1.WaitingLabel}))
		for _, pod := range pods.Items {
			if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.InvolvedObject.UID == pod.UID }) {
				return fmt.Errorf("%s has none", pod.Name)
			}
		}
		if int(quota.Status.WaitingPods) != len(pods.Items) || len(quota.Status.SetAside) > 0 {
			return fmt.Errorf("the status is %+v", quota.Status)
		}
		return err
	})
}
