package inspect

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

var (
	now          = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	errForbidden = apierrors.NewForbidden(corev1.Resource("things"), "", nil)
)

func written(ago time.Duration) []metav1.ManagedFieldsEntry {
	return []metav1.ManagedFieldsEntry{{Time: &metav1.Time{Time: now.Add(-time.Hour)}}, {Time: &metav1.Time{Time: now.Add(-ago)}}}
}

func heldLease(name string) coordinationv1.Lease {
	return coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: name, ManagedFields: written(time.Second)},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(name + "-1"), LeaseDurationSeconds: new(int32(8)), RenewTime: &metav1.MicroTime{Time: now}},
	}
}

func condition(conditionType string, status metav1.ConditionStatus, reason string, age time.Duration) []metav1.Condition {
	return []metav1.Condition{{Type: conditionType, Status: status, Reason: reason, Message: "why", LastTransitionTime: metav1.NewTime(now.Add(-age))}}
}

// healthy is two replicas, a worker, a quota and a queue.
func healthy() Facts {
	return Facts{
		Membership: Membership{
			Namespace: "fleet", Now: now, Leases: []coordinationv1.Lease{heldLease("a"), heldLease("b")},
			Map: &v1alpha1.ShardMap{ObjectMeta: metav1.ObjectMeta{ManagedFields: written(time.Second)}, Spec: v1alpha1.ShardMapSpec{
				Epoch: 3, Coordinator: "a",
				Shards: []v1alpha1.Shard{{Name: "a", Incarnation: "a-1", Owned: "0-511"}, {Name: "b", Incarnation: "b-1", Owned: "512-1023"}},
			}},
		},
		Workers: []*v1alpha1.RemoteCluster{{ObjectMeta: metav1.ObjectMeta{Name: "w"}, Status: v1alpha1.RemoteClusterStatus{Conditions: condition("Active", "True", "Connected", 0)}}},
		Quotas:  []*v1alpha1.ClusterQuota{{ObjectMeta: metav1.ObjectMeta{Name: "q"}, Status: v1alpha1.ClusterQuotaStatus{Conditions: condition("Enforced", "True", "Enforcing", 0)}}},
		Queues:  []*v1alpha1.ClusterQueue{{ObjectMeta: metav1.ObjectMeta{Name: "q"}, Status: v1alpha1.ClusterQueueStatus{Conditions: condition("Active", "True", "Ready", 0)}}},
	}
}

