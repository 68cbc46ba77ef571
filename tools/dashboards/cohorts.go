package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

const (
	ofResource = `{resource="$resource"}`
	// members keeps the series of the chosen cohort's queues.
	members = ` and on (queue) shardfleet_queue_cohort{` + scope + `, cohort="$cohort"}`
)

// cohortsPage follows one resource from the workers to the queues of one cohort.
func cohortsPage() page {
	gpus := dashboard.StringOrArrayOfString{String: new("nvidia.com/gpu")}
	return page{
		uid: cohortsUID, title: "Shardfleet / Cohorts and GPUs", description: "Who has the GPUs: on workers, in queues, and between the queues of a cohort.",
		matchers: fleetMatchers, links: []pageLink{{"Fleet", fleetUID}},
		variables: []cog.Builder[dashboard.VariableModel]{
			labelVariable("resource", "Resource", "The resource to show. Workers report only devices.", "label_values(shardfleet_queue_quota{"+fleetMatchers+"}, resource)").
				Current(dashboard.VariableOption{Text: gpus, Value: gpus}),
			labelVariable("cohort", "Cohort", "The cohort to show.", "label_values(shardfleet_queue_cohort{"+fleetMatchers+"}, cohort)"),
		},
		rows: []row{devices(), queueUse(), cohort()},
	}
}

// bySlot sums a gauge of each queue's flavors.
func bySlot(by, gauge, filter string) string {
	return fmt.Sprintf("sum%s(%s%s)", grouping(by), highest("queue, flavor", gauge+ofResource), filter)
}

// onWorkers sums the devices in the states that a regular expression matches.
func onWorkers(by, states string) string {
	return fmt.Sprintf("sum%s(%s)", grouping(by), highest("cluster, state", `shardfleet_worker_devices{resource="$resource", state=~"`+states+`"}`))
}

// hours is what a counter of use has gained in a window.
func hours(by, kind, window string) string {
	return fmt.Sprintf("sum%s(increase(%s[%s])) / 3600", grouping(by), scoped("shardfleet_usage_"+kind+"_seconds_total"+ofResource), window)
}

func devices() row {
	allocatable := highest("cluster", "shardfleet_worker_devices_allocatable"+ofResource)
	count := func(title, description, expr string) figure {
		return figure{title: title, description: description, unit: units.Short, expr: expr, mappings: whenAbsent("No devices", "text")}
	}
	return row{"Workers", []line{{
		count("Devices", "On the nodes that can take pods, in all connected workers.", "sum("+allocatable+")"),
		count("Used", "Requested by any pod, or by a Job that a worker has accepted.", onWorkers("", "used")),
		count("Held", "Idle, but kept for a Job that waits for more room.", onWorkers("", "held")),
		count("Free", "Neither used nor held. They may be scattered over nodes.", onWorkers("", "free")),
	}, {
		graph{
			title: "Devices by state", description: "All workers together. Much that is held is the price of letting large Jobs start.",
			unit: units.Short, stacked: true, queries: []query{{"{{state}}", onWorkers("state", ".+")}},
		},
		graph{
			title: "Free devices", description: "The ten workers with the most.",
			unit: units.Short, queries: []query{{"{{cluster}}", top(onWorkers("cluster", "free"))}},
		},
		graph{
			title: "Declined Jobs", description: "Jobs that a worker turned down, whatever they request. NoRoom means that its offer was out of date, and costs a Job nothing.",
			unit: units.Short, stacked: true, queries: []query{{"{{cause}}", increase("cause", "shardfleet_dispatch_declined_total")}},
		},
	}}}
}

func queueUse() row {
	total := func(title, description, kind string) figure {
		return figure{title: title, description: description + " shardfleet usage has the exact figure.", unit: units.Short, expr: hours("", kind, "$__range")}
	}
	return row{"All queues", []line{{
		total("Own hours", "Used within quotas, in the time shown.", "own"),
		total("Borrowed hours", "Used beyond quotas, in the time shown.", "borrowed"),
		total("Lost hours", "Used by the attempts that were evicted in the time shown.", "lost"),
	}, {
		graph{
			title: "Held by queue", description: "What admitted Jobs hold, in the ten ClusterQueues with the most.",
			unit: units.Short, queries: []query{{"{{queue}}", top(bySlot("queue", "shardfleet_queue_used", ""))}},
		},
		graph{
			title: "Hours lost to eviction", description: "In the hour before each time, for the ten ClusterQueues that lost the most. minRunTime and checkpoints limit the harm.",
			unit: units.Short, queries: []query{{"{{queue}}", top(hours("queue", "lost", "1h"))}},
		},
	}}}
}

func cohort() row {
	// A cohort need have no room of its own. That has no label queue, so the union drops nothing.
	room := fmt.Sprintf("sum by (flavor) ((%s%s) or %s)",
		highest("queue, flavor", "shardfleet_queue_quota"+ofResource), members, highest("flavor", `shardfleet_cohort_quota{resource="$resource", cohort="$cohort"}`))
	return row{"Cohort $cohort", []line{{
		graph{
			title: "Room", description: "The queues' quotas and the cohort's own room, and what Jobs hold of both.",
			unit: units.Short, queries: []query{{"{{flavor}} room", room}, {"{{flavor}} held", bySlot("flavor", "shardfleet_queue_reserved", members)}},
		},
		graph{
			title: "Held against the guarantee", description: "What each queue holds, as a part of its quota. Above 100% it borrows.",
			unit: units.PercentUnit, queries: []query{{
				"{{queue}}", bySlot("queue", "shardfleet_queue_reserved", members) + " / (" + bySlot("queue", "shardfleet_queue_quota", "") + " > 0)",
			}},
		},
		graph{
			title: "Pending Jobs", description: "Jobs that wait in each queue, for any resource.",
			unit: units.Short, queries: []query{{"{{queue}}", highest("queue", "shardfleet_queue_pending_workloads") + members}},
		},
	}, {
		graph{
			title: "Borrowed", description: "What each queue holds beyond its quota, and may have to give back.",
			unit: units.Short, stacked: true, queries: []query{{"{{queue}}", bySlot("queue", "shardfleet_queue_borrowed", members)}},
		},
		graph{
			title: "Lent", description: "What other queues hold of each queue's quota.",
			unit: units.Short, stacked: true, queries: []query{{"{{queue}}", bySlot("queue", "shardfleet_queue_lent", members)}},
		},
		graph{
			title: "Recent use for weight", description: "The share of the cohort's room that each queue has lately borrowed, over its weight. The lowest borrows next.",
			unit: units.PercentUnit, queries: []query{{
				"{{queue}}", highest("queue", "shardfleet_queue_recent_use") + " / " + highest("queue", "shardfleet_queue_weight") + members,
			}},
		},
	}, {
		graph{
			title: "Evictions", description: "Reclaimed gives borrowed room back, and Preempted makes room within a queue.",
			unit: units.Short, stacked: true, queries: []query{{"{{queue}} {{reason}}", increase("queue, reason", "shardfleet_queue_evictions_total") + members}},
		},
		graph{
			title: "Who reclaims from whom", description: "Jobs evicted, since the cohort last moved to another replica.",
			unit: units.Short, queries: []query{{"{{by}} from {{queue}}", highest("queue, by", "shardfleet_queue_reclaims_total") + members}},
		},
	}}}
}
