package admission_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

func (r registration) testCallers(t *testing.T, replicas []*fleet.Replica) {
	r.enforce(t, teamQuota("called", "services", "1"))
	var validating registrationv1.ValidatingWebhookConfiguration
	fleettest.Must(t, r.admin.Get(t.Context(), client.ObjectKey{Name: fleet.Name}, &validating))
	i := slices.IndexFunc(validating.Webhooks, func(e registrationv1.ValidatingWebhook) bool { return strings.HasPrefix(e.Name, "demand-") })
	if i < 0 {
		t.Fatal("there is no entry for demands")
	}
	registered, err := url.Parse(*validating.Webhooks[i].ClientConfig.URL)
	fleettest.Must(t, err)
	plain, token := path.Split(registered.Path)

	// The API server quotes the URL of any other entry to a user whose request it fails.
	for _, e := range validating.Webhooks {
		if strings.Contains(*e.ClientConfig.URL, token) && *e.FailurePolicy != registrationv1.Ignore {
			t.Errorf("entry %s can show the token to a tenant", e.Name)
		}
	}
	for _, e := range r.mutatingConfiguration(t).Webhooks {
		if strings.Contains(*e.ClientConfig.URL, token) && *e.FailurePolicy != registrationv1.Ignore {
			t.Errorf("entry %s can show the token to a tenant", e.Name)
		}
	}

	caller := &http.Transport{TLSClientConfig: r.trust(t)}
	defer caller.CloseIdleConnections()
	for _, replica := range replicas {
		for target, want := range map[string]int{
			registered.Path:                         http.StatusOK,
			path.Clean(plain):                       http.StatusForbidden,
			plain + token[1:]:                       http.StatusForbidden,
			plain + strings.Repeat("0", len(token)): http.StatusForbidden,
		} {
			fleettest.Eventually(t, fmt.Sprintf("%s to answer %d at %s", replica.Name, want, target), func(ctx context.Context) error {
				review := strings.NewReader(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1","namespace":"a"}}`)
				req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+replica.WebhookAddr+target, review)
				fleettest.Must(t, err)
				req.Header.Set("Content-Type", "application/json")
				resp, err := caller.RoundTrip(req)
				if err != nil {
					return err
				}
				defer resp.Body.Close()
				if resp.StatusCode != want {
					return fmt.Errorf("it answers %s", resp.Status)
				}
				return nil
			})
		}
		if strings.Contains(replica.Log(), token) || strings.Contains(fmt.Sprint(r.For(t).Scrape(replica)), token) {
			t.Errorf("the token is in the log or the metrics of %s", replica.Name)
		}
	}
}
