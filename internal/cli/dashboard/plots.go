package dashboard

import (
	"slices"
	"sync"
	"time"

	"k8s.io/utils/ptr"
)

// point holds until the next. One without gauges begins a time of which nothing is known.
type point struct {
	Time   time.Time `json:"time"`
	Gauges []gauge   `json:"gauges,omitempty"`
}

// plots remembers each subject's gauges, since the hub keeps only the present. It stores only changes.
type plots struct {
	mu        sync.Mutex // guards the fields below
	bySubject map[string][]point
	recorded  time.Time
}

func (p *plots) record(now time.Time, all gauges) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.recorded) >= plotStep {
		p.extend(now, all)
	}
}

// interrupt leaves a gap from the last record to the next.
func (p *plots) interrupt() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.extend(p.recorded, nil)
}

func (p *plots) extend(now time.Time, all gauges) {
	next := make(map[string][]point, len(all))
	for subject, present := range all {
		next[subject] = []point{{now, present}}
	}
	for subject, points := range p.bySubject {
		if !slices.EqualFunc(points[len(points)-1].Gauges, all[subject], sameGauge) {
			points = append(points, point{now, all[subject]})
		}
		for len(points) > 1 && now.Sub(points[1].Time) >= plotSpan {
			points = points[1:]
		}
		if len(points) > 1 || len(points[0].Gauges) > 0 {
			next[subject] = points
		}
	}
	p.bySubject, p.recorded = next, now
}

func sameGauge(a, b gauge) bool {
	return a.Flavor == b.Flavor && a.Resource == b.Resource && a.Used == b.Used && ptr.Equal(a.Limit, b.Limit)
}

func (p *plots) of(subject string) []point {
	p.mu.Lock()
	defer p.mu.Unlock()
	return append([]point{}, p.bySubject[subject]...)
}
