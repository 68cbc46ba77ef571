package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// forecastsLast is about how often a forecast can change.
const forecastsLast = 2 * time.Second

// Standing is where a waiting Job stands.
type Standing struct {
	// Position is from 1, among all the Waiting Jobs of its ClusterQueue. It is zero if that is not known.
	Position int       `json:"position,omitempty"`
	Waiting  int       `json:"waiting,omitempty"`
	Estimate *Estimate `json:"estimate,omitempty"`
}

// Estimate is when a Job should be admitted.
type Estimate struct {
	// Start is nil if that cannot be known.
	Start *metav1.Time `json:"start,omitempty"`
	// Note says why not, or what the estimate supposes.
	Note string `json:"note"`
}

// Text returns the estimate for people.
func (e Estimate) Text(now time.Time) string {
	switch {
	case e.Start == nil:
		return "not known: " + e.Note
	case e.Start.After(now):
		return "in " + Age(e.Start.Time, now) + ", " + e.Note
	}
	return "any moment now"
}

var gaps = map[v1alpha1.ForecastGap]string{
	v1alpha1.ForecastNoRunTime: "it may be waiting for Jobs that declare no run time, or whose worker does not answer",
	v1alpha1.ForecastNoRoom:    "it would still wait once the other Jobs of its queue and cohort had ended",
	v1alpha1.ForecastTooFar:    "its turn is further off than its queue's forecast looks",
}

// Line finds Jobs in one queue's forecast.
type Line struct {
	forecast  v1alpha1.Forecast
	positions map[string]int
}

// NewLine takes nil for a queue that has no forecast.
func NewLine(published *v1alpha1.QueueForecast) Line {
	if published == nil {
		return Line{}
	}
	l := Line{published.Forecast, make(map[string]int, len(published.Forecast.Line))}
	for i, ticket := range l.forecast.Line {
		l.positions[ticket] = i + 1
	}
	return l
}

// Find returns nothing for a Job that does not wait.
func (l Line) Find(w *v1alpha1.QueuedWorkload) Standing {
	if !w.Pending() {
		return Standing{}
	}
	f, position := &l.forecast, l.positions[workload.Ticket(w)]
	switch {
	case w.Spec.ClusterQueue == "":
		return Standing{Estimate: &Estimate{Note: "it is in no ClusterQueue"}}
	case position == 0 && int(f.Waiting) > len(f.Line):
		return Standing{Estimate: &Estimate{Note: "it is not among the first " + Plural(len(f.Line), "Job") + " of its queue"}}
	case position == 0:
		return Standing{Estimate: &Estimate{Note: "its queue's forecast does not have it yet"}}
	}
	estimate := &Estimate{Note: cmp.Or(gaps[f.Unknown], string(f.Unknown))}
	if i, found := slices.BinarySearchFunc(f.Starts, position, func(s v1alpha1.ForecastStart, p int) int { return int(s.Position) - p }); found {
		estimate = &Estimate{new(f.Starts[i].Time), "if Jobs use all their run time and no new one passes it"}
		if f.Starts[i].Untimed {
			estimate.Note = "if the Jobs that declare no run time go on, the others use all of theirs, and no new one passes it"
		}
	}
	return Standing{position, int(f.Waiting), estimate}
}

// forecasts gets each by name, as a tenant may neither list nor watch them.
type forecasts struct {
	mu      sync.Mutex // guards the fields below
	read    time.Time
	byQueue map[string]*v1alpha1.QueueForecast
	err     error
}

// fill adds those of the queues in which the facts' Workloads wait.
func (c *forecasts) fill(ctx context.Context, hub client.Reader, facts *Facts) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) >= forecastsLast {
		wanted := map[string]*v1alpha1.QueueForecast{}
		for _, w := range facts.Workloads {
			if name := w.Spec.ClusterQueue; w.Pending() && name != "" && wanted[name] == nil {
				wanted[name] = &v1alpha1.QueueForecast{}
			}
		}
		errs := control.InParallel(slices.Collect(maps.Keys(wanted)), func(name string) error {
			return hub.Get(ctx, client.ObjectKey{Name: name}, wanted[name])
		})
		c.read, c.byQueue, c.err = time.Now(), wanted, cmp.Or(slices.DeleteFunc(errs, apierrors.IsNotFound)...)
	}
	if facts.Forecasts = c.byQueue; c.err != nil {
		facts.UnreadKinds = append(facts.UnreadKinds, NewUnread("QueueForecasts", c.err))
	}
}
