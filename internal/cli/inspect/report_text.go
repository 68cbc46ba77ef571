package inspect

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// Text returns the report for a terminal, with what is amiss last, where the eye lands.
func (r Report) Text() string {
	var page Page
	page.Section("", r.summary())
	columns := []string{"REPLICA", "STATE", "RENEWED", "PARTITIONS", "SHARE"}
	if !r.Operator {
		columns = append(columns, "NAMESPACES", "WORKERS", "QUOTAS", "QUEUES")
	}
	page.Section("", Rows(columns, r.Replicas, func(replica Replica) []string { return r.replicaRow(replica)[:len(columns)] }))
	page.Section("", Rows([]string{"WORKER", "STATE", "NODES", "JOBS", "DEVICES"}, r.Workers, workerRow))
	finding := func(f Finding) []string { return []string{f.Object, f.Reason, f.Message} }
	page.Unread(r.Unread)
	page.Section("Notices:", Rows(nil, r.Notices, finding))
	page.Section("Problems:", Rows(nil, r.Problems, finding))
	return page.String()
}

func (r Report) summary() [][]string {
	rows := [][]string{{"Health:", string(r.Health)}, {"Namespace:", r.Namespace}}
	add := func(shown bool, name, format string, args ...any) {
		if shown {
			rows = append(rows, []string{name, fmt.Sprintf(format, args...)})
		}
	}
	add(r.Epoch > 0, "Coordinator:", "%s, in epoch %d", cmp.Or(r.Coordinator, "none"), r.Epoch)
	if p := r.Partitions; p != nil {
		add(true, "Partitions:", "%d owned, %d moving, %d unowned", p.Owned, p.Moving, p.Unowned)
	}
	add(len(r.Workers) > 0, "Workers:", "%d of %d active", count(r.Workers, func(w Worker) bool { return w.Active }), len(r.Workers))
	audited := count(r.Quotas, func(q Quota) bool { return q.Reason == v1alpha1.ReasonAuditing })
	add(len(r.Quotas) > audited, "Quotas:", "%d of %d enforced", count(r.Quotas, func(q Quota) bool { return q.Enforced }), len(r.Quotas)-audited)
	add(audited > 0, "Audits:", "%s", Plural(audited, "quota"))
	add(len(r.Queues) > 0, "Queues:", "%d of %d active", count(r.Queues, func(q Queue) bool { return q.Active }), len(r.Queues))
	return rows
}

func (r Report) replicaRow(replica Replica) []string {
	renewed, partitions := "-", strconv.Itoa(replica.Partitions)
	if replica.Renewed != nil {
		renewed = Age(r.Time.Time, replica.Renewed.Time) + " ago"
	}
	if n := replica.Warming.Len(); n > 0 {
		partitions += fmt.Sprintf(" (%d warming)", n)
	}
	if n := replica.Releasing.Len(); n > 0 {
		partitions += fmt.Sprintf(" (%d releasing)", n)
	}
	load := replica.Load
	return []string{
		replica.Name, string(replica.State), renewed, partitions, fmt.Sprintf("%.0f%%", 100*float64(replica.Partitions)/partition.Count),
		strconv.Itoa(load.Namespaces), strconv.Itoa(load.Workers), strconv.Itoa(load.Quotas), strconv.Itoa(load.Queues),
	}
}

func workerRow(w Worker) []string {
	state := "Active"
	if !w.Active {
		state = w.Reason
	}
	switch {
	case w.Evicting && w.Jobs > 0:
		state += ",Draining"
	case w.Unschedulable:
		state += ",Cordoned"
	}
	return []string{w.Name, state, strconv.Itoa(w.Nodes), strconv.Itoa(w.Jobs), cmp.Or(devices(w), "-")}
}

// devices tells of the extended resources on a worker's schedulable nodes.
func devices(w Worker) string {
	if w.Usage == nil {
		return ""
	}
	var parts []string
	for _, name := range resources.Names(w.Allocatable) {
		used, held, free := w.Usage.Used[name], w.Usage.Held[name], w.Usage.Free[name]
		switch all := w.Allocatable[name]; {
		case !resources.IsDevice(name) || all.IsZero():
		case held.IsZero():
			parts = append(parts, fmt.Sprintf("%s: %s used, %s free", name, &used, &free))
		default:
			parts = append(parts, fmt.Sprintf("%s: %s used, %s held, %s free", name, &used, &held, &free))
		}
	}
	return strings.Join(parts, "; ")
}