func TestFindings(t *testing.T) {
	handover := func(f *Facts) {
		shards := f.Map.Spec.Shards
		shards[0].Owned, shards[0].Releasing, shards[1].Warming = "10-511", "0-9", "0-19"
	}
	workerHas := func(more []metav1.Condition) func(*Facts) {
		return func(f *Facts) { f.Workers[0].Status.Conditions = append(f.Workers[0].Status.Conditions, more...) }
	}
	quotaIs := func(reason string, age time.Duration) func(*Facts) {
		return func(f *Facts) { f.Quotas[0].Status.Conditions = condition("Enforced", "False", reason, age) }
	}
	for name, test := range map[string]struct {
		edit              func(*Facts)
		health            Health
		problems, notices string
	}{
		"nothing is amiss": {func(*Facts) {}, Healthy, "", ""},
		"a replica's clock is an hour slow": {
			func(f *Facts) { f.Leases[1].Spec.RenewTime.Time = now.Add(-time.Hour) }, Healthy, "", ""},
		"a Lease is as old as its duration": {
			func(f *Facts) { f.Leases[1].ManagedFields = written(8 * time.Second) }, Healthy, "", "replica/b LateLease"},
		"a Lease is older, though its holder's clock is ahead": {
			func(f *Facts) { f.Leases[1].ManagedFields = written(9 * time.Second) }, Unhealthy, "fleet UnownedPartitions, replica/b Dead", ""},
		"a Lease without managed fields goes by its renewTime": {
			func(f *Facts) { f.Leases[1].ManagedFields = nil }, Healthy, "", ""},
		"the coordinator has released its Lease": {
			func(f *Facts) { f.Leases[0].Spec.HolderIdentity = nil }, Unhealthy, "fleet UnownedPartitions, fleet NoCoordinator, replica/a Dead", ""},
		"all are dead under a ShardMap that looks fine": {
			func(f *Facts) { f.Now = now.Add(time.Minute) }, Unhealthy, "fleet NoReplica, replica/a Dead, replica/b Dead", ""},
		"no replica has ever run": {
			func(f *Facts) { f.Map, f.Leases = nil, nil }, Unhealthy, "fleet NoReplica", ""},
		"the ShardMap is deleted": {
			func(f *Facts) { f.Map = nil }, Unhealthy, "fleet NoShardMap", ""},
		"the ShardMap is damaged": {
			func(f *Facts) { f.Map.Spec.Shards[1].Owned = "512-9999" }, Unhealthy, "fleet DamagedShardMap, fleet UnownedPartitions", ""},
		"a new incarnation does not own the old one's partitions": {
			func(f *Facts) { f.Leases[1].Spec.HolderIdentity = new("b-2") }, Unhealthy, "fleet UnownedPartitions", ""},
		"a third replica is joining": {
			func(f *Facts) { f.Leases = append(f.Leases, heldLease("c")) }, Healthy, "", ""},
		"the StatefulSet asks for three": {
			func(f *Facts) {
				f.StatefulSets = []*appsv1.StatefulSet{{Spec: appsv1.StatefulSetSpec{Replicas: new(int32(3))}}}
			}, Unhealthy, "fleet MissingReplicas", ""},
		"a replica keeps dying": {
			func(f *Facts) { f.Map.Spec.Shards[1].HeldBack = true }, Unhealthy, "replica/b HeldBack", ""},
		"replicas died with the same keys": {
			func(f *Facts) { f.Map.Spec.Suspects = "0-1023" }, Healthy, "", "fleet SuspectPartitions"},
		"a replica has died, and another has its partitions": {
			func(f *Facts) { f.Map.Spec.Crashes = []v1alpha1.CrashRecord{{Name: "c", Count: 1}} }, Healthy, "", "replica/c ReplicaLost"},
		"a queue has a worker": {
			func(f *Facts) { f.Queues[0].Spec.RunOn = v1alpha1.RunOnWorkers }, Healthy, "", ""},
		"every worker is cordoned": {
			func(f *Facts) { f.Queues[0].Spec.RunOn, f.Workers[0].Spec.Unschedulable = v1alpha1.RunOnWorkers, true }, Unhealthy, "fleet NoWorker", ""},
		"unread workers are not taken for none": {
			func(f *Facts) {
				f.Queues[0].Spec.RunOn, f.Workers, f.UnreadKinds = v1alpha1.RunOnWorkers, nil, []Unread{{"RemoteClusters", "forbidden"}}
			}, Unknown, "", ""},
		"a Job can never run": {
			func(f *Facts) { f.Workloads = append(f.Workloads, waiting("large", "q", "Inadmissible", 1, 99)) }, Healthy, "", "fleet JobsCannotRun"},
		"a quota is full": {
			func(f *Facts) { f.Quotas[0].Spec.Hard, f.Quotas[0].Status.Used = gpus(4), gpus(4) }, Healthy, "", "quota/q QuotaFull"},
		"a quota is exceeded": {
			func(f *Facts) { f.Quotas[0].Spec.Hard, f.Quotas[0].Status.Used = gpus(4), gpus(5) }, Unhealthy, "quota/q QuotaExceeded", ""},
		"a handover is under way": {handover, Healthy, "", "fleet Handover"},
		"a handover stands still": {
			func(f *Facts) { handover(f); f.Map.ManagedFields = written(3 * time.Minute) }, Unhealthy, "fleet StuckHandover", ""},
		"Leases are forbidden": {
			func(f *Facts) { f.Leases, f.LeasesErr = nil, errForbidden }, Unknown, "", ""},
		"the ShardMap is forbidden": {
			func(f *Facts) { f.Map, f.MapErr = nil, errForbidden }, Unknown, "", ""},
		"a problem outweighs what is unread": {
			func(f *Facts) { f.Map, f.UnreadKinds = nil, []Unread{{"ClusterQuotas", "forbidden"}} }, Unhealthy, "fleet NoShardMap", ""},
		"an unreachable worker is one problem": {
			func(f *Facts) {
				f.Workers[0].Status.Conditions = slices.Concat(condition("Active", "False", "Unreachable", 0), condition("Summarized", "False", "Unreachable", 0))
				f.Workers[0].Status.Configs = []v1alpha1.AppliedConfig{{Type: "logs", Error: "no answer"}}
			}, Unhealthy, "cluster/w Unreachable", ""},
		"any false condition of a worker counts": {workerHas(condition("TokenRenewed", "False", "Refused", 0)), Unhealthy, "cluster/w Refused", ""},
		"a worker is draining":                   {workerHas(condition("Drained", "False", "JobsRunning", time.Hour)), Healthy, "", "cluster/w JobsRunning"},
		"a worker refuses a config": {
			func(f *Facts) {
				f.Workers[0].Status.Configs = []v1alpha1.AppliedConfig{{Type: "logs", Error: "denied"}}
			}, Unhealthy, "cluster/w ConfigNotDelivered", ""},
		"a new worker has no status yet": {
			func(f *Facts) { f.Workers[0].Status.Conditions, f.Workers[0].CreationTimestamp.Time = nil, now }, Healthy, "", "cluster/w NotReported"},
		"an old worker has none": {
			func(f *Facts) { f.Workers[0].Status.Conditions = nil }, Unhealthy, "cluster/w NotReported", ""},
		"a quota counts a new namespace": {quotaIs("Counting", time.Second), Healthy, "", "quota/q Counting"},
		"a quota goes on counting":       {quotaIs("Counting", time.Minute), Unhealthy, "quota/q Counting", ""},
		"a quota is bypassed":            {quotaIs("Bypassed", 0), Unhealthy, "quota/q Bypassed", ""},
		"a quota only audits":            {quotaIs("Auditing", time.Hour), Healthy, "", ""},
		"a quota has been edited": {
			func(f *Facts) { f.Quotas[0].Generation, f.Quotas[0].Status.Conditions[0].ObservedGeneration = 2, 1 }, Healthy, "", "quota/q Updating"},
		"a queue is stopped": {
			func(f *Facts) { f.Queues[0].Status.Conditions = condition("Active", "False", "Stopped", 0) }, Unhealthy, "queue/q Stopped", ""},
		"a tenant has misspelt its queue": {
			func(f *Facts) {
				f.LocalQueues = []*v1alpha1.LocalQueue{{Status: v1alpha1.LocalQueueStatus{Conditions: condition("Active", "False", "ClusterQueueDoesNotExist", time.Hour)}}}
			}, Healthy, "", "fleet InactiveLocalQueues"},
		"a config type is not ready, and has an invalid target": {
			func(f *Facts) {
				f.Configs = []*v1alpha1.CustomConfig{{ObjectMeta: metav1.ObjectMeta{Name: "c"}, Status: v1alpha1.CustomConfigStatus{
					Conditions:     slices.Concat(condition("Valid", "True", "Normal", 0), condition("Ready", "False", "PermissionDenied", 0)),
					InvalidTargets: []v1alpha1.InvalidTarget{{Name: "t"}},
				}}}
			}, Unhealthy, "config/c PermissionDenied, config/c InvalidTargets", ""},
		"two tunings overlap": {
			func(f *Facts) {
				f.Tunings = []*v1alpha1.ClusterTuning{{ObjectMeta: metav1.ObjectMeta{Name: "t"}}}
				f.Tunings[0].Status.Conditions = condition("Valid", "False", "Overlap", 0)
			}, Unhealthy, "clustertuning/t Overlap", ""},
	} {
		t.Run(name, func(t *testing.T) {
			facts := healthy()
			test.edit(&facts)
			r := Assess(facts)
			if r.Health != test.health || brief(r.Problems) != test.problems || brief(r.Notices) != test.notices {
				t.Errorf("want %s, with problems %q and notices %q; got:\n%s", test.health, test.problems, test.notices, r.Text())
			}
			if p := r.Partitions; p != nil && p.Owned+p.Moving+p.Unowned != 1024 {
				t.Errorf("the partitions %+v do not add up", p)
			}
		})
	}
}

