package admission_test

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// registration has quota "a", over namespace "a".
type registration struct {
	*hub
	quota *v1alpha1.ClusterQuota
}

func TestRegistration(t *testing.T) {
	t.Parallel()
	r := registration{start(t, fleet.Options{}), teamQuota("a", "pods", "0")}
	r.create(t, teamNamespace("a", "a"), r.quota)

	nowhere, err := r.Group.Port()
	fleettest.Must(t, err)
	unreachable := r.Launch(fleet.ReplicaSpec{Name: "unreachable", Flags: []string{"--webhook-url=https://" + nowhere.String()}})
	r.awaitProblem(t, "the API server cannot call the webhooks")
	r.Stop(unreachable)
	replicas := r.LaunchN(2)
	r.awaitCovered(t, r.quota)

	t.Run("new tenants share entries and uncover nobody", r.testManyTenants)
	t.Run("an edited configuration is repaired", r.testRepair)
	t.Run("a deleted part of the installation is reported", r.testMissing)
	t.Run("an edited policy is reported", r.testEditedPolicy)
	t.Run("terms that the hub adds stay, and what they exempt is reported", r.testAddedTerms)
	t.Run("only the API server can post a demand", func(t *testing.T) { r.testCallers(t, replicas) })
	t.Run("emptying the Secret replaces the certificate", r.testNewKey)
	t.Run("a pod that another webhook ungates is refused", r.testRivalWebhook)
	t.Run("another replica takes over", func(t *testing.T) {
		owner, survivor := replicas[0], replicas[1]
		if r.Settle().Owner(keyof.Webhooks()) != owner.Name {
			owner, survivor = survivor, owner
		}
		owner.Kill()
		r.Settle(survivor)
		r.create(t, teamNamespace("late", "late"))
		r.enforce(t, teamQuota("late", "pods", "0"))
		r.createPod(t, newPod("late"), true)
	})
	t.Run("only the key's owner writes, and only when there is a change", r.testWrites)
}

// awaitProblem waits until the quota is not enforced, and says why.
func (r registration) awaitProblem(t *testing.T, problem string) {
	t.Helper()
	fleettest.Eventually(t, "the quota to report "+problem, func(ctx context.Context) error {
		var q v1alpha1.ClusterQuota
		err := r.admin.Get(ctx, client.ObjectKeyFromObject(r.quota), &q)
		c := meta.FindStatusCondition(q.Status.Conditions, v1alpha1.ClusterQuotaEnforced)
		if c == nil || c.Status != metav1.ConditionFalse || !strings.Contains(c.Message, problem) {
			return fmt.Errorf("condition %+v, error %w", c, err)
		}
		return nil
	})
}

func (h *hub) mutatingConfiguration(t *testing.T) *registrationv1.MutatingWebhookConfiguration {
	t.Helper()
	var configuration registrationv1.MutatingWebhookConfiguration
	fleettest.Must(t, h.admin.Get(t.Context(), client.ObjectKey{Name: fleet.Name}, &configuration))
	return &configuration
}

// watchCoverage returns a function that reads each version of the notice from now on, until done says so.
func (r registration) watchCoverage(t *testing.T) func(done func(notices.Coverage) bool) {
	t.Helper()
	watch, err := r.Hub.Clientset.CoreV1().ConfigMaps(fleet.Namespace).Watch(t.Context(), metav1.ListOptions{
		FieldSelector: "metadata.name=" + notices.CoverageName, TimeoutSeconds: new(int64(fleettest.Patience.Seconds())),
	})
	fleettest.Must(t, err)
	t.Cleanup(watch.Stop)
	until := func(done func(notices.Coverage) bool) {
		t.Helper()
		for event := range watch.ResultChan() {
			notice, ok := event.Object.(*corev1.ConfigMap)
			if !ok {
				t.Fatalf("the watch failed: %v", event.Object)
			}
			var coverage notices.Coverage
			fleettest.Must(t, json.Unmarshal([]byte(notice.Data[notices.DataKey]), &coverage))
			if done(coverage) {
				return
			}
		}
		t.Fatal("the coverage notice did not change as expected")
	}
	until(func(c notices.Coverage) bool { return covers(c, r.quota) })
	return until
}

func (r registration) testManyTenants(t *testing.T) {
	entries, until := len(r.mutatingConfiguration(t).Webhooks), r.watchCoverage(t)
	const tenants = 20
	for i := range tenants {
		r.create(t, teamQuota(fmt.Sprint("tenant-", i), "pods", "0"))
	}
	until(func(c notices.Coverage) bool {
		if !covers(c, r.quota) {
			t.Errorf("the first quota lost its coverage: %+v", c)
		}
		return len(c.Quotas) == tenants+1
	})
	if got := len(r.mutatingConfiguration(t).Webhooks); got != entries {
		t.Errorf("%d more tenants took the entries from %d to %d", tenants, entries, got)
	}
	r.create(t, teamNamespace("tenant-7", "tenant-7"))
	r.createPod(t, newPod("tenant-7"), true)
}

