// Package httpdate reads an API server's clock from its answers.
package httpdate

import (
	"net/http"
	"time"
)

// Reader is a transport that passes the Date of each answer to Observe.
type Reader struct {
	Next    http.RoundTripper
	Observe func(time.Time)
}

// RoundTrip ignores an answer with no Date.
func (r Reader) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := r.Next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		r.Observe(date)
	}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the transport beneath.
func (r Reader) WrappedRoundTripper() http.RoundTripper { return r.Next }
