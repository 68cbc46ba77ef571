package audit

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/shard"
)

func second(n int) time.Time { return time.Unix(int64(1e9+n), 0) }

// request makes a successful, instant request for "resource/namespace/name?query".
func request(at int, replica, verb, target string) Request {
	path, query, _ := strings.Cut(target, "?")
	parts := strings.Split(path+"//", "/")
	values, _ := url.ParseQuery(query)
	return Request{
		Replica: replica, Verb: verb, Resource: parts[0], Namespace: parts[1], Name: parts[2], Query: values,
		Start: second(at), End: second(at), Code: 200,
	}
}

func (r Request) until(at int) Request     { r.End = second(at); return r }
func (r Request) open() Request            { r.End = time.Time{}; return r }
func (r Request) on(worker string) Request { r.Worker = worker; return r }
func (r Request) code(code int) Request    { r.Code = code; return r }

func shardMap(at int, epoch int64, a, b v1alpha1.Shard) Request {
	a.Name, a.Incarnation, b.Name, b.Incarnation = "a", "a1", "b", "b1"
	r := request(at, "a", "update", "shardmaps")
	r.Body, _ = json.Marshal(v1alpha1.ShardMap{Spec: v1alpha1.ShardMapSpec{Epoch: epoch, Shards: []v1alpha1.Shard{a, b}}})
	return r
}

func lease(at int, name, holder string) Request {
	r := request(at, name, "update", "leases//"+name)
	r.Body = fmt.Appendf(nil, `{"spec": {"holderIdentity": %q}}`, holder)
	return r
}

func set(p int) v1alpha1.PartitionSet { return v1alpha1.PartitionSet(fmt.Sprint(p)) }

var (
	moving  = shard.NamespaceKey("moving").Partition()
	staying = keyof.Cluster("staying").Partition()
	both    = set(min(moving, staying)) + "," + set(max(moving, staying))
)

// evidence adds requests to a handover. Replica a owns the cluster "staying" from second 10, and the
// namespace "moving" too, which b warms from second 20 and owns from second 40.
func evidence(more ...Request) *Evidence {
	return &Evidence{
		Taken:  second(100),
		Copies: map[types.NamespacedName][]string{{Namespace: "ns", Name: "copied"}: {"staying"}},
		Requests: append([]Request{
			lease(1, "a", "a1"),
			lease(1, "b", "b1"),
			shardMap(10, 1, v1alpha1.Shard{Owned: both}, v1alpha1.Shard{}),
			shardMap(20, 2, v1alpha1.Shard{Owned: both}, v1alpha1.Shard{Warming: set(moving)}),
			shardMap(30, 3, v1alpha1.Shard{Owned: set(staying), Releasing: set(moving)}, v1alpha1.Shard{Warming: set(moving)}),
			shardMap(40, 4, v1alpha1.Shard{Owned: set(staying)}, v1alpha1.Shard{Owned: set(moving)}),
		}, more...),
	}
}

// A testCase wants an error with the given text, or none.
type testCase struct {
	requests []Request
	want     string
}

func passes(requests ...Request) testCase             { return testCase{requests: requests} }
func fails(want string, requests ...Request) testCase { return testCase{requests, want} }

func run(t *testing.T, check func(*Evidence) error, cases map[string]testCase) {
	t.Helper()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			err := check(evidence(tc.requests...))
			if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got error %v, want %q", err, tc.want)
			}
		})
	}
}

func TestOneOwner(t *testing.T) {
	const share = "quotashares/moving/q?fieldManager=shardfleet-namespace"
	seizure := shardMap(60, 5, v1alpha1.Shard{}, v1alpha1.Shard{Owned: both})
	collect := func(at int, replica string) Request { return request(at, replica, "delete", "jobs/ns/x").on("staying") }
	run(t, func(e *Evidence) error { _, err := e.OneOwner(); return err }, map[string]testCase{
		"each writes in its turn":        passes(request(15, "a", "update", share), request(35, "a", "update", share), request(41, "b", "update", share)),
		"a write ends after a handover":  passes(request(39, "a", "update", share).until(45)),
		"a dead replica is replaced":     passes(lease(59, "a", ""), seizure, collect(61, "b")),
		"a map in doubt was built on":    passes(lease(59, "a", ""), seizure.code(504), collect(61, "b"), shardMap(70, 6, v1alpha1.Shard{}, v1alpha1.Shard{Owned: both})),
		"nothing was written":            fails("nothing to judge"),
		"a write before any map":         fails("did not own", request(5, "a", "update", share)),
		"a write while warming":          fails("did not own", request(35, "b", "update", share)),
		"a write after the handover":     fails("did not own", request(41, "a", "update", share)),
		"a refused write still counts":   fails("did not own", request(41, "a", "update", share).code(409)),
		"a write in the other role":      fails("did not own", request(41, "b", "update", "quotashares/moving/q?fieldManager=shardfleet-quota")),
		"a token of another's worker":    fails("did not own", request(50, "b", "update", "secrets/shardfleet-system/staying")),
		"a write to a tenant's Secret":   fails("no replica may", request(50, "a", "update", "secrets/moving/staying")),
		"a write to another's worker":    fails("did not own", collect(50, "b")),
		"a write under a map that lost":  fails("did not own", lease(59, "a", ""), seizure.code(409), collect(61, "b")),
		"a release of what it never had": fails("did not own", shardMap(60, 5, v1alpha1.Shard{Owned: set(staying)}, v1alpha1.Shard{Releasing: both}), collect(61, "b")),
		"a write after a revocation":     fails("lost its Lease", lease(50, "a", ""), collect(51, "a")),
		"a write from a stranger":        fails("no known replica", collect(50, "")),
		"a write that no rule covers":    fails("no replica may", request(15, "a", "patch", "services/moving/s")),
		"a write to another's pod":       fails("did not own", request(15, "b", "patch", "pods/moving/p")),
		"a live replica is dispossessed": fails("was taken from a", seizure),
		"a partition has two owners":     fails("both a and b", shardMap(60, 5, v1alpha1.Shard{Owned: both}, v1alpha1.Shard{Owned: set(moving)})),
	})
}