func (r registration) testRepair(t *testing.T) {
	until := r.watchCoverage(t)
	edited := r.mutatingConfiguration(t)
	edited.Webhooks[0].FailurePolicy = new(registrationv1.Ignore)
	fleettest.Must(t, r.admin.Update(t.Context(), edited))

	until(func(c notices.Coverage) bool { return !covers(c, r.quota) })
	until(func(c notices.Coverage) bool { return covers(c, r.quota) })
	if got := *r.mutatingConfiguration(t).Webhooks[0].FailurePolicy; got != registrationv1.Fail {
		t.Errorf("the gate's failure policy is still %s", got)
	}
}

func (r registration) testMissing(t *testing.T) {
	for problem, obj := range map[string]client.Object{
		`MutatingWebhookConfiguration "shardfleet" is missing`: &registrationv1.MutatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: fleet.Name},
		},
		`ValidatingAdmissionPolicy "shardfleet-pod-gate" is missing`: &registrationv1.ValidatingAdmissionPolicyBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "shardfleet-pod-gate"},
		},
	} {
		fleettest.Must(t, r.admin.Delete(t.Context(), obj))
		r.awaitProblem(t, problem)
		fleettest.Must(t, r.Hub.ApplyDir(t.Context(), "../../charts/shardfleet/manifests/hub"))
		r.awaitCovered(t, r.quota)
		r.createPod(t, newPod("a"), true)
	}
}

func (r registration) testNewKey(t *testing.T) {
	trusted := func() []byte { return r.mutatingConfiguration(t).Webhooks[0].ClientConfig.CABundle }
	leaked := trusted()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.Namespace, Name: "shardfleet-webhook-certificates"}}
	fleettest.Must(t, r.admin.Patch(t.Context(), secret, controlplane.MergePatch(`{"data":null}`)))
	fleettest.Eventually(t, "a new certificate to take the old one's place", func(ctx context.Context) error {
		if bytes.Contains(trusted(), leaked) {
			return errors.New("the old one is still trusted")
		}
		return r.tenant.Create(ctx, newPod("a"), client.DryRunAll)
	})
}

func (r registration) testRivalWebhook(t *testing.T) {
	handler, err := admission.StandaloneWebhook(&admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Patched("", jsonpatch.NewOperation("add", "/spec/schedulingGates", []string{}))
	})}, admission.StandaloneOptions{Logger: klog.Background()})
	fleettest.Must(t, err)
	server := httptest.NewTLSServer(handler)
	defer server.Close()

	// Configurations are called in the order of their names, so this one has the last word.
	rival := &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "z-rival"}, Webhooks: r.mutatingConfiguration(t).Webhooks[:1],
	}
	rival.Webhooks[0].ClientConfig = registrationv1.WebhookClientConfig{
		URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	}
	r.create(t, rival)
	fleettest.Eventually(t, "the ungated pod to be refused", func(ctx context.Context) error {
		return refused(r.tenant.Create(ctx, newPod("a"), client.DryRunAll), `ClusterQuota "a" needs the scheduling gate`)
	})
	fleettest.Must(t, r.admin.Delete(t.Context(), rival))
	fleettest.Eventually(t, "pods to be created again", func(ctx context.Context) error {
		return r.tenant.Create(ctx, newPod("a"), client.DryRunAll)
	})
}

func (r registration) testWrites(t *testing.T) {
	const quiet = 6 * time.Second // longer than any retry
	var evidence *audit.Evidence
	fleettest.Eventually(t, "the fleet to write nothing but Leases", func(context.Context) (err error) {
		if evidence, err = audit.Collect(r.Fleet); err != nil {
			return err
		}
		for _, request := range evidence.Between(evidence.Taken.Add(-quiet), evidence.Taken) {
			if request.IsWrite() && request.Resource != "leases" {
				return fmt.Errorf("it sent %s", request)
			}
		}
		return nil
	})
	_, err := evidence.OneOwner()
	fleettest.Must(t, err)
	fleettest.Must(t, evidence.Authorized())
	for _, request := range evidence.Requests {
		if request.Resource == "secrets" && request.Name != "shardfleet-webhook-certificates" {
			t.Errorf("the fleet asked for other Secrets: %s", request)
		}
	}
}
