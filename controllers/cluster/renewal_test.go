package cluster

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/internal/renew"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
)

func TestSetTokenRenewed(t *testing.T) {
	on, off := v1alpha1.KubeConfigSource{SecretName: "worker", RenewToken: true}, v1alpha1.KubeConfigSource{SecretName: "worker"}
	renewed := renew.State{Expires: time.Unix(0, 0).UTC()}
	failed := renew.State{Expires: renewed.Expires, Failure: &worker.Error{Message: "no"}}
	for name, c := range map[string]struct {
		source v1alpha1.KubeConfigSource
		seen   *renewal
		want   string
	}{
		"a renewal gives the expiry":                 {on, &renewal{target{"uid", on}, renewed}, "True: the token is valid until 1970-01-01T00:00:00Z"},
		"a failure says how long is left":            {on, &renewal{target{"uid", on}, failed}, "False: no; the token is valid until 1970-01-01T00:00:00Z"},
		"a new owner that has not looked keeps it":   {on, nil, "True: earlier"},
		"an earlier object's failure does not count": {on, &renewal{target{"earlier", on}, failed}, "True: earlier"},
		"turning renewal off removes it":             {off, &renewal{target{"uid", on}, failed}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{UID: "uid"}, Spec: v1alpha1.RemoteClusterSpec{KubeConfig: &c.source}}
			cluster.Status.Conditions = []metav1.Condition{{Type: v1alpha1.RemoteClusterTokenRenewed, Status: metav1.ConditionTrue, Message: "earlier"}}
			setTokenRenewed(cluster, c.seen, time.Now())
			var got string
			if condition := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.RemoteClusterTokenRenewed); condition != nil {
				got = string(condition.Status) + ": " + condition.Message
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
