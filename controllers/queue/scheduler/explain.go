package scheduler

import (
	"fmt"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// waiting is the verdict for a Job that lacks room. One that waits for a ClusterQuota has that as its reason.
func (c *contender) waiting(o outcome, why func() string) verdict {
	if workload.WaitsForQuota(c.QueuedWorkload) {
		return verdict{outcome: o}
	}
	return verdict{o, events.ReasonWaitingForRoom, func() string { return fmt.Sprintf("waiting for ClusterQueue %q: %s", c.queue.Name, why()) }}
}

// whyNoRoom says what a Job that could run is short of: quota, nodes, or its turn.
func (p *pass) whyNoRoom(c *contender) string {
	q := c.queue
	free := flavor.Least(p.taken.Available(q.Name), p.field.Soon.Available(q.Name))
	chosen, found := c.Could(c.options, free, nil)
	switch {
	case !found:
		return c.options.WhyNoRoom(q.most, free)
	case !c.FitsNow(chosen):
		return c.WhyNoRoom(chosen)
	}
	return "needs room that is held for an earlier Job, which it may use only if its annotation " + v1alpha1.MaxRunTimeAnnotation + " shows that it will end in time"
}

// hopeless is the verdict for a Job that could not run even if all the fleet's Jobs ended. It stands in nobody's way.
func (c *contender) hopeless() verdict {
	q := c.queue
	if _, found := c.options.Search(flavor.Any, q.most); !found {
		return verdict{reason: events.ReasonInadmissible, message: func() string {
			return fmt.Sprintf("ClusterQueue %q cannot admit this Job: %s", q.Name, c.options.WhyTooLarge(q.most))
		}}
	}
	if chosen, found := c.Outgrown(c.options, q.most); found {
		return c.waiting(waits, func() string { return c.WhyNoRoom(chosen) + "; pods that the fleet did not place have the rest" })
	}
	why, declined := c.WhyNoWorker(c.options, q.most)
	if declined {
		return verdict{reason: v1alpha1.ReasonDeclined, message: why}
	}
	return verdict{reason: events.ReasonNoWorker, message: why}
}
