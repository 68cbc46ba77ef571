package tally

import (
	"slices"
	"sync"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// maxPoints bounds a timeline. Past it the older half is thinned, which blurs when the queue borrowed, but not how much.
const maxPoints = 512

// Borrowing remembers what part of each slot's use was borrowed, over time. Every replica sees every queue, and so
// knows that for the time before it gained a namespace. The zero value is ready, and it is safe for concurrent use.
type Borrowing struct {
	mu     sync.RWMutex
	queues map[string]map[Slot]*timeline
}

// timeline is a step function from 0 to 1.
type timeline struct {
	// before is the value before the first point, and now the value from the last.
	before, now float64
	points      []point
}

// point has the timeline's integral, in seconds, from its first point.
type point struct {
	time     time.Time
	integral float64
}

// Observe takes note of a queue's status. The first that it is given stands for all earlier times.
func (b *Borrowing) Observe(queue string, status *v1alpha1.ClusterQueueStatus, now time.Time) {
	parts := borrowedParts(queue, status)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queues == nil {
		b.queues = map[string]map[Slot]*timeline{}
	}
	lines, known := b.queues[queue]
	if !known {
		lines = map[Slot]*timeline{}
		b.queues[queue] = lines
	}
	for slot, part := range parts {
		if lines[slot] == nil {
			if lines[slot] = (&timeline{}); !known {
				lines[slot].before, lines[slot].now = part, part
			}
			lines[slot].points = []point{{time: now}}
		}
	}
	for slot, line := range lines {
		line.set(parts[slot], now)
	}
}

// Forget drops what is known of a queue.
func (b *Borrowing) Forget(queue string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.queues, queue)
}

// mean returns the part of a slot's use that was borrowed between two different times.
func (b *Borrowing) mean(slot Slot, from, to time.Time) float64 {
	b.mu.RLock()
	defer b.mu.RUnlock()
	line := b.queues[slot.Queue][slot]
	if line == nil {
		return 0
	}
	return min(max((line.integral(to)-line.integral(from))/to.Sub(from).Seconds(), 0), 1)
}

// borrowedParts has no entry for what is not borrowed.
func borrowedParts(queue string, status *v1alpha1.ClusterQueueStatus) map[Slot]float64 {
	parts := map[Slot]float64{}
	for _, borrowed := range status.FlavorsBorrowed {
		i := slices.IndexFunc(status.FlavorsReservation, func(f v1alpha1.FlavorUsage) bool { return f.Name == borrowed.Name })
		if i < 0 {
			continue
		}
		for name, amount := range borrowed.Resources {
			if held := status.FlavorsReservation[i].Resources[name]; amount.Sign() > 0 && held.Sign() > 0 {
				parts[Slot{queue, borrowed.Name, name}] = min(amount.AsApproximateFloat64()/held.AsApproximateFloat64(), 1)
			}
		}
	}
	return parts
}

func (l *timeline) set(value float64, now time.Time) {
	if value != l.now && now.After(l.points[len(l.points)-1].time) {
		l.points = append(l.points, point{now, l.integral(now)})
	}
	if l.now = value; len(l.points) > maxPoints {
		kept := l.points[:0]
		for i, p := range l.points {
			if i%2 == 0 || i >= maxPoints/2 {
				kept = append(kept, p)
			}
		}
		l.points = kept
	}
}

func (l *timeline) integral(t time.Time) float64 {
	i, _ := slices.BinarySearchFunc(l.points, t, func(p point, t time.Time) int { return p.time.Compare(t) })
	if i == 0 {
		return l.before * t.Sub(l.points[0].time).Seconds()
	}
	last, slope := l.points[i-1], l.now
	if i < len(l.points) {
		slope = (l.points[i].integral - last.integral) / l.points[i].time.Sub(last.time).Seconds()
	}
	return last.integral + slope*t.Sub(last.time).Seconds()
}
