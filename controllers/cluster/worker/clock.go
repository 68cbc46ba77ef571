package worker

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"
)

// clock keeps the Date of the last answer.
type clock struct {
	next http.RoundTripper
	date atomic.Pointer[time.Time]
}

func (c *clock) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		c.date.Store(&date)
	}
	return response, nil
}

// Time asks the worker for the time on its clock, to the second, and reports false if it does not say.
func (c *Connection) Time(ctx context.Context) (time.Time, bool) {
	before := c.clock.date.Load()
	_, _ = c.Probe(ctx) // A refusal has a Date too.
	if date := c.clock.date.Load(); date != before {
		return *date, true
	}
	return time.Time{}, false
}
