package main

import "github.com/grafana/grafana-foundation-sdk/go/units"

// fleetPage says first whether anything is wrong, and then where.
func fleetPage(load string) page {
	return page{
		uid: fleetUID, title: "Shardfleet / Fleet", description: "The whole fleet: ownership, workers, quotas, queues and resources.",
		matchers: fleetMatchers, links: []pageLink{{"Shard", shardUID}, {"Cohorts and GPUs", cohortsUID}},
		rows: []row{health(load), ownership(load), leases, workers, quotas, jobs, controllers, fleetResources()},
	}
}

func health(load string) row {
	return row{"Health", []line{{
		figure{
			title: "Replicas", description: "Replicas that hold a Lease and may write.",
			unit: units.Number, expr: sum("", "shardfleet_lease_valid"), mappings: whenAbsent("Down", "red"),
		},
		figure{
			title: "Unowned", description: "Partitions, out of 1,024, with no live owner. Above zero for a few seconds in a failover.",
			unit: units.Number, expr: "max(shardfleet_unowned_partitions{SCOPE} and shardfleet_lease_valid{SCOPE} == 1)",
			steps: greenBelow(1, "red"), mappings: whenAbsent("All", "red"),
		},
		oldestHandover,
		figure{
			title: "Imbalance", description: "The busiest replica's load, as a multiple of the mean.",
			unit: "suffix:×", expr: "round(max(" + load + ") / (avg(" + load + ") > 0), 0.01)",
			steps: greenBelow(1.5, "orange"), mappings: whenAbsent("Idle", "text"),
		},
		figure{
			title: "Lost workers", description: "Workers to which no replica is connected.",
			unit: units.Number, expr: "sum(" + highest("cluster", "shardfleet_worker_active") + " == bool 0)",
			steps: greenBelow(1, "red"), mappings: whenAbsent("No workers", "text"),
		},
		figure{
			title: "Unenforced quotas", description: "ClusterQuotas that should be Enforced and are not. A new namespace causes that for a moment.",
			unit: units.Number, expr: "sum(" + highest("quota", "shardfleet_quota_enforced") + " == bool 0)",
			steps: greenBelow(1, "orange"), mappings: whenAbsent("No quotas", "text"),
		},
		figure{
			title: "Waiting pods", description: "Pods at the gate. One that is under several quotas counts in each.",
			unit: units.Short, expr: "sum(" + highest("quota", "shardfleet_quota_waiting_pods") + ")", mappings: whenAbsent("No quotas", "text"),
		},
		figure{
			title: "Pending Jobs", description: "Jobs that wait in a ClusterQueue.",
			unit: units.Short, expr: "sum(" + highest("queue", "shardfleet_queue_pending_workloads") + ")", mappings: whenAbsent("No queues", "text"),
		},
	}, {
		replicaTable{"Shards", "Each replica that Prometheus can scrape. Its name opens its own dashboard.", []column{
			{"Lease", units.Number, highest("pod", "shardfleet_lease_valid"), leaseStates},
			{"Role", units.Number, highest("pod", "shardfleet_coordinator"), roles},
			{"Partitions", units.Number, highest("pod", "shardfleet_owned_partitions"), nil},
			{"Load", units.Short, "max by (pod) (" + load + ")", nil},
			{"CPU cores", units.Short, rate("pod", "process_cpu_seconds_total"), nil},
			{"Memory", units.BytesIEC, highest("pod", "process_resident_memory_bytes"), nil},
			{"Uptime", units.Seconds, "max by (pod, version) ((time() - process_start_time_seconds{SCOPE}) * on (pod, instance) group_left (version) shardfleet_build_info{SCOPE})", nil},
		}},
	}}}
}

func ownership(load string) row {
	return row{"Ownership and handovers", []line{{
		graph{
			title: "Owned partitions", description: "They add up to 1,024. A replica whose Lease is overdue counts for none.",
			unit: units.Number, stacked: true,
			queries: []query{{"{{pod}}", "sum by (pod) (shardfleet_owned_partitions{SCOPE} * shardfleet_lease_valid{SCOPE})"}},
		},
		graph{
			title: "Load", description: "The weight of each replica's cached objects, watches and workers, which the coordinator evens out.",
			unit: units.Short, queries: []query{{"{{pod}}", load}},
		},
		timeline{
			"Coordinator", "Which replica publishes the ShardMap. The others work on while there is none.",
			query{"{{pod}}", highest("pod", "shardfleet_coordinator")}, roles,
		},
	}, handovers}}
}

func fleetResources() row {
	return row{"Caches and resources", []line{{
		graph{
			title: "Watches", description: "Watches on the hub that feed each replica's sharded caches. They grow with its namespaces.",
			unit: units.Short, queries: []query{{"{{pod}}", sum("pod", "shardfleet_cache_watches")}},
		},
		cachedObjects,
	}, {
		cpu,
		graph{
			title: "Memory", description: "Each replica's resident memory.",
			unit: units.BytesIEC, queries: []query{{"{{pod}}", highest("pod", "process_resident_memory_bytes")}},
		},
	}}}
}
