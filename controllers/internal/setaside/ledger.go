// Package setaside keeps a limit that is spread over many objects, even while two replicas both
// believe that they own it.
//
// One object, the pool, states the limit. Others, its holders, each record what they take. Before
// an owner gives a holder more, it adds an entry to the pool's status, by compare-and-swap, that
// names the holder and its resourceVersion. Then it writes the holder at exactly that version. An
// entry counts as taken until the holder is seen at another version, or gone: from then on the
// write can no longer land, and the holder speaks for itself.
//
// So of two owners only one can promise the same room. Each completes the entries that it finds, a
// predecessor's too. That is simpler than cancelling them, and safe, as one version of a holder can
// be replaced only once.
package setaside

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// reportedErrors bounds the error of a batch in which every write fails alike.
const reportedErrors = 3

// Ledger is one owner's knowledge of one pool. It is not for concurrent use. Its functions call the API
// server: a write fails with a conflict unless the object is at its resourceVersion, and stores the result in it.
type Ledger[Pool, Holder metav1.Object] struct {
	// Newest returns the highest resourceVersion among a pool's holders, from a consistent list.
	Newest func(ctx context.Context, pool string) (string, error)
	// SaveStatus writes the pool's status.
	SaveStatus func(ctx context.Context, pool Pool) error
	// SaveHolders returns an error or nil for each holder.
	SaveHolders func(ctx context.Context, holders []Holder) []error

	// A view of the holders at floor or later shows every write that trusted no longer lists.
	trusted Pool
	floor   string
	opened  bool
	stale   bool
	wroteAt time.Time
}

// CatchUp takes the pool as a cache has it, and the version of a view of its holders. It reports
// whether that view reflects all that any owner did up to [Ledger.Pool]. If not, nothing may be
// decided from it.
func (l *Ledger[Pool, Holder]) CatchUp(ctx context.Context, cached Pool, holdersVersion string) (current bool, err error) {
	newer := !l.opened || l.trusted.GetUID() != cached.GetUID() || listwatch.Older(l.trusted.GetResourceVersion(), cached.GetResourceVersion())
	if newer || l.stale {
		floor, err := l.Newest(ctx, cached.GetName())
		if err != nil {
			return false, err
		}
		if l.floor, l.opened, l.stale = floor, true, false; newer {
			l.trusted = cached
		}
	}
	return !listwatch.Older(holdersVersion, l.floor), nil
}

// Reopen has the next [Ledger.CatchUp] list the holders again, for when some have come by another way than an entry.
func (l *Ledger[Pool, Holder]) Reopen() { l.stale = true }

// Pool returns the newest version known, whose entries count. It must not be changed.
func (l *Ledger[Pool, Holder]) Pool() Pool { return l.trusted }

// Record writes the status of next, a changed copy of [Ledger.Pool]. If the last such write was less
// than spacing ago, it writes nothing and returns how long is left.
func (l *Ledger[Pool, Holder]) Record(ctx context.Context, next Pool, now time.Time, spacing time.Duration) (wait time.Duration, err error) {
	if wait := spacing - now.Sub(l.wroteAt); wait > 0 && wait <= spacing {
		return wait, nil
	}
	if err := l.SaveStatus(ctx, next); err != nil {
		return 0, err
	}
	l.trusted, l.wroteAt = next, now
	return 0, nil
}

// Write saves holders and returns those that it saved. Any that takes more than before must have an
// entry in [Ledger.Pool]. One that has changed or gone is no error: its event brings another step.
func (l *Ledger[Pool, Holder]) Write(ctx context.Context, holders []Holder) (saved []Holder, err error) {
	var errs []error
	for i, err := range l.SaveHolders(ctx, holders) {
		switch {
		case err == nil:
			saved = append(saved, holders[i])
			if version := holders[i].GetResourceVersion(); listwatch.Older(l.floor, version) {
				l.floor = version
			}
		case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && len(errs) < reportedErrors:
			errs = append(errs, err)
		}
	}
	return saved, errors.Join(errs...)
}
