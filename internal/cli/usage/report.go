// Package usage sums up what queued Jobs have used, from the hub's UsageLedgers or one namespace's UsageReport.
package usage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Groupings is what a report can be broken down by.
var Groupings = []string{"queue", "namespace", "flavor", "day"}

// other stands for a name that a full ledger had no room for. No object can have it.
const other = "(other)"

// Report is a sum over some days.
type Report struct {
	Period
	// Namespace is empty if the report covers all.
	Namespace string `json:"namespace,omitempty"`
	Rows      []Row  `json:"rows"`

	by   []string
	sums map[Group]Row
}

// Group has only the fields by which its report is broken down, and the resource.
type Group struct {
	Queue     string `json:"queue,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Flavor    string `json:"flavor,omitempty"`
	Day       string `json:"day,omitempty"`
	Resource  string `json:"resource"`
}

// Row is one group's use. Total is Own and Borrowed, and Lost is part of it.
type Row struct {
	Group
	Unit     string  `json:"unit"`
	Total    float64 `json:"total"`
	Own      float64 `json:"own"`
	Borrowed float64 `json:"borrowed"`
	Lost     float64 `json:"lost"`
}

// CheckGroupings fails unless each is one of [Groupings], and comes once.
func CheckGroupings(by []string) error {
	for i, name := range by {
		if !slices.Contains(Groupings, name) || slices.Contains(by[:i], name) {
			return fmt.Errorf("--by cannot take %q: use any of %s, each once", name, strings.Join(Groupings, ", "))
		}
	}
	return nil
}

func newReport(period Period, by []string) *Report {
	return &Report{Period: period, by: by, sums: map[Group]Row{}}
}

func (r *Report) add(namespace string, history v1alpha1.UsageHistory) {
	for _, series := range history.Series {
		unit, size := unitOf(series.Resource)
		for _, day := range series.Days {
			if !r.has(day.Date) {
				continue
			}
			all := Group{cmp.Or(series.Queue, other), namespace, cmp.Or(series.Flavor, other), day.Date, cmp.Or(string(series.Resource), other)}
			group := Group{Resource: all.Resource}
			for _, name := range r.by {
				*group.field(name) = *all.field(name)
			}
			row := r.sums[group]
			row.Group, row.Unit = group, unit
			row.Own += float64(day.Own) / size
			row.Borrowed += float64(day.Borrowed) / size
			row.Lost += float64(day.Lost) / size
			row.Total = row.Own + row.Borrowed
			r.sums[group] = row
		}
	}
}

// finish sorts the rows, with devices first in each group.
func (r *Report) finish() *Report {
	r.Rows = slices.AppendSeq([]Row{}, maps.Values(r.sums))
	slices.SortFunc(r.Rows, func(a, b Row) int {
		return cmp.Or(
			slices.Compare(r.names(a), r.names(b)),
			cmp.Compare(strings.Count(b.Resource, "/"), strings.Count(a.Resource, "/")),
			cmp.Compare(a.Resource, b.Resource),
		)
	})
	return r
}

// names returns what tells a row's group from the others, in the order that was asked for.
func (r *Report) names(row Row) []string {
	names := make([]string, len(r.by))
	for i, name := range r.by {
		names[i] = *row.field(name)
	}
	return names
}

func (g *Group) field(grouping string) *string {
	switch grouping {
	case "queue":
		return &g.Queue
	case "namespace":
		return &g.Namespace
	case "flavor":
		return &g.Flavor
	}
	return &g.Day
}

// unitOf returns how a resource is shown, and how many of its base units that is.
func unitOf(name corev1.ResourceName) (string, float64) {
	if name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
		return "GiB-hours", 1 << 30
	}
	return "hours", 1
}
