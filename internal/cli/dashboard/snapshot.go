package dashboard

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
)

const (
	// snapshotLife is how long all tabs are given the same snapshot.
	snapshotLife = time.Second
	// readTimeout is how long the hub may take before the page says that it is gone.
	readTimeout = 5 * time.Second
	// namedKeys bounds the keys that are named for each partition.
	namedKeys = 4
)

// snapshot is all that the page shows.
type snapshot struct {
	Hub string `json:"hub"`
	// Error is set while the hub does not answer. The rest is then as last seen, if ever.
	Error  string          `json:"error,omitempty"`
	Report *inspect.Report `json:"report,omitempty"`
	// Keys is by partition.
	Keys map[int]keys `json:"keys"`
}

// keys is those of one partition.
type keys struct {
	Count int      `json:"count"`
	Names []string `json:"names"`
}

// snapshots makes a snapshot when a tab asks and the last is too old. Tabs poll, since a browser
// allows only six open streams to one server.
type snapshots struct {
	hub  string
	read func(context.Context) (inspect.Facts, error)

	mu      sync.Mutex // guards the fields below, and is held during a read so that tabs share it
	latest  snapshot
	encoded []byte
	made    time.Time
}

func (s *snapshots) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The read is for all tabs, so the one that started it cannot end it.
	encoded, err := s.get(context.WithoutCancel(r.Context()))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(encoded) // It fails only if the tab was closed.
}

func (s *snapshots) get(ctx context.Context) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.encoded != nil && time.Since(s.made) < snapshotLife {
		return s.encoded, nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if facts, err := s.read(ctx); err != nil {
		s.latest.Hub, s.latest.Error = s.hub, err.Error()
	} else {
		s.latest = snapshot{Hub: s.hub, Report: new(inspect.Assess(facts)), Keys: keysByPartition(facts)}
	}
	var err error
	s.encoded, err = json.Marshal(s.latest)
	s.made = time.Now()
	return s.encoded, err
}

func keysByPartition(facts inspect.Facts) map[int]keys {
	names := map[int][]string{}
	for key := range facts.Loads() {
		names[key.Partition()] = append(names[key.Partition()], key.String())
	}
	byPartition := make(map[int]keys, len(names))
	for p, all := range names {
		slices.Sort(all)
		byPartition[p] = keys{len(all), all[:min(len(all), namedKeys)]}
	}
	return byPartition
}
