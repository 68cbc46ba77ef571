package explain

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/shard"
)

var (
	now       = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	errDenied = errors.New("denied")
)

// asking is a tenant's question about x.
func asking(kind inspect.Kind) setting {
	return setting{
		Question:   Question{Target: inspect.Target{Kind: kind, Namespace: "team", Name: "x"}, Program: "sf"},
		Membership: inspect.Membership{Now: now, MapErr: errDenied, LeasesErr: errDenied},
	}
}

func told(reasons ...string) (h history) {
	for _, reason := range reasons {
		h = append(h, Event{metav1.NewTime(now.Add(-5 * time.Minute)), events.Component, reason, "about " + reason})
	}
	return h
}

func conditions(conditionType string, status metav1.ConditionStatus, reason string) []metav1.Condition {
	return []metav1.Condition{{Type: conditionType, Status: status, Reason: reason, Message: "about " + reason}}
}

type want struct {
	state        State
	reason, says string
}

func (w want) check(t *testing.T, e Explanation) {
	t.Helper()
	if e.State != w.state || e.Reason != w.reason || !strings.Contains(e.Message+" "+e.Advice, w.says) {
		t.Errorf("want %+v, got:\n%s", w, e.Text())
	}
}

func TestOtherKinds(t *testing.T) {
	gated := func(gate string) *corev1.Pod {
		return &corev1.Pod{Spec: corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: gate}}}}
	}
	worker := func(spec v1alpha1.RemoteClusterSpec, status metav1.ConditionStatus, reason string) *v1alpha1.RemoteCluster {
		return &v1alpha1.RemoteCluster{Spec: spec, Status: v1alpha1.RemoteClusterStatus{Conditions: conditions("Active", status, reason)}}
	}
	cordoned, draining := worker(v1alpha1.RemoteClusterSpec{}, "True", "Connected"), worker(v1alpha1.RemoteClusterSpec{}, "True", "Connected")
	cordoned.Status.VirtualNode = &v1alpha1.VirtualNodeStatus{Name: "n", Cordoned: true}
	draining.DeletionTimestamp = &metav1.Time{Time: now}
	draining.Status.Conditions = append(draining.Status.Conditions, conditions("Drained", "False", "JobsRunning")...)
	shares := func(state v1alpha1.ShareState) []*v1alpha1.QuotaShare {
		return []*v1alpha1.QuotaShare{{Status: v1alpha1.QuotaShareStatus{State: state}}}
	}

	for name, test := range map[string]struct {
		facts interface{ explain(setting) Explanation }
		want  want
	}{
		"a pod is too large":     {podFacts{pod: gated(v1alpha1.QuotaGate), history: told("WaitingForQuota", "ExceedsQuota")}, want{Waiting, "ExceedsQuota", "Request less"}},
		"a pod has no Event yet": {podFacts{pod: gated(v1alpha1.QuotaGate)}, want{Waiting, "WaitingForQuota", "no Event says"}},
		"a pod is at another's gate": {
			podFacts{pod: gated("example.com/hold"), history: told("WaitingForQuota")}, want{Waiting, "SchedulingGated", "example.com/hold"}},
		"a pod fits no node": {
			podFacts{pod: &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: "PodScheduled", Reason: "Unschedulable", Message: "0/3 nodes"}}}}},
			want{Waiting, "Unscheduled", "0/3 nodes"}},
		"a pod runs":        {podFacts{pod: &corev1.Pod{Spec: corev1.PodSpec{NodeName: "n"}, Status: corev1.PodStatus{Phase: "Running"}}}, want{Running, "", ""}},
		"a pod was evicted": {podFacts{pod: &corev1.Pod{Status: corev1.PodStatus{Phase: "Failed", Reason: "Evicted"}}}, want{Failed, "Evicted", ""}},
		"a pod is unread":   {podFacts{}, want{Unknown, "Forbidden", "may not read"}},

		"a namespace is unread, but not its shares": {namespaceFacts{shares: shares("Gated")}, want{Active, "", "1 ClusterQuota and 0 LocalQueues"}},
		"a namespace is bypassed":                   {namespaceFacts{shares: shares("Bypassed")}, want{Inactive, "Bypassed", "Remove the label"}},
		"a namespace has waiting work": {
			namespaceFacts{gatedPods: []string{"a", "b"}, workloads: []*v1alpha1.QueuedWorkload{{}}}, want{Waiting, "", "2 pods waiting for a quota, and 1 Job"}},
		"a namespace has nothing":      {namespaceFacts{known: true}, want{Unmanaged, "", "no ClusterQuota"}},
		"a namespace is wholly unread": {namespaceFacts{}, want{Unknown, "Forbidden", "role view"}},

		"a worker refuses the token": {clusterFacts{cluster: worker(v1alpha1.RemoteClusterSpec{}, "False", "CredentialsRefused")}, want{Inactive, "CredentialsRefused", "Join the worker again"}},
		"a worker is unschedulable":  {clusterFacts{cluster: worker(v1alpha1.RemoteClusterSpec{Unschedulable: true}, "True", "Connected")}, want{Active, "Unschedulable", "sf uncordon x"}},
		"a worker is cordoned":       {clusterFacts{cluster: cordoned}, want{Active, "Cordoned", "sf uncordon x"}},
		"a worker loses its Jobs": {
			clusterFacts{cluster: worker(v1alpha1.RemoteClusterSpec{Unschedulable: true, Evict: true}, "True", "Connected"), jobs: []string{"a/b"}}, want{Stopping, "Draining", "taken back"}},
		"a worker is draining": {clusterFacts{cluster: draining}, want{Stopping, "JobsRunning", "deletionPolicy"}},
		"a worker is unread":   {clusterFacts{}, want{Unknown, "Forbidden", "sf explain namespace/NAME"}},

		"a quota has no status": {quotaFacts{&v1alpha1.ClusterQuota{}}, want{Inactive, "NotReported", "no replica"}},
		"a queue is stopped": {
			queueFacts{&v1alpha1.ClusterQueue{Status: v1alpha1.ClusterQueueStatus{Conditions: conditions("Active", "False", "Stopped")}}}, want{Inactive, "Stopped", "stopPolicy"}},
	} {
		t.Run(name, func(t *testing.T) { test.want.check(t, test.facts.explain(asking(inspect.KindPod))) })
	}
}

