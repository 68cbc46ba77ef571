package config

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const inEurope = "clusterSelector: {matchLabels: {region: eu}}, "

// TestConfiguration follows one config type from its registration to its removal, on two workers
// with different owners.
func TestConfiguration(t *testing.T) {
	env := fleettest.Start(t, fleet.Options{
		Hub:          controlplane.Options{Controllers: []string{"clusterrole-aggregation"}},
		Workers:      2,
		ReplicaFlags: []string{"--config-groups=example.com", "--worker-probe-interval=1h", "--collect-interval=0", "--collect-watches=0"},
	})
	f := &fixture{Env: env, t: t, hubFront: newFront(t, env.Hub), workerFront: newFront(t, env.Workers[0])}
	f.readExample()
	for _, name := range replicaNames {
		f.Launch(fleet.ReplicaSpec{Name: name, HubAddr: f.hubFront.addr})
	}
	for i, addr := range []string{f.workerFront.addr, f.Workers[1].Addr} {
		must(t, f.Join(t.Context(), fleet.WorkerName(i), f.Kubeconfig(f.Workers[i], addr)))
		f.label(i, "{region: eu}")
	}
	if a := f.Settle(); a.Owner(keyof.Cluster("worker-1")) == a.Owner(keyof.Cluster("worker-2")) {
		t.Fatal("one replica owns both workers: choose other replicaNames")
	}

	f.step("a CustomConfig says what it lacks", registration)
	f.step("a config reaches a canary and then all", rollout)
	f.step("an override expires and reverts", override)
	f.step("an overlap lasts until one is edited or deleted", overlap)
	f.step("an invalid target keeps its last good revision and blocks no other", lastGood)
	f.step("drift is repaired and others' ConfigMaps are left alone", drift)
	f.step("a dry run delivers nothing", dryRun)
	f.step("a namespaced kind needs no status", namespaced)
	f.step("a ClusterTuning acts on an open connection", tuning)
	f.step("a canary and a pause survive takeovers and a slow list", takeover)
	f.step("a finalizer waits for targets but not for a duplicate", deletion)
	f.step("each request came from the key's owner", func(f *fixture) {
		evidence, err := audit.Collect(f.Fleet)
		must(f.t, err)
		evidence.Configs = map[string][]string{logType: {"logging", "duplicate", "successor"}, noteType: {"notes"}}
		evidence.Copies = map[types.NamespacedName][]string{tunedJob: {"worker-1"}}
		_, err = evidence.OneOwner()
		must(f.t, err)
		_, err = evidence.OnlyItsShard()
		must(f.t, err)
	})
	f.step("flags apply, and a replica's own clock does not", flagsAndClock)
}

// replicaNames puts the two workers in different shards.
var replicaNames = [2]string{fleet.ReplicaName(0), fleet.ReplicaName(2)}

func (f *fixture) label(worker int, labels string) {
	f.t.Helper()
	f.patch(f.Hub.Client, &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: fleet.WorkerName(worker)}}, "metadata: {labels: "+labels+"}")
}

func registration(f *fixture) {
	other := f.own("CustomConfig", "other", "targetType: {group: example.org, version: v1, resource: things}")
	f.apply(f.registration)
	f.eventually("the refusals",
		f.says(other, "Valid", "TargetTypeNotAllowed", "--config-groups"),
		f.says(f.registration, "Valid", "TargetTypeNotExist", "no CRD "+logType))
	f.delete(other)

	f.apply(f.crd)
	f.eventually("the missing permission", f.says(f.registration, "Valid", "Normal", ""), f.says(f.registration, "Ready", "PermissionDenied", "aggregate-to-config"))
	f.apply(f.role)
	f.eventually("the permission", f.says(f.registration, "Ready", "Normal", ""))

	f.patch(f.Hub.Client, f.registration, "spec: {allowedSelectorKeys: [{priority: 1, keys: [a]}, {priority: 1, keys: [b]}]}")
	f.eventually("the bad keys", f.says(f.registration, "Valid", "PrioritySelectorKeyInvalid", "priority 1 twice"))
	f.apply(f.registration)
	f.eventually("the good keys", f.says(f.registration, "Valid", "Normal", ""), f.gone(other))
}

func rollout(f *fixture) {
	for _, worker := range f.Workers {
		f.eventually("the workers", f.says(f.object(v1alpha1.GroupVersion.String(), "RemoteCluster", worker.Name, ""), "Active", "Connected", ""))
	}
	eu := f.log("eu", inEurope+"config: {level: warn}, rollout: {canary: 1}")
	canary := all(f.levels("warn", ""), f.counts(eu, 1, 2), f.says(eu, "RolledOut", "Canary", ""))
	f.eventually("one canary", canary)
	f.consistently("one canary", canary)

	f.log("eu", inEurope+"config: {level: warn}")
	f.eventually("all", f.levels("warn", "warn"), f.counts(eu, 2, 2), f.says(eu, "RolledOut", "Complete", ""))

	f.label(1, "{region: us}")
	f.eventually("collection", f.levels("warn", ""), f.counts(eu, 1, 1))
	everywhere := f.log("default", "config: {level: info}")
	f.eventually("the default", f.levels("warn", "info"), f.counts(everywhere, 1, 1))
}