func brief(findings []Finding) string {
	var parts []string
	for _, f := range findings {
		parts = append(parts, f.Object+" "+f.Reason)
	}
	return strings.Join(parts, ", ")
}

func TestLoadGoesToEachKeysOwner(t *testing.T) {
	f := healthy()
	f.Map.Spec.Shards[0].Owned, f.Map.Spec.Shards[1].Owned = "", "0-1023"
	share := func(namespace, pods string, waiting int32) *v1alpha1.QuotaShare {
		return &v1alpha1.QuotaShare{ObjectMeta: metav1.ObjectMeta{Namespace: namespace},
			Status: v1alpha1.QuotaShareStatus{Used: corev1.ResourceList{"pods": resource.MustParse(pods)}, WaitingPods: waiting}}
	}
	f.Shares = []*v1alpha1.QuotaShare{share("x", "5", 1), share("x", "2", 0), share("y", "1", 0)}
	totals := v1alpha1.QueueTotals{PendingWorkloads: 3, ReservingWorkloads: 1}
	f.LocalQueues = []*v1alpha1.LocalQueue{{ObjectMeta: metav1.ObjectMeta{Namespace: "x"}, Status: v1alpha1.LocalQueueStatus{QueueTotals: totals}}}
	f.Queues[0].Status.QueueTotals = totals
	f.Workers[0].Status.Summary = &v1alpha1.NodeSummary{Nodes: 7}
	placed := &v1alpha1.Assignment{Cluster: &v1alpha1.ClusterReference{Name: "w"}}
	f.Workloads = []*v1alpha1.QueuedWorkload{
		{Status: v1alpha1.QueuedWorkloadStatus{Assignment: placed}},
		{Status: v1alpha1.QueuedWorkloadStatus{Assignment: placed, Outcome: &v1alpha1.Outcome{}}},
	}

	r := Assess(f)
	want := []Load{{}, {Namespaces: 2, Workers: 1, Quotas: 1, Queues: 1, Pods: 7, Jobs: 9, Nodes: 7}}
	if diff := cmp.Diff(want, []Load{r.Replicas[0].Load, r.Replicas[1].Load}); diff != "" {
		t.Error(diff)
	}
	if w := r.Workers[0]; w.Replica != "b" || w.Jobs != 1 {
		t.Errorf("the worker is %+v, want one Job and replica b", w)
	}
}

