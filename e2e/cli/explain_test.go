package cli

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/internal/cli/inspect/explain"
)

func testExplain(f *fixture) {
	f.Create(f.Hub, newJob("first", "main", "3"))
	f.await(f.admin, "explain job first -n team", 0, `State: +Running`, `Worker: +worker-1`, `cluster/worker-1 +\d+ +shardfleet-0 +Active`)
	f.Create(f.Hub, newJob("train", "main", "2"), newJob("lost", "typo", "1"), &corev1.Pod{ObjectMeta: named(team, "large"), Spec: podSpec("7")})

	f.step("a tenant learns why a Job waits, and what it may not read", func(f *fixture) {
		f.await(f.tenant, "explain job/train", 0, `State: +Waiting \(WaitingForRoom\)`, `needs cpu 2 in flavor "standard", 1 of 4 free`, `What to do: +Wait`,
			`quota/team +requests.cpu +3 +3 +6`, `Position: +1 of 1 waiting Job`, `Estimated start: +not known: .*no run time`,
			`the ShardMap in shardfleet-system +forbidden`, `ClusterQueue "team" +forbidden`)
		f.await(f.tenant, "explain jobs.batch/lost", 0, `Waiting \(LocalQueueDoesNotExist\)`, `correct the label`)
	})
	f.step("an administrator also sees the owners and the queue", func(f *fixture) {
		out := f.await(f.admin, "explain job/train -n team", 0, `queue/team +cpu in standard +- +3 +4`, `queue/team +\d+ +shardfleet-0 +Active`)
		if strings.Contains(out, "Could not read") {
			f.t.Error("something is unread")
		}
	})
	f.step("a pod and its namespace", func(f *fixture) {
		f.await(f.tenant, "explain po/large", 0, `Waiting \(ExceedsQuota\)`, `waiting for ClusterQuota "team": needs requests.cpu 7`)
		f.await(f.tenant, "explain ns/team", 0, `State: +Waiting`, `Waiting pods: +large\n`, `Waiting Jobs: .*train`, `LocalQueue main: +ClusterQueue team; Ready`)
	})
	f.step("a worker and a queue", func(f *fixture) {
		f.await(f.admin, "explain cluster/worker-1", 0, `Active \(Connected\)`, `Nodes: +1 of 1`, `Jobs: .*team/first`)
		f.expect(f.admin, "explain cqueue/team -o yaml", 0, `(?m)^state: Active$`, `flavor: standard`)
		f.expect(f.tenant, "explain cluster/worker-1", 1, `Unknown \(Forbidden\)`, `RemoteCluster "worker-1" +forbidden`)
	})
	f.step("JSON", func(f *fixture) {
		var e explain.Explanation
		must(f.t, json.Unmarshal([]byte(f.expect(f.tenant, "explain job/first -o json", 0)), &e))
		if e.State != explain.Running || e.Worker != "worker-1" || e.Namespace != team {
			f.t.Errorf("got %+v", e)
		}
	})
	f.step("mistakes", func(f *fixture) {
		f.expect(f.tenant, "explain job/nobody", 1, `Job "nobody" in namespace "team" does not exist on the hub`)
		f.expect(f.admin, "explain jobset/nobody", 1, `JobSet "nobody" in namespace "default" does not exist`)
		f.expect(f.admin, "explain job/first -n team --fleet-namespace default", 0, `Unowned`, `No live replica serves`)
	})
}

func testCompletion(f *fixture) {
	f.expect(f.admin, "__complete explain cluster/w", 0, `^cluster/worker-1\n:4\n`)
	f.expect(f.tenant, "__complete explain lqueue ma", 0, `^main\n:4\n`)
	f.expect(f.tenant, "__complete explain cluster/", 0, `^:4\n`)
	f.expect(f.admin, "__complete logs -n te", 0, `^team\n:4\n`)
	f.expect(f.admin, "__complete logs --worker-context w", 0, `worker-1\n`)

	kubectl, err := f.Group.Find(f.t.Context(), binaries.Kubectl)
	must(f.t, err)
	path := f.t.TempDir()
	for _, name := range []string{"kubectl-shardfleet", "kubectl_complete-shardfleet"} {
		must(f.t, os.Symlink(f.program, filepath.Join(path, name)))
	}
	for line, want := range map[string]string{
		"shardfleet explain job/first --help":   "kubectl shardfleet explain KIND/NAME",
		"__complete shardfleet explain quota/t": "quota/team\n",
	} {
		cmd := exec.CommandContext(f.t.Context(), kubectl, strings.Fields(line)...)
		cmd.Env = []string{"PATH=" + path, "HOME=" + path, "KUBECONFIG=" + f.admin, "GORACE=atexit_sleep_ms=0"}
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			f.t.Errorf("kubectl %s: want %q, got %v and:\n%s", line, want, err, out)
		}
	}
}
