package tally

import (
	"slices"
	"strings"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

const (
	day = 24 * time.Hour
	// namedSeries leaves the other series of a history to sums over queues and flavors.
	namedSeries = 96
)

// book adds hours to a history, within its bounds.
type book struct {
	history *v1alpha1.UsageHistory
	// first is the start of the earliest day that is kept.
	first time.Time
	added map[Slot]Use
}

// openBook drops the days that are too old by the history's own time.
func openBook(history *v1alpha1.UsageHistory) *book {
	b := &book{history: history, first: history.CountedUntil.Truncate(day).Add(-(v1alpha1.UsageDays - 1) * day), added: map[Slot]Use{}}
	first := dateOf(b.first)
	for i := range history.Series {
		series := &history.Series[i]
		series.Days = slices.DeleteFunc(series.Days, func(d v1alpha1.UsageDay) bool { return d.Date < first })
	}
	history.Series = slices.DeleteFunc(history.Series, func(s v1alpha1.UsageSeries) bool { return len(s.Days) == 0 })
	return b
}

// spread adds the part of spent that lies between two times, day by day. classify says what kind of use some hours are.
func (b *book) spread(spent v1alpha1.SpentRoom, from, until time.Time, classify func(slot Slot, hours v1alpha1.Hours, from, to time.Time) Use) {
	from, until = latest(from, spent.From.Time, b.first), earliest(until, spent.To.Time)
	for from.Before(until) {
		to := earliest(until, from.Truncate(day).Add(day))
		part := v1alpha1.Hours(to.Sub(from).Seconds() / spent.To.Sub(spent.From.Time).Seconds())
		for _, used := range spent.Used {
			slot := Slot{spent.Queue, used.Flavor, used.Resource}
			b.add(slot, dateOf(from), classify(slot, used.Hours*part, from, to))
		}
		from = to
	}
}

func (b *book) add(slot Slot, date string, use Use) {
	sum := b.added[slot]
	b.added[slot] = Use{sum.Own + use.Own, sum.Borrowed + use.Borrowed, sum.Lost + use.Lost}

	series := b.series(slot)
	i, found := slices.BinarySearchFunc(series.Days, date, func(d v1alpha1.UsageDay, date string) int { return strings.Compare(d.Date, date) })
	if !found {
		series.Days = slices.Insert(series.Days, i, v1alpha1.UsageDay{Date: date})
	}
	d := &series.Days[i]
	d.Own, d.Borrowed, d.Lost = d.Own+use.Own, d.Borrowed+use.Borrowed, d.Lost+use.Lost
}

// series finds or makes a slot's. As the history fills, new slots lose their queue and flavor, and at last their resource.
func (b *book) series(slot Slot) *v1alpha1.UsageSeries {
	all := b.history.Series
	i := slices.IndexFunc(all, func(s v1alpha1.UsageSeries) bool { return Slot{s.Queue, s.Flavor, s.Resource} == slot })
	switch {
	case i >= 0:
		return &all[i]
	case len(all) >= namedSeries && slot.Queue != "":
		return b.series(Slot{Resource: slot.Resource})
	case len(all) >= v1alpha1.MaxUsageSeries-1 && slot != Slot{}:
		return b.series(Slot{})
	}
	b.history.Series = append(b.history.Series, v1alpha1.UsageSeries{Queue: slot.Queue, Flavor: slot.Flavor, Resource: slot.Resource})
	return &b.history.Series[len(all)]
}

func dateOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

func latest(times ...time.Time) time.Time   { return slices.MaxFunc(times, time.Time.Compare) }
func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
