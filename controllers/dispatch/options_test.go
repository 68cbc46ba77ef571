package dispatch

import (
	"strings"
	"testing"
)

func TestOptionsThatCannotWorkAreRefused(t *testing.T) {
	for want, opts := range map[string]Options{
		"backoff must not be":          {Backoff: -1},
		"collect interval must not be": {CollectInterval: -1},
		"collect watches must not be":  {CollectWatches: -1},
	} {
		if _, err := opts.complete(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