func TestOwners(t *testing.T) {
	key := shard.NamespaceKey("team")
	owning := &v1alpha1.ShardMap{Spec: v1alpha1.ShardMapSpec{Shards: []v1alpha1.Shard{{Name: "a", Incarnation: "1", Owned: "0-1023"}}}}
	for name, test := range map[string]struct {
		membership inspect.Membership
		replica    string
		state      inspect.ReplicaState
		warns      bool
	}{
		"the ShardMap is unread": {inspect.Membership{MapErr: errDenied}, "", "Unknown", false},
		"the Leases are unread":  {inspect.Membership{Map: owning, LeasesErr: errDenied}, "a", "Unknown", false},
		"the owner is dead":      {inspect.Membership{Map: owning}, "a", "Dead", true},
		"there is no ShardMap":   {inspect.Membership{}, "", "Unowned", true},
	} {
		t.Run(name, func(t *testing.T) {
			e := setting{Membership: test.membership}.start(Verdict{State: Waiting}, key)
			if diff := cmp.Diff([]Owner{{"namespace/team", key.Partition(), test.replica, test.state}}, e.Owners); diff != "" {
				t.Error(diff)
			}
			if warns := strings.Contains(e.Advice, "No live replica serves namespace/team"); warns != test.warns {
				t.Errorf("the advice is %q", e.Advice)
			}
		})
	}
}

func TestATotalThatLagsIsNeverBelowTheNamespacesOwnUse(t *testing.T) {
	pods := func(n string) corev1.ResourceList { return corev1.ResourceList{"pods": resource.MustParse(n)} }
	var e Explanation
	e.addShares([]*v1alpha1.QuotaShare{{Status: v1alpha1.QuotaShareStatus{Used: pods("3"), Total: pods("1"), Hard: pods("4")}}})
	if l := e.Limits[0]; l.UsedHere.Value() != 3 || l.Used.Value() != 3 || l.Percent != 75 {
		t.Error(e.Text())
	}
}

func TestQueueShowsWhatItShares(t *testing.T) {
	gpus := []v1alpha1.FlavorUsage{{Name: "h100", Resources: corev1.ResourceList{"gpu": resource.MustParse("4"), "cpu": {}}}}
	queue := &v1alpha1.ClusterQueue{Status: v1alpha1.ClusterQueueStatus{Cohort: "gpus", Sharing: v1alpha1.Sharing{
		FlavorsBorrowed: gpus, Reclaims: []v1alpha1.Reclaim{{By: "other", Jobs: 2, Last: metav1.NewTime(now.Add(-time.Hour))}},
	}}}
	e := queueFacts{queue}.explain(asking(inspect.KindQueue))
	text := e.Text()
	if e.Owners[len(e.Owners)-1].Key != "cohort/gpus" || strings.Contains(text, "Unknown") {
		t.Errorf("want the cohort among %v, and no table of unknown owners in:\n%s", e.Owners, text)
	}
	for _, want := range []string{`Cohort: +gpus\n`, `Borrows: +gpu 4 in h100\n`, `Reclaimed by: +other: 2 Jobs, the last 60m ago`} {
		if !regexp.MustCompile(want).MatchString(text) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}
