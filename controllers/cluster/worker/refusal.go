package worker

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// RefusalMemory is how long a refusal stands if the deletion is not tried again. Retries come sooner.
	RefusalMemory = 5 * time.Minute
	maxRefusals   = 64
)

// refusals notes the deletions that the worker refuses, whichever controller asked for them.
type refusals struct {
	next http.RoundTripper

	mu     sync.Mutex // guards the fields below
	byPath map[string]refusal
	// settled is set once a deletion that had been refused has succeeded.
	settled bool
}

type refusal struct {
	at   time.Time
	code int
}

func (r *refusals) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(req)
	if err != nil || req.Method != http.MethodDelete {
		return response, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	_, known := r.byPath[req.URL.Path]
	switch code := response.StatusCode; {
	case code < http.StatusBadRequest, code == http.StatusNotFound:
		delete(r.byPath, req.URL.Path)
		r.settled = r.settled || known
	case code == http.StatusUnauthorized, code == http.StatusConflict, code == http.StatusTooManyRequests:
	case known || len(r.byPath) < maxRefusals:
		r.byPath[req.URL.Path] = refusal{time.Now(), code}
	}
	return response, nil
}

// RefusedDeletion describes a deletion that the worker goes on refusing, or is empty. It repeats nothing
// that the worker said. settled means that the worker has since accepted one that it refused.
func (c *Connection) RefusedDeletion() (message string, settled bool) {
	r := c.refusals
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.byPath, func(_ string, last refusal) bool { return time.Since(last.at) > RefusalMemory })
	if len(r.byPath) == 0 {
		return "", r.settled
	}
	path := slices.Min(slices.Collect(maps.Keys(r.byPath)))
	code := r.byPath[path].code
	return fmt.Sprintf("the worker answers HTTP %d %s to the deletion of %.600s: check the account's rights and the worker's admission rules",
		code, http.StatusText(code), path), r.settled
}
