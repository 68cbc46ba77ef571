package fleettest

import (
	"context"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/e2e/internal/await"
)

// Patience is how long a test waits for anything. It only ends a test that has already failed, so it
// allows for a very busy machine and is no claim about speed.
const Patience = 2 * time.Minute

// Eventually fails the test, quoting check's last error, unless check returns nil in time.
func Eventually(t testing.TB, what string, check func(context.Context) error) {
	t.Helper()
	Must(t, Patiently(t.Context(), what, check))
}

// Patiently is Eventually for callers that want the error.
func Patiently(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	return await.Until(ctx, what, check)
}

// Consistently fails the test if check returns an error at any time during the period.
func Consistently(t testing.TB, period time.Duration, what string, check func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), period+Patience)
	defer cancel()
	tick := time.NewTicker(250 * time.Millisecond)
	defer tick.Stop()
	for start := time.Now(); ; <-tick.C {
		elapsed := time.Since(start)
		if err := check(ctx); err != nil {
			t.Fatalf("expected %s, but after %s: %v", what, elapsed.Round(time.Millisecond), err)
		}
		if elapsed >= period {
			return
		}
	}
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
