package dependency

import (
	"errors"
	"maps"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func TestPodSecurity(t *testing.T) {
	type set = map[string]string
	if got := securityLike(set{"team": "a"}); !maps.Equal(got, set{enforce: "baseline"}) {
		t.Errorf("a new namespace has %v", got)
	}
	for name, test := range map[string]struct{ worker, hub, want set }{
		"the hub's rises":       {set{enforce: "baseline", enforceVersion: "v1.23", "a": "b"}, set{enforce: "restricted", "c": "d"}, set{enforce: "restricted", "a": "b"}},
		"the hub's is removed":  {set{enforce: "privileged"}, nil, set{enforce: "baseline"}},
		"the hub's falls":       {set{enforce: "restricted"}, set{enforce: "privileged"}, set{enforce: "restricted"}},
		"the worker's has none": {set{}, set{enforce: "baseline"}, set{}},
	} {
		if got, changed := tightened(test.worker, test.hub); !maps.Equal(got, test.want) || changed == maps.Equal(test.worker, test.want) {
			t.Errorf("%s: got %v, %t", name, got, changed)
		}
	}
}

func TestReservedNamespaces(t *testing.T) {
	c := &Controller{opts: Options{Reserved: []string{"fleet"}}}
	for name, want := range map[string]bool{
		"kube-system": true, "kube-public": true, "openshift-config": true, "shardfleet-system": true, "fleet": true,
		"default": false, "kubeflow": false, "team-a": false,
	} {
		if c.reserved(name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}

func TestARefusalQuotesNothingAboutASecret(t *testing.T) {
	denied := apierrors.NewForbidden(schema.GroupResource{}, "key", errors.New("hunter2 is too short"))
	if why := refusal(secret, denied); why == "" || strings.Contains(why, "hunter2") {
		t.Errorf("of a Secret: %q", why)
	}
	if why := refusal(configMap, denied); !strings.Contains(why, "hunter2") {
		t.Errorf("of a ConfigMap: %q", why)
	}
	if why := refusal(secret, apierrors.NewTooManyRequests("busy", 1)); why != "" {
		t.Errorf("a passing fault is final: %q", why)
	}
}

func TestWhichOutcomesEndAUse(t *testing.T) {
	for reason, want := range map[string]bool{"": true, v1alpha1.ReasonDeadlineExceeded: true, v1alpha1.ReasonWorkerLost: false} {
		w := &v1alpha1.QueuedWorkload{}
		w.Status.Assignment, w.Status.Outcome = &v1alpha1.Assignment{CopyUID: "copy"}, &v1alpha1.Outcome{Reason: reason}
		if finishedCopies([]*v1alpha1.QueuedWorkload{w}).Has("copy") != want {
			t.Errorf("%q: want %t", reason, want)
		}
	}
}
