package browser

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/internal/cli/dashboard"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/cli/inspect/explain"
)

// testLargeFleet serves made-up facts: 20,000 Jobs in 5,000 namespaces, and a handover and a failover held still.
func testLargeFleet(t *testing.T, b *browser) {
	listener, err := dashboard.Listen("127.0.0.1:0")
	must(t, err)
	large, served := newLargeFleet(time.Now()), make(chan error)
	go func() {
		served <- dashboard.Serve(t.Context(), listener, dashboard.Source{
			Hub:  "production",
			Read: func(context.Context) (inspect.Facts, error) { return large.next(), nil },
			Explain: func(context.Context, inspect.Job) (explain.Explanation, error) {
				return explain.Explanation{}, errors.New("there is no hub")
			},
			Logs: func(context.Context, inspect.Job, io.Writer) error { return errors.New("there is no hub") },
		})
	}()
	t.Cleanup(func() { must(t, <-served) })
	b.emulate(1280, 1000, "dark")
	b.open("http://" + listener.Addr().String())

	b.step("the overview leads with what is amiss", func(_ *testing.T, b *browser) {
		b.awaitText("#findings .badge", `Unreachable(?s:.*)LateLease(?s:.*)QuotaFull`)
		b.awaitText("#totals p", `^2,000 Jobs\n18,000 Jobs\n\d+ of 300 workers\n30 of 32 replicas$`)
		b.awaitText("#gpus", `19,136 nvidia.com/gpu(?s:.*)Not counted: 1 worker`)
		b.await(`document.querySelector(".plot .used").getAttribute("d")`, `^M.*L`)
		b.screenshot("overview-dark")
	})

	b.step("a page of Jobs survives a reload", func(_ *testing.T, b *browser) {
		b.click("#totals li:nth-child(2) a")
		b.awaitText(".pager", `^1 to 50 of 18,000 Jobs`)
		b.click(".pager a")
		b.post("/refresh", object{}, nil)
		b.awaitText(".pager", `^51 to 100 of 18,000 Jobs`)
		b.awaitText("#jobs tbody tr:first-child", `Waiting(?s:.*)\s51 of 900\s+in \d`)
		b.screenshot("jobs-dark")
	})

	b.emulate(1280, 1000, "light")
	b.step("the search works by keyboard", func(_ *testing.T, b *browser) {
		b.press("/worker-29")
		b.awaitText("#hits [aria-selected=true]", `^worker\s+worker-29\s+(shardfleet-\d+|no owner)$`)
		b.awaitText("#hit-count", `^11 matches$`)
		b.screenshot("search")
		b.press(keyDown + keyEnter)
		b.awaitText("#view h2", `^Worker worker-290$`)
		b.awaitText(".nodes li", `^6 nodes\s+each 8 busy\n`)
		b.await("scrollY", `^0$`)
		b.screenshot("worker")
	})

	b.step("a quota opens to its namespaces, in one unit", func(_ *testing.T, b *browser) {
		b.visit("#/quotas")
		b.awaitText("#quotas", `vision\s+Full(?s:.*)0\.5 of 2 TiB`)
		b.screenshot("quotas")
		b.visit("#/quota/vision")
		b.awaitText(".pager", `^1 to 50 of 250 namespaces`)
		b.screenshot("quota")
	})

	b.step("the shards", func(_ *testing.T, b *browser) {
		b.visit("#/shards")
		b.awaitCount("#shards tbody tr", 32)
		b.awaitCount("#partitions .moving", 12)
		b.awaitCount("#partitions .unowned", 32)
		b.awaitText("#bands span", `^0\n1\n2\n(?s:.*)\n31$`)
		b.awaitText("#shards tbody tr:nth-child(10)", `^shardfleet-9\s+Late Lease`)
		b.screenshot("shards")
		b.click("#partitions .moving")
		b.awaitText("#pointed", `^Partition 0 · shardfleet-0 → shardfleet-31 · `)
		b.click("#order label:last-child")
		b.awaitCount("#bands span", 0)
	})

	b.step("every view fits a phone", func(_ *testing.T, b *browser) {
		b.emulate(360, 1500, "light")
		for _, view := range [][2]string{
			{"queues", "Queues and cohorts"}, {"queue/vision", "Queue vision"}, {"cohort/research", "Cohort research"}, {"workers", "Workers"}, {"quotas", "Quotas"},
			{"namespace/team-1", "Namespace team-1"}, {"job/team-0/Job/train-5000", "Job train-5000"}, {"shards", "Shards"}, {"worker/%", "%"}, {"nowhere", "No such view"}, {"", "Overview"},
		} {
			b.visit("#/" + view[0])
			b.awaitText("#view h2", "^"+view[1]+"$")
			b.await("document.documentElement.scrollWidth > document.documentElement.clientWidth", `^false$`)
		}
		b.screenshot("overview-narrow")
	})
	b.emulate(1280, 1240, "light")
	b.screenshot("overview")
	b.expectNoErrors()
	b.open("about:blank")
}
