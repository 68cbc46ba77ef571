package join

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
)

const (
	expirationMetric = "shardfleet_worker_token_expiration_timestamp_seconds"
	failingMetric    = "shardfleet_worker_token_renewal_failing"
)

func (f *fixture) awaitRenewals(count int) {
	f.t.Helper()
	for range count {
		before := f.token()
		f.eventually("a new token", func(context.Context) error {
			if f.token() == before {
				return errors.New("the Secret has the old one")
			}
			return nil
		})
	}
}

func (f *fixture) owner() *fleet.Replica {
	f.t.Helper()
	owner := f.Settle().Owner(keyof.Cluster(name))
	running := f.Running()
	return running[slices.IndexFunc(running, func(r *fleet.Replica) bool { return r.Name == owner })]
}

// awaitGauges waits until the owner, and no other replica, describes the token in the Secret.
func (f *fixture) awaitGauges(failing float64) {
	f.t.Helper()
	owner := f.owner()
	f.eventually("the gauges of renewal", func(context.Context) error {
		claims, err := worker.ReadClaims(f.token())
		must(f.t, err)
		for _, r := range f.Running() {
			metrics := f.Scrape(r).With("cluster", name)
			for metric, want := range map[string]float64{failingMetric: failing, expirationMetric: float64(claims.Expires.Unix())} {
				if got := metrics.Named(metric); r == owner && (len(got) != 1 || got.Sum() != want) || r != owner && len(got) > 0 {
					return fmt.Errorf("%s has %v; want %s=%f from %s alone", r.Name, got, metric, want, owner.Name)
				}
			}
		}
		return nil
	})
}

// watchConditions returns a function that fails if Active or TokenRenewed has been anything but true meanwhile.
func (f *fixture) watchConditions() (expectSteady func()) {
	f.t.Helper()
	f.awaitCondition(v1alpha1.RemoteClusterTokenRenewed, v1alpha1.ReasonRenewed)
	changes, err := f.Hub.Client.Watch(f.t.Context(), &v1alpha1.RemoteClusterList{}, client.MatchingFields{"metadata.name": name})
	must(f.t, err)
	return func() {
		f.t.Helper()
		defer changes.Stop()
		end := remoteCluster()
		f.Patch(f.Hub, end, `{"metadata": {"annotations": {"example.com/watched": %q}}}`, f.t.Name())
		for change := range changes.ResultChan() {
			cluster, ok := change.Object.(*v1alpha1.RemoteCluster)
			if !ok || change.Type == watch.Deleted {
				f.t.Fatalf("the watch gave %+v", change)
			}
			if c := cluster.Status.Conditions; !meta.IsStatusConditionTrue(c, v1alpha1.RemoteClusterActive) || !meta.IsStatusConditionTrue(c, v1alpha1.RemoteClusterTokenRenewed) {
				f.t.Errorf("the conditions were %+v", c)
			}
			if cluster.ResourceVersion == end.ResourceVersion {
				return
			}
		}
		f.t.Fatal("the watch ended early")
	}
}

func testRenewal(f *fixture) {
	expectSteady, running, since := f.watchConditions(), get(f, f.worker, newJob("first", nil)), time.Now()
	f.awaitRenewals(2)
	f.submit("second")
	f.awaitGauges(0)
	expectSteady()

	claims, err := worker.ReadClaims(f.token())
	must(f.t, err)
	if life := claims.Expires.Sub(claims.Issued); life != time.Hour || claims.Account != f.account(f.Hub) {
		f.t.Errorf("the token is %s's for %s, want this hub's for the hour that the worker allows", claims.Account, life)
	}
	if now := get(f, f.worker, newJob("first", nil)); now.ResourceVersion != running.ResourceVersion {
		f.t.Errorf("the running Job became %+v", now)
	}

	evidence, err := audit.Collect(f.Fleet)
	must(f.t, err)
	var creations []string
	for _, r := range evidence.Requests {
		switch {
		case r.Worker == "" || r.Resource != "jobs":
		case r.Verb == "create":
			creations = append(creations, r.Credential)
		case r.Start.After(since) && (r.Verb == "list" || r.Verb == "watch"):
			f.t.Errorf("a renewal cost the connection: %s", r)
		}
	}
	if first, last := creations[0], creations[len(creations)-1]; first == last {
		f.t.Errorf("the connection still uses the token %s", first)
	}
}

func testRenewalAcrossHandovers(f *fixture) {
	expectSteady, first := f.watchConditions(), f.owner()
	f.Stop(first)
	heir := f.owner()
	f.awaitRenewals(1)

	// The hub tells this one a time at which the token had not been issued yet.
	f.Launch(fleet.ReplicaSpec{Name: first.Name, HubAddr: f.skewedHub})
	if f.owner() == heir {
		f.t.Fatal("the key did not go back, so nothing shows that a former owner drops its gauges")
	}
	f.awaitRenewals(2)
	f.awaitGauges(0)
	expectSteady()
}

func testRenewalFailures(f *fixture) {
	recovers := func() {
		f.t.Helper()
		f.run(joinLine, "worker-1 is Active")
		f.awaitCondition(v1alpha1.RemoteClusterTokenRenewed, v1alpha1.ReasonRenewed)
		f.awaitGauges(0)
	}

	f.remove(f.worker, &rbacv1.RoleBinding{ObjectMeta: named(fleet.Namespace, f.account(f.Hub).Name+"-token")})
	must(f.t, contains(f.awaitCondition(v1alpha1.RemoteClusterTokenRenewed, v1alpha1.ReasonPermissionDenied).Message, "join again", "valid until"))
	f.awaitGauges(1)
	f.awaitCondition(v1alpha1.RemoteClusterActive, v1alpha1.ReasonConnected)
	recovers()

	f.Patch(f.Hub, secret(), `{"immutable": true}`)
	must(f.t, contains(f.awaitCondition(v1alpha1.RemoteClusterTokenRenewed, v1alpha1.ReasonSecretNotUpdated).Message, "immutable"))
	f.awaitGauges(1)
	f.remove(f.Hub, secret())
	f.awaitCondition(v1alpha1.RemoteClusterTokenRenewed, v1alpha1.ReasonBadKubeConfig)
	recovers()

	// To the worker, a token that has run out is like one that it never issued.
	config := f.stored(f.Hub)
	config.AuthInfos[name].Token = "run-out"
	data, err := clientcmd.Write(*config)
	must(f.t, err)
	f.Patch(f.Hub, secret(), `{"data": {"kubeconfig": %q}}`, base64.StdEncoding.EncodeToString(data))
	f.awaitCondition(v1alpha1.RemoteClusterActive, v1alpha1.ReasonCredentialsRefused)
	f.awaitCondition(v1alpha1.RemoteClusterTokenRenewed, v1alpha1.ReasonNotRenewable)
	recovers()
}

func testPromises(f *fixture) {
	evidence, err := audit.Collect(f.Fleet)
	must(f.t, err)
	_, err = evidence.OneOwner()
	must(f.t, err)
	_, err = evidence.OnlyItsShard()
	must(f.t, err)
	for _, r := range f.Replicas() {
		f.expectNoToken(r.LogPath, r.Log())
	}
}
