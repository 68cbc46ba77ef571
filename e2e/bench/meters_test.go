package bench

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/client-go/rest"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/process"
)

var profiles = flag.String("profiles", "", "an absolute folder in which to save CPU and heap profiles")

const mebibyte = 1 << 20

// cpuSeconds returns how long the processes have run, in user and kernel mode.
func cpuSeconds(b *testing.B, processes ...*process.Process) (total float64) {
	for _, p := range processes {
		// This is Linux's clock_getcpuclockid, which is finer than the ticks in /proc.
		var spent unix.Timespec
		must(b, unix.ClockGettime(int32(^p.PID()<<3|2), &spent))
		total += time.Duration(spent.Nano()).Seconds()
	}
	return total
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakResident sums the most bytes that each process has had in memory.
func peakResident(b *testing.B, processes ...*process.Process) (total float64) {
	for _, p := range processes {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
		must(b, err)
		kibibytes, err := strconv.ParseFloat(string(peakLine.FindSubmatch(status)[1]), 64)
		must(b, err)
		total += 1024 * kibibytes
	}
	return total
}

func liveHeap(b *testing.B, r *fleet.Replica) float64 {
	// A sync.Pool outlasts one collection, so this is needed even if no profile is.
	profile, err := controlplane.Get(b.Context(), http.DefaultClient, r.PprofURL+"/debug/pprof/heap?gc=1")
	must(b, err)
	saveProfile(b, r.Name+".heap", profile)
	heap, err := r.LiveHeap(b.Context())
	must(b, err)
	return heap
}

// profileCPU starts profiles of the hub and the replicas, if any are wanted.
func profileCPU(b *testing.B, env *fleettest.Env, period time.Duration) {
	profileProcesses(b, env.Hub, env.Running(), period)
}

func profileProcesses(b *testing.B, hub *controlplane.Cluster, replicas []*fleet.Replica, period time.Duration) {
	if *profiles == "" {
		return
	}
	profile := func(name, server string, via *http.Client) {
		background(b, func(ctx context.Context) {
			if cpu, err := controlplane.Get(ctx, via, fmt.Sprintf("%s/debug/pprof/profile?seconds=%.0f", server, max(1, period.Seconds()))); err == nil {
				saveProfile(b, name+".cpu", cpu)
			}
		})
	}
	admin, err := rest.HTTPClientFor(hub.Config)
	must(b, err)
	profile(hub.Name, hub.Config.Host, admin)
	for _, r := range replicas {
		profile(r.Name, r.PprofURL, http.DefaultClient)
	}
}

func saveProfile(b *testing.B, name string, profile []byte) {
	if *profiles == "" {
		return
	}
	name = strings.ReplaceAll(b.Name(), "/", "-") + time.Now().Format("-150405-") + name
	if err := os.WriteFile(filepath.Join(*profiles, name), profile, 0o600); err != nil {
		b.Error(err)
	}
}

// writes counts those that any server has had, but for Leases. fleets is those that replicas made.
func writes(b *testing.B, env *fleettest.Env) (all, fleets float64) {
	for _, cluster := range env.Clusters() {
		log, err := os.ReadFile(cluster.AuditLog)
		must(b, err)
		all += float64(bytes.Count(log, []byte("\n")))
		fleets += float64(bytes.Count(log, []byte(`"username":"system:serviceaccount:`+fleet.Namespace+`:`)))
	}
	return all, fleets
}

// afterthought is longer than the fleet or Kueue puts off a write of status.
const afterthought = 7 * time.Second

// awaitQuiet waits until nobody has written for a period.
func awaitQuiet(b *testing.B, env *fleettest.Env, period time.Duration) {
	eventually(b, "writes to stop", func(context.Context) error {
		for _, cluster := range env.Clusters() {
			log, err := os.Stat(cluster.AuditLog)
			if err != nil {
				return err
			}
			if time.Since(log.ModTime()) < period {
				return fmt.Errorf("%s is still being written to", cluster.Name)
			}
		}
		return nil
	})
}
