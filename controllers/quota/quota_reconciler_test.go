package quota

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func TestWhichNamespacesAQuotaWaitsFor(t *testing.T) {
	created := metav1.Unix(1000, 0)
	after := func(d time.Duration) *metav1.Time { return &metav1.Time{Time: created.Add(d)} }
	for what, tc := range map[string]struct {
		namespace metav1.ObjectMeta
		want      bool
	}{
		"a live one":                 {want: true},
		"deleted after the quota":    {metav1.ObjectMeta{DeletionTimestamp: after(time.Second)}, true},
		"and drained":                {metav1.ObjectMeta{DeletionTimestamp: after(time.Second), Labels: map[string]string{v1alpha1.DrainedLabel: "true"}}, false},
		"deleted before the quota":   {metav1.ObjectMeta{DeletionTimestamp: after(-time.Second)}, false},
		"deleted in the same second": {metav1.ObjectMeta{DeletionTimestamp: after(0)}, false},
	} {
		if got := counts(&tc.namespace, created); got != tc.want {
			t.Errorf("%s: got %t", what, got)
		}
	}
}
