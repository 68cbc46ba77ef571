package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/process"
)

// TestDemo uses only what a user has: make, the folder, and signals.
func TestDemo(t *testing.T) {
	root, err := binaries.Repository()
	fleettest.Must(t, err)
	tmp := fleettest.Dir(t)
	dir := filepath.Join(tmp, "my demo")
	demo, err := process.Start(exec.Command("make", "-C", root, "demo", "DEMO_DIR="+dir, "REPLICAS=3", "WORKERS=2"), filepath.Join(tmp, "make.log"))
	fleettest.Must(t, err)
	t.Cleanup(func() {
		demo.Kill()
		t.Log(demo.Log())
	})

	read := func(name string) string {
		t.Helper()
		content, err := os.ReadFile(filepath.Join(dir, name))
		fleettest.Must(t, err)
		return strings.TrimSpace(string(content))
	}
	kubectl := func(cluster string, args ...string) string {
		t.Helper()
		args = append(args, "--kubeconfig", filepath.Join(dir, cluster+".kubeconfig"), "--cache-dir", filepath.Join(tmp, "cache"))
		out, err := exec.CommandContext(t.Context(), filepath.Join(dir, "kubectl"), args...).CombinedOutput()
		if err != nil {
			t.Fatalf("kubectl %v: %v\n%s", args, err, out)
		}
		return string(out)
	}
	shows := func(want, cluster string, args ...string) error {
		if got := kubectl(cluster, args...); got != want {
			return fmt.Errorf("kubectl %v shows %q, want %q", args, got, want)
		}
		return nil
	}
	ownAll := func(ctx context.Context, replicas ...string) error {
		total := 0
		for _, name := range replicas {
			metrics, err := controlplane.Get(ctx, http.DefaultClient, read(name+".url"))
			if err != nil {
				return err
			}
			match := regexp.MustCompile(`(?m)^shardfleet_owned_partitions\S* ([1-9]\d*)$`).FindSubmatch(metrics)
			if match == nil {
				return fmt.Errorf("%s owns nothing", name)
			}
			owned, _ := strconv.Atoi(string(match[1]))
			total += owned
		}
		if total != 1024 {
			return fmt.Errorf("%v own %d partitions", replicas, total)
		}
		return nil
	}
	kill := func(replica string) {
		t.Helper()
		pid, err := strconv.Atoi(read(replica + ".pid"))
		fleettest.Must(t, err)
		fleettest.Must(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	teamAPods := []string{"get", "clusterquota", "team-a", "-o=jsonpath={.status.used.pods}"}

	// A first run builds programs.
	starting, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
	defer cancel()
	fleettest.Must(t, demo.Await(starting, "the demo", func(context.Context) error {
		_, err := os.Stat(filepath.Join(dir, "ready"))
		return err
	}))

	fleettest.Must(t, errors.Join(
		ownAll(t.Context(), "shardfleet-0", "shardfleet-1", "shardfleet-2"),
		shows("8", "hub", teamAPods...),
		shows("worker-1=True worker-2=True ", "hub", "get", "remoteclusters",
			`-o=jsonpath={range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Active")].status} {end}`),
		shows(`{"level":"info"}`, "worker-2", "--namespace=shardfleet-system", "get", "configmap", "logconfigs.example.com", `-o=jsonpath={.data.config\.json}`),
		shows("node/worker-1-node-1\n", "worker-1", "get", "node", "worker-1-node-1", "-o=name"),
		shows("node/worker-2-node-1\n", "worker-2", "get", "node", "worker-2-node-1", "-o=name"),
		shows("4", "hub", "get", "clusterqueue", "team-b", `-o=jsonpath={.status.flavorsBorrowed[0].resources.nvidia\.com/gpu}`),
		shows("96 True", "hub", "get", "node", "shardfleet-worker-1", `-o=jsonpath={.status.allocatable.cpu} {.status.conditions[?(@.type=="Ready")].status}`),
		shows("pod/jobs-on-worker-1\n", "hub", "get", "pods", "--all-namespaces", "--field-selector=spec.nodeName=shardfleet-worker-1", "-o=name"),
	))
	job := strings.TrimSpace(kubectl("hub", "create", "--filename", filepath.Join(root, exampleJob), "-o=name"))
	kubectl("hub", "--namespace=team-a-dev", "wait", job, "--for=condition=Complete", "--timeout="+fleettest.Patience.String())
	worker := kubectl("hub", "--namespace=team-a-dev", "get", job, `-o=jsonpath={.metadata.annotations.shardfleet\.dev/worker}`)
	fleettest.Must(t, shows("0,1", worker, "--namespace=team-a-dev", "get", job, "-o=jsonpath={.status.completedIndexes}"))
	// The scheduler, and nothing else, has placed the Job's pods and the examples'.
	fleettest.Eventually(t, "the scheduler's Events", func(context.Context) error {
		placedBy := []string{"get", "events", "--field-selector=reason=Scheduled", "-o=jsonpath={.items[*].reportingComponent}"}
		if got := kubectl(worker, append(placedBy, "--namespace=team-a-dev")...); strings.Count(got, "default-scheduler") < 2 {
			return fmt.Errorf("the pods on %s were placed by %q", worker, got)
		}
		return shows("default-scheduler default-scheduler", "hub", append(placedBy, "--namespace=team-b-training")...)
	})
	if got := strings.Count(demo.Log(), " has run on worker-"); got != 2 {
		t.Errorf("the demo reports %d Jobs of its own, want 2", got)
	}
	for _, cluster := range []string{"hub", "worker-1"} {
		nodes := []string{"get", "nodes", cluster + "-node-1", cluster + "-node-2", cluster + "-node-3"}
		fleettest.Must(t, shows("", cluster, append(nodes, "-o=jsonpath={.items[*].spec.taints}")...))
	}
	plugin := exec.CommandContext(t.Context(), filepath.Join(dir, "kubectl"), "shardfleet", "logs", "--namespace=team-a-dev", job)
	plugin.Env = []string{"PATH=" + dir, "KUBECONFIG=" + filepath.Join(dir, "hub.kubeconfig")}
	if out, err := plugin.CombinedOutput(); err != nil || strings.Count(string(out), " on "+worker+":") != 2 {
		t.Errorf("kubectl shardfleet logs does not show two pods on %s: %v\n%s", worker, err, out)
	}
	fleettest.Eventually(t, "the status to count the GPUs of the Jobs and of the worker's own pods", func(ctx context.Context) error {
		out, _ := exec.CommandContext(ctx, filepath.Join(dir, "shardfleet"), "status", "--kubeconfig", filepath.Join(dir, "hub.kubeconfig")).CombinedOutput()
		used, free := 0, 0
		for _, row := range regexp.MustCompile(`nvidia.com/gpu: (\d+) used, (\d+) free`).FindAllSubmatch(out, -1) {
			u, _ := strconv.Atoi(string(row[1]))
			f, _ := strconv.Atoi(string(row[2]))
			used, free = used+u, free+f
		}
		if used != 24 || free != 16 {
			return fmt.Errorf("it shows:\n%s", out)
		}
		return nil
	})
	// The API that served them is no obstacle to discovery, or to deleting a namespace.
	kubectl("hub", "api-resources")
	kubectl("hub", "get", "shardfleet", "--all-namespaces")
	kubectl("hub", "create", "namespace", "brief")
	kubectl("hub", "delete", "namespace", "brief", "--timeout="+fleettest.Patience.String())
	snapshot, err := controlplane.Get(t.Context(), http.DefaultClient, read("dashboard.url")+"snapshot")
	if err != nil || !strings.Contains(string(snapshot), `"worker-2"`) || !strings.Contains(demo.Log(), read("dashboard.url")) {
		t.Errorf("the dashboard is not announced, or does not show the fleet: %v\n%s", err, snapshot)
	}
	if read("logs/shardfleet-0.log") == "" {
		t.Error("the log of shardfleet-0 is empty")
	}
	// etcd; an API server, a controller manager, a scheduler and KWOK for each cluster; and the replicas.
	if got, want := len(processesUsing(t, filepath.Join(dir, "state"))), 1+3*4+3; got != want {
		t.Errorf("%d processes are running, want %d", got, want)
	}

	cmdlines := map[string][]byte{}
	for _, name := range []string{"shardfleet-0", "shardfleet-1", "shardfleet-2"} {
		cmdlines[name], err = os.ReadFile(filepath.Join("/proc", read(name+".pid"), "cmdline"))
		fleettest.Must(t, err)
	}
	follow(t, filepath.Join(root, "README.md"), dir)
	kubectl("hub", "--namespace=team-a-dev", "delete", "job", "mine")
	follow(t, filepath.Join(root, "docs", "tutorial.md"), dir)
	var victim string
	fleettest.Eventually(t, "the tutorial to have killed the owner of team a's quota", func(context.Context) error {
		exited := regexp.MustCompile(`(?m)^(shardfleet-\d) has exited`).FindStringSubmatch(demo.Log())
		if exited == nil {
			return errors.New("no replica has exited")
		}
		victim = exited[1]
		return nil
	})
	kubectl("hub", "--namespace=team-a-dev", "scale", "deployment", "web", "--replicas=5")
	survivors := strings.Fields(strings.Replace("shardfleet-0 shardfleet-1 shardfleet-2", victim, "", 1))
	fleettest.Eventually(t, "the takeover", func(ctx context.Context) error {
		if strings.Count(demo.Log(), "Who owns what") < 2 {
			return errors.New("the demo has not printed the new owners")
		}
		return errors.Join(ownAll(ctx, survivors...), shows("12", "hub", teamAPods...))
	})

	// From here on, only a replica that was restarted by hand can answer the webhooks, without which no pod is made.
	args := strings.Split(strings.TrimSuffix(string(cmdlines[victim]), "\x00"), "\x00")
	again := exec.Command(args[0], args[1:]...)
	again.Env = []string{}
	restarted, err := process.Start(again, filepath.Join(tmp, "restarted.log"))
	fleettest.Must(t, err)
	t.Cleanup(restarted.Kill)
	for _, name := range survivors {
		kill(name)
	}
	fleettest.Eventually(t, "the restarted replica to own everything", func(ctx context.Context) error {
		if !regexp.MustCompile(`(?m)^  ` + victim + ` +1024 `).MatchString(demo.Log()) {
			return errors.New("the demo has not printed that")
		}
		return ownAll(ctx, victim)
	})

	kubectl("hub", "--namespace=team-a-dev", "scale", "deployment", "web", "--replicas=18")
	fleettest.Eventually(t, "pods over the limit to wait", func(context.Context) error {
		return shows("20 5", "hub", "get", "clusterquota", "team-a", "-o=jsonpath={.status.used.pods} {.status.waitingPods}")
	})

	restarted.Kill()
	// A terminal sends Ctrl-C to the whole foreground group.
	fleettest.Must(t, syscall.Kill(-demo.PID(), syscall.SIGINT))
	select {
	case <-demo.Done():
	case <-time.After(fleettest.Patience):
		t.Fatal("the demo ignored Ctrl-C")
	}
	if left := processesUsing(t, dir); len(left) > 0 {
		t.Errorf("processes were left behind: %q", left)
	}
	if _, err := os.Stat(filepath.Join(dir, "ready")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the ready file was not removed: %v", err)
	}
}

// processesUsing returns the command lines that mention dir.
func processesUsing(t *testing.T, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob("/proc/[0-9]*/cmdline")
	fleettest.Must(t, err)
	var found []string
	for _, path := range paths {
		// A process may exit between the listing and the read.
		if cmdline, err := os.ReadFile(path); err == nil && strings.Contains(string(cmdline), dir) {
			found = append(found, strings.ReplaceAll(string(cmdline), "\x00", " "))
		}
	}
	return found
}
