package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

// shardPage puts the replica's own machinery first, and then the keys that it owns.
func shardPage(load string) page {
	return page{
		uid: shardUID, title: "Shardfleet / Shard", description: "One replica, and the workers, quotas and queues that it owns.",
		matchers: fleetMatchers + `, pod="$shard"`, links: []pageLink{{"Fleet", fleetUID}},
		variables: []cog.Builder[dashboard.VariableModel]{
			labelVariable("shard", "Shard", "The replica to show.", "label_values(up{"+fleetMatchers+"}, pod)"),
		},
		rows: []row{replica(load), shardResources(), leases, controllers, workers, quotas, jobs},
	}
}

func replica(load string) row {
	return row{"Replica", []line{{
		figure{
			title: "Lease", description: "A replica writes nothing while its Lease is overdue.",
			unit: units.Number, expr: highest("", "shardfleet_lease_valid"), mappings: append(whenAbsent("Down", "red"), leaseStates...),
		},
		figure{
			title: "Role", description: "The coordinator also publishes the ShardMap.",
			unit: units.Number, expr: highest("", "shardfleet_coordinator"), mappings: roles,
		},
		figure{title: "Partitions", description: "Owned, out of 1,024.", unit: units.Number, expr: highest("", "shardfleet_owned_partitions")},
		figure{title: "Load", description: "The weight of this replica's cached objects, watches and workers.", unit: units.Short, expr: load},
		figure{
			title: "Epoch", description: "The latest epoch of the ShardMap that this replica has seen. At rest, all replicas agree.",
			unit: units.Number, expr: highest("", "shardfleet_shard_map_epoch"),
		},
		oldestHandover,
		figure{
			title: "Joins", description: "Times that this process has joined the fleet. More than one means that it lost its Lease.",
			unit: units.Number, expr: highest("", "shardfleet_lease_incarnations_total"), steps: greenBelow(2, "orange"),
		},
		figure{title: "Uptime", description: "Time since the process started.", unit: units.Seconds, expr: "time() - " + highest("", "process_start_time_seconds")},
	}, append(line{graph{
		title: "Owned partitions", description: "As the replica last read them from the ShardMap.",
		unit: units.Number, queries: []query{{"owned", highest("", "shardfleet_owned_partitions")}},
	}}, handovers...)}}
}

func shardResources() row {
	return row{"Caches and resources", []line{{
		graph{
			title: "Watches", description: "A kind that users write costs a watch for each namespace. The fleet's own cost one for each partition label.",
			unit: units.Short, stacked: true, queries: []query{{"{{kind}}", sum("kind", "shardfleet_cache_watches")}},
		},
		cachedObjects,
	}, {
		cpu,
		graph{
			title: "Memory", description: "Resident memory, and the Go heap: what is in use, and the size at which it is next collected.",
			unit: units.BytesIEC, queries: []query{
				{"resident", highest("", "process_resident_memory_bytes")},
				{"heap", highest("", "go_memstats_heap_inuse_bytes")},
				{"next collection", highest("", "go_memstats_next_gc_bytes")},
			},
		},
		graph{
			title: "Goroutines", description: "They follow watches and workers, and fall again when partitions leave.",
			unit: units.Short, queries: []query{{"goroutines", highest("", "go_goroutines")}},
		},
	}}}
}
