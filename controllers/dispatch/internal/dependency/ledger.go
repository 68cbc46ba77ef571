package dependency

import (
	"hash/maphash"
	"maps"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// user is a copy that uses a dependency.
type user struct {
	name client.ObjectKey
	uid  types.UID
}

func userOf(workerCopy metav1.Object) user {
	return user{client.ObjectKey{Namespace: workerCopy.GetNamespace(), Name: workerCopy.GetName()}, workerCopy.GetUID()}
}

// ledger is what one session remembers. It only saves requests: nothing is deleted on its word.
type ledger struct {
	seed    maphash.Seed
	writing [64]sync.Mutex
	// leaving asks for a last sweep, and swept is its answer.
	leaving notify.Signal
	swept   atomic.Bool

	mu sync.Mutex // guards holders
	// holders has one user of each dependency, by namespace and ID. Until that one ends, nobody need ask for others.
	holders map[client.ObjectKey]user
}

func newLedger() *ledger {
	return &ledger{seed: maphash.MakeSeed(), leaving: notify.New(), holders: map[client.ObjectKey]user{}}
}

// lock has the Jobs that share an object take turns, where all but one would lose each compare-and-swap.
func (l *ledger) lock(object client.ObjectKey) (unlock func()) {
	mu := &l.writing[maphash.Comparable(l.seed, object)%uint64(len(l.writing))]
	mu.Lock()
	return mu.Unlock
}

func (l *ledger) hold(u user, ids ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		l.holders[client.ObjectKey{Namespace: u.name.Namespace, Name: id}] = u
	}
}

func (l *ledger) held(key client.ObjectKey) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, ok := l.holders[key]
	return ok
}

func (l *ledger) empty() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.holders) == 0
}

// release forgets, and returns, the dependencies whose holders are done.
func (l *ledger) release(done func(user) bool) (keys []client.ObjectKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.holders, func(key client.ObjectKey, u user) bool {
		over := done(u)
		if over {
			keys = append(keys, key)
		}
		return over
	})
	return keys
}
