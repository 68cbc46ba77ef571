package demand

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/controllers/webhook/selection"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// Register adds the handler that posts demands to server. It reads ResourceQuotas from live.
func Register(server webhook.Server, finder *selection.Finder, live client.Reader, recorder *Recorder) {
	server.Register(path, &admission.Webhook{Handler: handler{finder, live, recorder}})
}

type handler struct {
	finder   *selection.Finder
	live     client.Reader
	recorder *Recorder
}

// Handle answers once the request will fit its ResourceQuotas, or once waiting is of no use. The
// refusal is then ResourceQuota's, which runs after all webhooks.
func (h handler) Handle(ctx context.Context, req admission.Request) admission.Response {
	r, err := newRequest(ctx, h.finder, req)
	var response admission.Response
	if err == nil {
		response, err = h.await(ctx, r)
	}
	if err != nil {
		if ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot tell whether a request fits its ResourceQuotas")
		}
		return admission.Allowed("")
	}
	return response
}

func (h handler) await(ctx context.Context, r *request) (admission.Response, error) {
	start := time.Now()
	var postedAt time.Time
	for wasShort := false; ; {
		if err := r.readResourceQuotas(ctx, h.live); err != nil {
			return admission.Response{}, err
		}
		if r.canNeverFit() {
			return admission.Allowed(""), nil
		}
		if err := r.readTotals(ctx, h.live); err != nil {
			return admission.Response{}, err
		}

		// Answer only straight after a read, since a limit can also fall.
		switch elapsed := time.Since(start); {
		case r.unposted() || r.short() && time.Since(postedAt) > repostInterval:
			wasShort = wasShort || r.short()
			r.posted(h.recorder.post(ctx, r.demands()))
			postedAt = time.Now()
			continue
		case r.short() && elapsed >= r.waitLimit():
			return r.giveUp(), nil
		case !r.short() && !wasShort && (!r.unsettled() || elapsed > recountLag):
			return admission.Allowed(""), nil
		}
		if wasShort = r.short(); !notify.Sleep(ctx.Done(), pollInterval) {
			return admission.Response{}, ctx.Err()
		}
	}
}

// waitLimit returns how long the request may wait in all, as things stand.
func (r *request) waitLimit() time.Duration {
	full := slices.ContainsFunc(r.lines, (*line).full)
	switch {
	case r.byController && (full || slices.ContainsFunc(r.lines, (*line).starting)):
		return 0
	case r.byController:
		return maxControllerWait
	case full:
		return totalsLag
	}
	return maxWait
}

func (r *request) giveUp() admission.Response {
	response := admission.Allowed("")
	for _, l := range r.lines {
		switch {
		case !l.limited:
			return admission.Denied(notLimited(l))
		case !l.short() || l.full():
		case l.fitsAlone():
			// ResourceQuota would pass it, and refuse one of those that came before it.
			response = admission.Denied(fmt.Sprintf("this namespace's part of ClusterQuota %q for %s is taken by requests that are under way: try again",
				l.quota.Name, l.key))
			response.Result.Code, response.Result.Reason = http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests
			return response
		default:
			response.Warnings = append(response.Warnings, fmt.Sprintf(
				"ClusterQuota %q has room for more %s, which did not reach this namespace in time: try again", l.quota.Name, l.key))
		}
	}
	return response
}

func notLimited(l *line) string {
	return fmt.Sprintf("ClusterQuota %q does not count %s in this namespace yet: try again, and if this persists read its condition Enforced",
		l.quota.Name, l.key)
}

// controllerAccounts are those in kube-system with which kube-controller-manager writes what a quota can
// count. Others there, such as an installer's, may not try again.
var controllerAccounts = []string{
	"cronjob-controller", "daemon-set-controller", "deployment-controller", "endpoint-controller", "endpointslice-controller",
	"endpointslicemirroring-controller", "ephemeral-volume-controller", "expand-controller", "job-controller", "persistent-volume-binder",
	"replicaset-controller", "replication-controller", "resource-claim-controller", "root-ca-cert-publisher", "service-account-controller",
	"statefulset-controller",
}

func isController(username string) bool {
	account, inSystem := strings.CutPrefix(username, serviceaccount.MakeUsername(metav1.NamespaceSystem, ""))
	return username == user.KubeControllerManager || inSystem && slices.Contains(controllerAccounts, account)
}

// posted stores the needs that the recorder gave the request's demands.
func (r *request) posted(demands []notices.Demand) {
	for _, l := range r.lines {
		for _, d := range demands {
			if d.Quota == l.quota.Name && d.Resource == l.key {
				l.need = &d.Need
			}
		}
	}
}
