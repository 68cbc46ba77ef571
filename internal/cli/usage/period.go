package usage

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Period is whole days in UTC, both ends included, each written as 2026-01-31.
type Period struct {
	Since string `json:"since"`
	Until string `json:"until"`
}

// ParsePeriod takes each end as a date. since may also be a number of days that end with until, such as 30d,
// and until may be empty for today. It refuses days that are no longer kept, whose sum would be too low.
func ParsePeriod(since, until string, now time.Time) (Period, error) {
	today := now.UTC().Truncate(24 * time.Hour)
	last := today
	if until != "" {
		var err error
		if last, err = time.Parse(time.DateOnly, until); err != nil {
			return Period{}, fmt.Errorf("--until %q is not a date such as 2026-01-31", until)
		}
	}
	first, err := time.Parse(time.DateOnly, since)
	if count, ok := strings.CutSuffix(since, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		first = last.AddDate(0, 0, 1-int(days))
	}
	p := Period{first.Format(time.DateOnly), last.Format(time.DateOnly)}
	switch oldest := today.AddDate(0, 0, 1-v1alpha1.UsageDays); {
	case err != nil:
		return Period{}, fmt.Errorf("--since %q is neither a number of days, such as 30d, nor a date such as 2026-01-01", since)
	case first.After(last):
		return Period{}, fmt.Errorf("there is no day from %s to %s", p.Since, p.Until)
	case first.Before(oldest):
		return Period{}, fmt.Errorf("usage is kept for %d days, so the period cannot start before %s", v1alpha1.UsageDays, oldest.Format(time.DateOnly))
	}
	return p, nil
}

func (p Period) has(date string) bool { return p.Since <= date && date <= p.Until }
