package bench

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"text/template"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/await"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

var (
	shrink  = flag.Int("shrink", 1, "divide the work by this, for a quick try whose figures mean little")
	release = flag.Bool("release", false, "run the last release in place of this checkout, to compare them on one machine")
)

const (
	// clients is how many requests a benchmark has under way at a time.
	clients = 32
	// patience only ends a benchmark that has failed.
	patience = 15 * time.Minute
)

var must = fleettest.Must

//go:embed testdata/audit.yaml
var auditWrites []byte

func sized(n int) int { return max(1, n / *shrink) }

// start returns clusters whose audit logs have a line for each write. Each benchmark runs once, whatever b.N is.
func start(b *testing.B, opts fleet.Options) *fleettest.Env {
	opts.Hub.AuditPolicy, opts.Worker.AuditPolicy = auditWrites, auditWrites
	if *release {
		build, err := binaries.AtCommit(b.Context(), os.Stderr, binaries.Released)
		must(b, err)
		opts.Binary, opts.Manifests = build.Program, build.Manifests
	}
	b.ReportMetric(0, "ns/op") // This hides the column.
	env := fleettest.Start(b, opts)
	must(b, env.Hub.ApplyFile(b.Context(), flowSchema(b)))
	return env
}

// flowSchema renders the chart's, without which a busy hub queues the replicas' Leases behind their other requests.
func flowSchema(b *testing.B) string {
	const name = "flowschema.yaml"
	text, err := template.New(name).Funcs(template.FuncMap{
		"include": func(string, any) string { return "" }, "nindent": func(int, string) string { return " {}" }, "quote": strconv.Quote,
	}).ParseFiles("../../charts/shardfleet/templates/" + name)
	must(b, err)
	return execute(b, text, map[string]map[string]any{
		"Values": {"flowSchema": map[string]bool{"enabled": true}}, "Release": {"Namespace": fleet.Namespace},
	})
}

// render returns the path of a file that is made from a template in testdata.
func render[T any](b *testing.B, name string, values T) string {
	text, err := template.ParseFiles(filepath.Join("testdata", name))
	must(b, err)
	return execute(b, text, values)
}

func execute[T any](b *testing.B, text *template.Template, values T) string {
	file, err := os.Create(filepath.Join(b.TempDir(), text.Name()))
	must(b, err)
	must(b, errors.Join(text.Execute(file, values), file.Close()))
	return file.Name()
}

// startBare is start for a run with no replica, which pays for none of the fleet's admission.
func startBare(b *testing.B, opts fleet.Options) *fleettest.Env {
	env := start(b, opts)
	must(b, env.Hub.Client.DeleteAllOf(b.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{}))
	awaitQuiet(b, env, 2*time.Second) // The API server reloads its policies once a second.
	return env
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

// each calls do for 0 to n-1, as many at a time as there are clients.
func each(b *testing.B, n int, do func(ctx context.Context, i int) error) {
	b.Helper()
	running, ctx := errgroup.WithContext(b.Context())
	running.SetLimit(clients)
	for i := range n {
		running.Go(func() error { return do(ctx, i) })
	}
	must(b, running.Wait())
}

// createPersistently tries again if the hub refuses, as it does when a webhook's replica has just gone.
func createPersistently(ctx context.Context, hub client.Client, obj client.Object) error {
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		err := client.IgnoreAlreadyExists(hub.Create(ctx, obj.DeepCopyObject().(client.Object)))
		if err == nil || ctx.Err() != nil || time.Since(began) > fleettest.Patience {
			return err
		}
	}
}

func eventually(b *testing.B, what string, check func(context.Context) error) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.Context(), patience)
	defer cancel()
	must(b, await.Until(ctx, what, check))
}

// background runs until the benchmark ends.
func background(b *testing.B, run func(context.Context)) {
	var running sync.WaitGroup
	b.Cleanup(running.Wait)
	running.Go(func() { run(b.Context()) })
}

// compare reports a ratio of two figures, unless -bench left out the run that gives one of them.
func compare(b *testing.B, figure, base float64, unit string) {
	if figure != 0 && base != 0 {
		b.ReportMetric(figure/base, unit)
	}
}
