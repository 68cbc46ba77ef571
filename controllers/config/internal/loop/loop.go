// Package loop gives a key a reconcile loop and watches of its own, so that a config type or a worker
// that hangs delays no other.
package loop

import (
	"context"
	"errors"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/shard"
)

const (
	// rest follows each pass, so that a burst of changes is taken as one.
	rest        = 50 * time.Millisecond
	passTimeout = time.Minute
)

// ErrRetry asks for another pass, and is not logged.
var ErrRetry = errors.New("something changed during the pass")

// Pass brings a key up to date. It returns the time after which it must run again, or zero.
type Pass func(ctx context.Context) (time.Duration, error)

// Repeat calls pass at once and whenever wake is raised, and retries it on error, until ctx ends.
func Repeat(ctx context.Context, wake notify.Signal, pass Pass) {
	first := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: math.MaxInt, Cap: 10 * time.Second}
	for backoff := first; ; {
		call, cancel := context.WithTimeout(ctx, passTimeout)
		after, err := pass(call)
		cancel()
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			backoff = first
		case !passing(err):
			log.FromContext(ctx).Error(err, "Cannot bring configuration up to date")
			fallthrough
		default:
			after = Sooner(after, backoff.Step())
		}
		var due <-chan time.Time
		if after > 0 {
			due = time.After(after)
		}
		if !notify.Sleep(ctx.Done(), rest) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-due:
		}
	}
}

// passing reports whether an error is part of normal work. A loop can start before the manager's
// cache watches the kinds that it reads.
func passing(err error) bool {
	_, early := errors.AsType[*cache.ErrResourceNotCached](err)
	return early || apierrors.IsConflict(err) || errors.Is(err, ErrRetry) || errors.Is(err, shard.ErrFenced)
}

// Sooner returns the shorter of two delays, of which zero means never.
func Sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
