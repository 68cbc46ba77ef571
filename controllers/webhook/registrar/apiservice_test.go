package registrar

import (
	"net/url"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/shardfleet/shardfleet/controllers/webhook/route"
)

func TestTheAPIServiceIsRoutedOnlyToReplicasThatServeIt(t *testing.T) {
	type spec = apiregistrationv1.APIServiceSpec
	inside, outside := route.Endpoint{Namespace: "fleet", Service: "hooks"}, route.Endpoint{URL: &url.URL{Host: "example.com"}}
	own := &apiregistrationv1.ServiceReference{Namespace: "fleet", Name: "hooks", Port: new(int32(443))}
	other, bundle := &apiregistrationv1.ServiceReference{Namespace: "fleet", Name: "outside"}, []byte("new")
	for name, test := range map[string]struct {
		endpoint    route.Endpoint
		token       string
		found, want spec
	}{
		"as installed":                       {inside, "token", spec{}, spec{Service: own, CABundle: bundle}},
		"beside older replicas":              {inside, "", spec{}, spec{}},
		"a new certificate":                  {inside, "", spec{Service: own, CABundle: []byte("old")}, spec{Service: own, CABundle: bundle}},
		"outside the hub":                    {outside, "token", spec{}, spec{}},
		"by an administrator's Service":      {outside, "token", spec{Service: other}, spec{Service: other, CABundle: bundle}},
		"where no certificate is to be read": {outside, "token", spec{Service: other, InsecureSkipTLSVerify: true}, spec{Service: other, InsecureSkipTLSVerify: true}},
	} {
		if diff := cmp.Diff(test.want, routed(test.found, test.endpoint, credentials{bundle, test.token})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
