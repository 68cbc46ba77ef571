package control

import (
	"sync"
	"time"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// OwnWrites remembers the resourceVersion of a controller's last write for each key, until its cache
// shows that write. A decision on an older version could only end in a conflict. The zero value is
// ready, and is safe for concurrent use on different keys.
type OwnWrites[K comparable] struct {
	// Timeout, if set, forgets a write that the cache may never show, as when its object is deleted at once.
	Timeout time.Duration

	versions sync.Map
}

type ownWrite struct {
	version string
	// replaced means that version is the one from before the write.
	replaced bool
}

// Record notes the version that a write returned.
func (w *OwnWrites[K]) Record(key K, version string) { w.store(key, ownWrite{version, false}) }

// RecordReplaced notes the version that a write replaced, for a caller that does not learn the new one.
func (w *OwnWrites[K]) RecordReplaced(key K, version string) { w.store(key, ownWrite{version, true}) }

func (w *OwnWrites[K]) store(key K, write ownWrite) {
	if w.versions.Store(key, write); w.Timeout > 0 {
		time.AfterFunc(w.Timeout, func() { w.versions.CompareAndDelete(key, write) })
	}
}

// CacheBehind reports whether the cached version is older than the last write. Pass "" if the cache has none.
func (w *OwnWrites[K]) CacheBehind(key K, cached string) bool {
	entry, _ := w.versions.Load(key)
	if last, ok := entry.(ownWrite); ok && (listwatch.Older(cached, last.version) || last.replaced && cached == last.version) {
		return true
	}
	w.Forget(key)
	return false
}

// Forget drops the last write of a key that is gone.
func (w *OwnWrites[K]) Forget(key K) { w.versions.Delete(key) }
