package dashboard

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/cli/inspect/explain"
	"github.com/shardfleet/shardfleet/shard"
)

// maxLogBytes bounds the logs of one Job on the page.
const maxLogBytes = 512 << 10

var errLogsCut = errors.New("the rest is left out: the logs command prints it all")

// route adds what the page's scripts ask for.
func (s *snapshots) route(mux *http.ServeMux) {
	mux.HandleFunc("/snapshot", func(w http.ResponseWriter, r *http.Request) { reply(w, s.get(r.Context())) })
	mux.HandleFunc("/plot", func(w http.ResponseWriter, r *http.Request) { reply(w, s.plots.of(r.FormValue("subject"))) })
	mux.Handle("/jobs", answer(s, func(now *snapshot, r *http.Request) listPage[*shownJob] { return now.listJobs(r.URL.Query()) }))
	mux.Handle("/job", answer(s, func(now *snapshot, r *http.Request) *shownJob { return now.showJob(now.findJob(r.URL.Query())) }))
	mux.Handle("/shares", answer(s, func(now *snapshot, r *http.Request) listPage[share] { return now.listShares(r.URL.Query()) }))
	mux.Handle("/search", answer(s, func(now *snapshot, r *http.Request) listPage[hit] { return now.search(r.FormValue("text")) }))
	mux.Handle("/owner", answer(s, func(now *snapshot, r *http.Request) string {
		return now.owner(shard.NamespaceKey(r.FormValue("namespace")))
	}))
	mux.Handle("/explanation", aboutJob(s, func(ctx context.Context, job inspect.Job) (*explain.Explanation, error) {
		explanation, err := s.source.Explain(ctx, job)
		if err != nil {
			return nil, err
		}
		return &explanation, nil
	}))
	mux.Handle("/logs", aboutJob(s, func(ctx context.Context, job inspect.Job) (string, error) {
		var logs boundedLogs
		err := s.source.Logs(ctx, job, &logs)
		return logs.text.String(), err
	}))
}

func answer[T any](s *snapshots, from func(*snapshot, *http.Request) T) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if now := s.get(r.Context()); now.Report == nil {
			http.Error(w, now.Error, http.StatusServiceUnavailable)
		} else {
			reply(w, from(&now, r))
		}
	}
}

// outcome may have both, as when one pod's log of several cannot be read.
type outcome[T any] struct {
	Value T      `json:"value"`
	Error string `json:"error,omitempty"`
}

// aboutJob asks the hub only about a Job that the page lists, so a URL cannot aim the user's credentials elsewhere.
func aboutJob[T any](s *snapshots, read func(context.Context, inspect.Job) (T, error)) http.HandlerFunc {
	return answer(s, func(now *snapshot, r *http.Request) (o outcome[T]) {
		job := now.findJob(r.URL.Query())
		if job == nil {
			return outcome[T]{Error: "there is no such queued Job"}
		}
		ctx, cancel := context.WithTimeout(r.Context(), jobTimeout)
		defer cancel()
		var err error
		if o.Value, err = read(ctx, *job); err != nil {
			o.Error = err.Error()
		}
		return o
	})
}

func reply[T any](w http.ResponseWriter, value T) {
	encoded, err := json.Marshal(value)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(encoded) // It fails only if the tab was closed.
}

type boundedLogs struct{ text bytes.Buffer }

func (b *boundedLogs) Write(p []byte) (int, error) {
	n, _ := b.text.Write(p[:min(len(p), maxLogBytes-b.text.Len())])
	if n < len(p) {
		return n, errLogsCut
	}
	return n, nil
}