func override(f *fixture) {
	incident := f.log("incident", "override: {clusters: [worker-1], duration: 1h}, config: {level: debug}")
	f.eventually("the override", f.levels("debug", "info"), f.counts(incident, 1, 1))

	// Shortened only now, so that it cannot end before the test has seen it.
	must(f.t, f.Hub.Client.Get(f.t.Context(), client.ObjectKeyFromObject(incident), incident))
	end := metav1.Now().Add(2 * aWhile)
	f.log("incident", fmt.Sprintf("override: {clusters: [worker-1], duration: %s}, config: {level: debug}", end.Sub(incident.GetCreationTimestamp().Time)))
	f.eventually("its end", f.levels("warn", "info"), f.says(incident, "RolledOut", "Expired", ""), f.counts(incident, 0, 0))
	if early := end.Sub(metav1.Now().Time); early > aWhile { // Replicas know the hub's clock to within a second.
		f.t.Errorf("it ended %s early", early)
	}
	f.delete(incident)
}

func overlap(f *fixture) {
	eu := f.log("eu", inEurope+"config: {level: warn}")
	for _, resolve := range []func(){
		func() {
			west := f.log("west", "clusterSelector: {matchLabels: {region: us}}, config: {level: error}")
			f.eventually("both to be valid", f.says(eu, "Valid", "Normal", ""), f.says(west, "Valid", "Normal", ""), f.levels("warn", "error"))
			f.delete(west)
		},
		func() { f.delete(f.object("example.com/v1", "LogConfig", "west", "")) },
	} {
		west := f.log("west", "clusterSelector: {matchExpressions: [{key: region, operator: In, values: [eu, us]}]}, config: {level: error}")
		f.eventually("both to be invalid",
			f.says(eu, "Valid", "Overlap", `"west"`), f.says(west, "Valid", "Overlap", `"eu"`), f.invalid(2, "eu", "west"), f.levels("warn", "info"))
		resolve()
		f.eventually("the other to be valid", f.says(eu, "Valid", "Normal", ""), f.invalid(0), f.levels("warn", "info"))
	}
}

// invalid checks the count of invalid targets in the CustomConfig's status, and the start of their list.
func (f *fixture) invalid(count int, first ...string) check {
	return func(ctx context.Context) error {
		var status v1alpha1.CustomConfigStatus
		if _, err := f.status(ctx, f.registration, &status); err != nil {
			return err
		}
		if int(status.InvalidTargetCount) != count || len(status.InvalidTargets) != min(count, 16) ||
			!slices.EqualFunc(status.InvalidTargets[:len(first)], first, func(t v1alpha1.InvalidTarget, name string) bool { return t.Name == name }) {
			return fmt.Errorf("the status is %+v", status)
		}
		return nil
	}
}

func lastGood(f *fixture) {
	held := f.unchanged(f.Workers[0].Client, configMap(logType))
	eu := f.log("eu", "clusterSelector: {matchLabels: {zone: a}}, config: {level: error}")
	f.eventually("the refusal", f.says(eu, "Valid", "SelectorNotAllowed", `"zone"`), f.says(eu, "RolledOut", "NotValid", "last good"))
	f.log("eu", inEurope+"config: {level: "+strings.Repeat("x", 64<<10)+"}")
	var junk []client.Object
	for i := range 17 {
		junk = append(junk, f.log(fmt.Sprint("junk-", i), "priority: high, config: {}"))
	}
	f.log("default", "config: {level: notice}")
	f.eventually("only the valid one to change", f.says(eu, "Valid", "TooLarge", "65536"), f.invalid(18, "eu", "junk-0"), f.levels("warn", "notice"))
	must(f.t, held(f.t.Context()))

	f.delete(junk...)
	f.log("eu", inEurope+"config: {level: warn}")
	f.log("default", "config: {level: info}")
	f.eventually("all to be valid", f.invalid(0), f.levels("warn", "info"))
}

