// Package loop gives a key a reconcile loop and watches of its own, so that a config type or a worker
// that hangs delays no other.
package loop

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/shard"
)

// ErrRetry asks for another pass, and is not logged.
var ErrRetry = errors.New("something changed during the pass")

// Pass brings a key up to date. It returns the time after which it must run again, or zero.
type Pass func(ctx context.Context) (time.Duration, error)

// Repeat calls pass at once and whenever wake is raised, and retries it on error, until ctx ends.
func Repeat(ctx context.Context, wake notify.Signal, pass Pass) {
	for backoff := retries; ; {
		call, cancel := context.WithTimeout(ctx, passTimeout)
		after, err := pass(call)
		cancel()
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			backoff = retries
		case !expected(err):
			log.FromContext(ctx).Error(err, "Cannot bring configuration up to date")
			fallthrough
		default:
			after = control.Sooner(after, backoff.Step())
		}
		var due <-chan time.Time
		if after > 0 {
			due = time.After(after)
		}
		if !notify.Sleep(ctx.Done(), pause) || !wake.WaitOr(ctx.Done(), due) {
			return
		}
	}
}

// expected reports whether an error is part of normal work. A loop can start before the manager's
// cache watches the kinds that it reads.
func expected(err error) bool {
	_, early := errors.AsType[*cache.ErrResourceNotCached](err)
	return early || apierrors.IsConflict(err) || errors.Is(err, ErrRetry) || errors.Is(err, shard.ErrFenced)
}
