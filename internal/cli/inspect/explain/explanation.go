// Package explain says of one object who owns it, where it runs, why it waits, and what to do. It
// makes do with what the user may read.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
)

// Explanation is about one object. Scripts read its JSON form, so fields are only ever added.
type Explanation struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Time is by the hub's clock.
	Time metav1.Time `json:"time"`
	Verdict
	// Worker is where a Job runs or ran, unless that is the hub.
	Worker string `json:"worker,omitempty"`
	// Standing and History are a Job's.
	inspect.Standing
	History []inspect.Step `json:"history,omitempty"`
	// Details is for people, and may change from release to release.
	Details []Detail         `json:"details,omitempty"`
	Limits  []Limit          `json:"limits,omitempty"`
	Owners  []Owner          `json:"owners"`
	Events  []Event          `json:"events,omitempty"`
	Unread  []inspect.Unread `json:"unread,omitempty"`
}

// Verdict is how an object stands.
type Verdict struct {
	State   State  `json:"state"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	Advice  string `json:"advice,omitempty"`
}

// State is a verdict in one word.
type State string

// The states of Jobs and pods, and then those of the other kinds.
const (
	Waiting   State = "Waiting"
	Suspended State = "Suspended"
	Starting  State = "Starting"
	Running   State = "Running"
	Stopping  State = "Stopping"
	Succeeded State = "Succeeded"
	Failed    State = "Failed"

	Active   State = "Active"
	Inactive State = "Inactive"

	// Unmanaged means that no queue or quota has a say.
	Unmanaged State = "Unmanaged"
	// Unknown means that too little could be read.
	Unknown State = "Unknown"
)

// Detail is one more fact.
type Detail struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Limit is one of a quota's or a queue's.
type Limit struct {
	// Of is, for example, "quota/team-a".
	Of string `json:"of"`
	inspect.Usage
	// UsedHere is the part of a quota that the object's namespace uses.
	UsedHere *resource.Quantity `json:"usedHere,omitempty"`
}

// Owner is the replica that works on one of the object's keys.
type Owner struct {
	Key       string `json:"key"`
	Partition int    `json:"partition"`
	// Replica is empty if there is none, or if the ShardMap could not be read.
	Replica string `json:"replica,omitempty"`
	// State is the replica's, or Unowned.
	State inspect.ReplicaState `json:"state"`
}

const unowned inspect.ReplicaState = "Unowned"

// Event is a Kubernetes Event about the object.
type Event struct {
	Time    metav1.Time `json:"time"`
	From    string      `json:"from"`
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
}

func (e *Explanation) detail(name, format string, args ...any) {
	if value := fmt.Sprintf(format, args...); value != "" {
		e.Details = append(e.Details, Detail{name, value})
	}
}

// Text returns the explanation for a terminal.
func (e Explanation) Text() string {
	name, state := cache.NewObjectName(e.Namespace, e.Name).String(), string(e.State)
	if e.Reason != "" {
		state += " (" + e.Reason + ")"
	}
	var head [][]string
	for _, d := range append([]Detail{{e.Kind, name}, {"State", state}, {"Why", e.Message}, {"What to do", e.Advice}, {"Worker", e.Worker}}, e.Details...) {
		if d.Value != "" {
			head = append(head, []string{d.Name + ":", d.Value})
		}
	}

	var page inspect.Page
	page.Section("", head)
	page.Section("Limits:", inspect.Rows([]string{"OF", "RESOURCE", "USED HERE", "USED", "LIMIT"}, e.Limits, func(l Limit) []string {
		name := string(l.Resource)
		if l.Flavor != "" {
			name += " in " + l.Flavor
		}
		return append([]string{l.Of, name}, inspect.Amounts(l.UsedHere, &l.Used, &l.Limit)...)
	}))
	page.Section("History:", inspect.Rows([]string{"AGE", "WHAT", "DETAIL"}, e.History, func(s inspect.Step) []string {
		return []string{inspect.Age(e.Time.Time, s.Time.Time), s.What, cmp.Or(s.Detail, "-")}
	}))
	known := slices.DeleteFunc(slices.Clone(e.Owners), func(o Owner) bool { return o.State == inspect.ReplicaUnknown })
	page.Section("Owners:", inspect.Rows([]string{"KEY", "PARTITION", "REPLICA", "STATE"}, known, func(o Owner) []string {
		return []string{o.Key, strconv.Itoa(o.Partition), cmp.Or(o.Replica, "-"), string(o.State)}
	}))
	page.Section("Events:", inspect.Rows([]string{"AGE", "REASON", "MESSAGE"}, e.Events, func(event Event) []string {
		return []string{inspect.Age(e.Time.Time, event.Time.Time), event.Reason, event.Message}
	}))
	page.Unread(e.Unread)
	return page.String()
}
