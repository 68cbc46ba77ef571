package inspect

import (
	"cmp"
	"fmt"
	"slices"
)

// Text returns the capacity for a terminal.
func (c Capacity) Text() string {
	row := func(g GPUs) []string {
		return []string{cmp.Or(g.Worker, "(all)"), cmp.Or(g.Flavor, "-"), string(g.Resource), fmt.Sprint(g.All), fmt.Sprint(g.Busy), fmt.Sprint(g.Held), fmt.Sprint(g.Idle)}
	}
	var page Page
	page.Section("", Rows([]string{"WORKER", "FLAVOR", "RESOURCE", "ALL", "BUSY", "HELD", "IDLE"}, slices.Concat(c.Workers, c.Totals), row))
	page.Section("", c.queueRows())
	page.Section("Idle while Jobs wait:", Rows(nil, slices.DeleteFunc(slices.Clone(c.Workers), func(g GPUs) bool { return g.WhyIdle == "" }), func(g GPUs) []string {
		return []string{g.Worker, fmt.Sprint(g.Idle, " ", cmp.Or(g.Flavor, string(g.Resource))), g.WhyIdle}
	}))
	page.Unread(c.Unread)
	return cmp.Or(page.String(), "The fleet has no GPUs and no queues.\n")
}

func (c Capacity) queueRows() [][]string {
	if len(c.Queues) > 0 && c.Queues[0].Namespace != "" {
		return Rows([]string{"NAMESPACE", "LOCALQUEUE", "FLAVOR", "RESOURCE", "USED", "ADMITTED", "WAITING"}, c.Queues, func(s QueueShare) []string {
			return []string{s.Namespace, s.Queue, cmp.Or(s.Flavor, "-"), cmp.Or(string(s.Resource), "-"), s.Used.String(), fmt.Sprint(s.Admitted), fmt.Sprint(s.Waiting)}
		})
	}
	return Rows([]string{"QUEUE", "COHORT", "FLAVOR", "RESOURCE", "USED", "GUARANTEE", "BORROWED", "LENT", "ADMITTED", "WAITING"}, c.Queues, func(s QueueShare) []string {
		return slices.Concat([]string{s.Queue, cmp.Or(s.Cohort, "-"), s.Flavor, string(s.Resource)},
			Amounts(&s.Used, s.Guarantee, s.Borrowed, s.Lent), []string{fmt.Sprint(s.Admitted), fmt.Sprint(s.Waiting)})
	})
}