func shares(partitions v1alpha1.PartitionSet) string {
	return fmt.Sprintf("quotashares?labelSelector=shardfleet.dev/namespace-partition in (%s)", partitions)
}

func TestOnlyItsShard(t *testing.T) {
	const outside = "neither owned nor was warming"
	check := func(e *Evidence) error { _, err := e.OnlyItsShard(); return err }
	inKubeSystem := func(partitions v1alpha1.PartitionSet) string {
		return strings.Replace(shares(partitions), "?", "/kube-system?", 1)
	}
	run(t, check, map[string]testCase{
		"watches overlap in a handover":   passes(request(11, "a", "watch", "pods/moving").until(41), request(21, "b", "watch", "pods/moving").open()),
		"a selector names only the shard": passes(request(11, "a", "list", shares(both)), request(21, "b", "list", shares(set(moving)))),
		"a hub Job is read for its copy":  passes(request(50, "a", "get", "jobs/ns/copied")),
		"only small kinds were read":      fails("nothing to judge", request(11, "a", "list", "namespaces")),
		"a list before warming":           fails(outside, request(15, "b", "list", "pods/moving")),
		"a list long after a handover":    fails(outside, request(50, "a", "list", "pods/moving")),
		"a watch is closed late":          fails(outside, request(11, "a", "watch", "pods/moving").until(50)),
		"a watch is never closed":         fails(outside, request(11, "a", "watch", "pods/moving").open()),
		"a selector is too wide":          fails(outside, request(21, "b", "list", shares(both))),
		"the present version is learnt":   passes(request(21, "b", "list", inKubeSystem(set(moving)))),
		"it is learnt for another's keys": fails(outside, request(21, "b", "list", inKubeSystem(both))),
		"it is learnt with no selector":   fails(outside, request(21, "b", "list", "quotashares/kube-system")),
		"another's worker is read":        fails(outside, request(50, "b", "list", "jobs").on("staying")),
		"a hub Job is read by another":    fails(outside, request(50, "b", "get", "jobs/ns/copied")),
		"a selector excludes partitions":  fails("names no partitions", request(11, "a", "list", "quotashares?labelSelector=shardfleet.dev/quota-partition notin (1)")),
		"all shares are listed":           fails("names no partitions", request(11, "a", "list", "quotashares")),
		"all pods are watched":            fails("names no partitions", request(11, "a", "watch", "pods")),
		"all hub Jobs are listed":         fails("no replica may", request(11, "a", "list", "jobs")),
		"a tenant's Secret is read":       fails("no replica may", request(11, "a", "get", "secrets/moving/s")),
	})
	run(t, func(e *Evidence) error {
		e.Resumed = map[string]time.Time{"a": second(60)}
		return check(e)
	}, map[string]testCase{
		"a frozen replica closes a watch on resuming": passes(request(11, "a", "watch", "pods/moving").until(61)),
		"a resumed replica keeps a watch":             fails(outside, request(11, "a", "watch", "pods/moving").until(70)),
	})
}

func TestUndisturbed(t *testing.T) {
	warm := request(21, "b", "list", "pods/moving")
	run(t, func(e *Evidence) error { return e.Undisturbed(second(15), second(50)) }, map[string]testCase{
		"only what moves is listed": passes(warm),
		"a watch is resumed":        passes(warm, request(41, "a", "watch", shares(set(staying))+"&resourceVersion=7")),
		"nothing is listed":         fails("no rebalance"),
		"what stays is listed":      fails("had not moved", warm, request(41, "a", "list", shares(set(staying)))),
		"a watch starts afresh":     fails("had not moved", warm, request(41, "a", "watch", shares(set(staying)))),
		"a worker is listed again":  fails("had not moved", warm, request(41, "a", "list", "jobs").on("staying")),
	})
}

func TestAuthorized(t *testing.T) {
	run(t, (*Evidence).Authorized, map[string]testCase{
		"a conflict": passes(request(11, "a", "update", "leases//a").code(409)),
		"a refusal":  fails("forbidden", request(11, "a", "create", "events").code(403)),
	})
}

func TestMoves(t *testing.T) {
	moves, err := evidence().Moves(second(15), second(50))
	if err != nil {
		t.Fatal(err)
	}
	if moves[moving] != 1 || moves[staying] != 0 {
		t.Errorf("got %d and %d moves, want 1 and 0", moves[moving], moves[staying])
	}
}
