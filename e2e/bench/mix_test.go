package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// With fewer than 20 gangs, their p95 wait is only the longest.
var decks = flag.Int("decks", 10, "how many times the placement scenario deals its 20 Jobs")

const (
	gpusPerNode = 8
	mixSeed     = 1

	// Two seconds stand for a minute: Jobs last 20 to 60 minutes, and the queues' defaults are scaled alike.
	shortestJob, longestJob = 40 * time.Second, 120 * time.Second
	holdAfter, startTimeout = 20 * time.Second, 60 * time.Second

	// The first deck fills the workers and leaves a backlog. The others ask for 1.08 times the usable GPUs.
	// At twice this pace the peer spends most of its rate limit.
	firstPace, laterPace = 2 * time.Second, 5 * time.Second
)

// gpuWorkers has 72 GPUs, of which 64 are usable.
var gpuWorkers = [workers]gpuWorker{{nodes: 2, foreign: 2}, {nodes: 3, foreign: 4}, {nodes: 4, foreign: 2}}

// A gpuWorker has a pod that no queue has placed, with foreign GPUs of its first node.
type gpuWorker struct{ nodes, foreign int }

func (w gpuWorker) usable() int { return w.nodes*gpusPerNode - w.foreign }

func usableGPUs() (total int) {
	for _, w := range gpuWorkers {
		total += w.usable()
	}
	return total
}

// A gpuJob is one Job of the mix.
type gpuJob struct {
	name string
	gpus int
	// urgent lets it preempt the others.
	urgent bool
	// It arrives after gap, and needs all its pods for length.
	gap, length time.Duration
}

func (j gpuJob) pods() int { return (j.gpus + gpusPerNode - 1) / gpusPerNode }

// deck is dealt again and again, so that every stretch of a run has every size.
var deck = slices.Concat(
	slices.Repeat([]gpuJob{{gpus: 1}}, 10),
	slices.Repeat([]gpuJob{{gpus: 4}}, 4), []gpuJob{{gpus: 4, urgent: true}},
	slices.Repeat([]gpuJob{{gpus: 8}}, 2), []gpuJob{{gpus: 8, urgent: true}},
	slices.Repeat([]gpuJob{{gpus: 16}}, 2),
)

func mix() (jobs []gpuJob) {
	random := rand.New(rand.NewPCG(mixSeed, 0))
	for round := range *decks {
		for _, i := range random.Perm(len(deck)) {
			j := deck[i]
			j.name, j.gap = fmt.Sprintf("job-%d-of-%d", len(jobs), j.gpus), laterPace
			if round == 0 {
				j.gap = firstPace
			}
			j.length = shortestJob + time.Duration(random.Int64N(int64(longestJob-shortestJob)))
			j.gap, j.length = j.gap/time.Duration(*shrink), j.length/time.Duration(*shrink)
			jobs = append(jobs, j)
		}
	}
	return jobs
}