func TestPercent(t *testing.T) {
	for _, test := range []struct {
		used, limit string
		want        int
	}{{"500m", "2", 25}, {"3Gi", "2Gi", 150}, {"0", "0", 0}, {"1", "0", 100}, {"1e400", "1e400", 100}, {"9E", "1n", 1<<31 - 1}} {
		usage := UsageOf(corev1.ResourceList{"r": resource.MustParse(test.used)}, corev1.ResourceList{"r": resource.MustParse(test.limit)})
		if got := usage[0].Percent; got != test.want {
			t.Errorf("%s of %s is %d%%, want %d%%", test.used, test.limit, got, test.want)
		}
	}
}

func TestNamesSortByNumber(t *testing.T) {
	want := []string{"other", "shardfleet-2", "shardfleet-10"}
	if got := slices.SortedFunc(slices.Values([]string{"shardfleet-10", "shardfleet-2", "other"}), compareNames); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTextKeepsWhatClustersSayOnOneInertLine(t *testing.T) {
	f := healthy()
	f.Workers[0].Status.Conditions = condition("Active", "False", "Unreachable", 0)
	f.Workers[0].Status.Conditions[0].Message = "a\x1b[2Jb\a\u009bc\r\nd\te\u202ef\xff é"
	if text, want := Assess(f).Text(), "not Active: a[2Jbc  d ef\ufffd é\n"; !strings.HasSuffix(text, want) {
		t.Errorf("got %q, want it to end in %q", text, want)
	}
}

func TestWorkerRow(t *testing.T) {
	gpus := func(n string) corev1.ResourceList {
		return corev1.ResourceList{"cpu": resource.MustParse("9"), "nvidia.com/gpu": resource.MustParse(n)}
	}
	for want, w := range map[string]Worker{
		"w Unreachable,Cordoned 0 0 -":                         {Reason: "Unreachable", Unschedulable: true, Evicting: true},
		"w Active,Draining 0 2 nvidia.com/gpu: 8 used, 0 free": {Active: true, Evicting: true, Jobs: 2, Allocatable: gpus("8"), Usage: &v1alpha1.WorkerUsage{Used: gpus("8")}},
		"w Active 0 0 nvidia.com/gpu: 0 used, 6 held, 2 free":  {Active: true, Allocatable: gpus("8"), Usage: &v1alpha1.WorkerUsage{Held: gpus("6"), Free: gpus("2")}},
	} {
		if w.Name = "w"; strings.Join(workerRow(w), " ") != want {
			t.Errorf("got %q, want %q", workerRow(w), want)
		}
	}
}
