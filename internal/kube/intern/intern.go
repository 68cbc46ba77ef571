// Package intern lets cached objects share their equal parts.
package intern

import (
	"encoding/json"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

// These bound what a Table keeps alive by itself.
const maxValues, maxBytes = 512, 4 << 10

// clearEvery trades one more copy of each common value against keeping those of objects that are long gone.
const clearEvery = time.Minute

// Table remembers the values that were seen last. It is safe for concurrent use.
type Table[T any] struct {
	byJSON *lru.Cache
	clears *rate.Sometimes
}

// New returns a Table for a type whose JSON tells all about it.
func New[T any]() Table[T] {
	return Table[T]{lru.New(maxValues), &rate.Sometimes{Interval: clearEvery}}
}

// Of returns value, or an earlier one that is equal. Neither may be changed afterwards.
func (t Table[T]) Of(value T) T {
	t.clears.Do(t.byJSON.Clear)
	text, err := json.Marshal(value)
	if err != nil || len(text) > maxBytes {
		return value
	}
	if earlier, found := t.byJSON.Get(string(text)); found {
		return earlier.(T)
	}
	t.byJSON.Add(string(text), value)
	return value
}
