package cluster

import (
	"testing"
	"time"
)

func TestBackoffGrowsToAJitteredCap(t *testing.T) {
	backoff := newBackoff()
	if first := backoff.Step(); first > time.Second {
		t.Errorf("the first delay is %s", first)
	}
	for range 10 {
		backoff.Step()
	}
	delays := map[time.Duration]bool{}
	for range 100 {
		delay := backoff.Step()
		if delay < 20*time.Second || delay > 30*time.Second {
			t.Fatalf("a late delay is %s, want 20 to 30 seconds", delay)
		}
		delays[delay] = true
	}
	if len(delays) == 1 {
		t.Error("the delays have no jitter")
	}
}