func drift(f *fixture) {
	ctx, worker := f.t.Context(), f.Workers[1].Client
	theirs := configMap("other.example.com")
	theirs.Labels = map[string]string{v1alpha1.OriginLabel: "another-hub"}
	must(f.t, worker.Create(ctx, theirs))
	untouched := f.unchanged(worker, theirs)

	for _, edit := range []string{"data: {config.json: edited, extra: x}", "{immutable: true, data: {config.json: edited}}"} {
		f.patch(worker, configMap(logType), edit)
		f.eventually("the repair", f.levels("warn", "info"))
	}
	must(f.t, worker.Delete(ctx, configMap(logType)))
	f.eventually("the repair", f.levels("warn", "info"))

	f.patch(worker, configMap(logType), "{metadata: {labels: {shardfleet.dev/origin: another-hub}}, data: {config.json: theirs}}")
	taken := f.unchanged(worker, configMap(logType))
	f.eventually("the conflict", f.fails("worker-2", logType, "not this hub's"))
	f.delete(f.object("example.com/v1", "LogConfig", "default", ""))
	f.eventually("nothing to be wanted", func(ctx context.Context) error {
		applied, err := f.applied(ctx, "worker-2", logType)
		if err == nil && applied.Type != "" {
			err = fmt.Errorf("worker-2 reports %+v", applied)
		}
		return err
	})
	must(f.t, all(untouched, taken)(ctx))
	must(f.t, worker.Delete(ctx, configMap(logType)))

	role := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.Namespace, Name: "shardfleet-config"}}
	f.patch(worker, role, `rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}]`)
	// The right to copy Jobs' ConfigMaps would cover these too.
	var account rbacv1.ClusterRole
	must(f.t, worker.Get(ctx, client.ObjectKey{Name: "shardfleet-worker"}, &account))
	account.Rules = slices.DeleteFunc(account.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Equal(rule.Resources, []string{"configmaps"}) })
	must(f.t, worker.Update(ctx, &account))
	f.awaitRefusal(1, "create")
	everywhere := f.log("default", "config: {level: info}")
	f.eventually("the missing permission", f.fails("worker-2", logType, "Role shardfleet-config"), f.says(everywhere, "RolledOut", "Progressing", `"worker-2"`))
	f.patch(worker, role, `rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, delete]}]`)
	f.eventually("delivery", f.levels("warn", "info"))
}

// awaitRefusal waits until a worker's authorizer has seen that the fleet lost a verb on ConfigMaps.
func (f *fixture) awaitRefusal(worker int, verb string) {
	f.eventually("the role to apply", func(ctx context.Context) error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + fleet.Namespace + ":" + fleet.Name,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: fleet.Namespace, Verb: verb, Resource: "configmaps"},
		}}
		err := f.Workers[worker].Client.Create(ctx, review)
		if err == nil && review.Status.Allowed {
			err = fmt.Errorf("%s is still allowed", verb)
		}
		return err
	})
}

func dryRun(f *fixture) {
	held := f.workersUnchanged()
	f.patch(f.Hub.Client, f.registration, "spec: {dryRun: true}")
	eu := f.log("eu", inEurope+"config: {level: error}")
	bad := f.log("bad", "rollout: {canary: 120%}, config: {}")
	f.eventually("the reports", f.says(eu, "RolledOut", "DryRun", "would change: 1"), f.counts(eu, 0, 1), f.says(bad, "Valid", "InvalidSpec", "spec.rollout.canary"))
	f.consistently("no delivery", held)

	f.delete(bad)
	f.patch(f.Hub.Client, f.registration, "spec: {dryRun: false}")
	f.eventually("delivery", f.levels("error", "info"))
}

const noteType = "notes.example.com"

func namespaced(f *fixture) {
	crd := f.object("apiextensions.k8s.io/v1", "CustomResourceDefinition", noteType, `group: example.com, scope: Namespaced, names: {kind: Note, plural: notes},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`)
	f.apply(f.parse(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: notes, labels: {shardfleet.dev/aggregate-to-config: "true"}},
		rules: [{apiGroups: [example.com], resources: [notes], verbs: [list, watch]}]}`))
	f.apply(crd)
	notes := f.own("CustomConfig", "notes", "targetType: {group: example.com, version: v1, resource: notes}")
	note := f.object("example.com/v1", "Note", "motd", "config: {text: hello}")
	note.SetNamespace("default")
	f.apply(note)
	source := func(want string) check {
		return func(ctx context.Context) error {
			applied, err := f.applied(ctx, "worker-2", noteType)
			if err == nil && applied.Source != want {
				err = fmt.Errorf("worker-2 reports %+v", applied)
			}
			return err
		}
	}
	f.eventually("delivery", source("default/motd"), f.says(notes, "Ready", "RequestFailed", "no status subresource"))

	f.patch(f.Hub.Client, crd, `spec: {versions: [{name: v1, served: true, storage: true, subresources: {status: {}},
		schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`)
	f.eventually("the missing permission", f.says(notes, "Ready", "PermissionDenied", "patch "+noteType+"/status"))

	f.delete(crd)
	f.eventually("collection", source(""), f.says(notes, "Valid", "TargetTypeNotExist", ""))
	f.delete(notes)
	f.eventually("the CustomConfig to go", f.gone(notes))
}
