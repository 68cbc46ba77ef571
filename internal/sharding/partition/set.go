// Package partition holds sets of partitions and their text form.
package partition

import (
	"fmt"
	"iter"
	"math/bits"
	"strconv"
	"strings"
)

// Count is the number of partitions. Stored labels depend on it, so it never changes.
const Count = 1024

// Set is a set of partitions. The zero value is empty, and sets compare with ==.
type Set struct {
	words [Count / 64]uint64
}

// Of returns the set of the given partitions.
func Of(partitions ...int) Set {
	var s Set
	for _, p := range partitions {
		s.Add(p)
	}
	return s
}

// Full returns the set of all partitions.
func Full() Set {
	var s Set
	for i := range s.words {
		s.words[i] = ^uint64(0)
	}
	return s
}

// Add puts p in the set.
func (s *Set) Add(p int) { s.words[p/64] |= 1 << (p % 64) }

// Remove takes p out of the set.
func (s *Set) Remove(p int) { s.words[p/64] &^= 1 << (p % 64) }

// Has reports whether p is in the set.
func (s Set) Has(p int) bool { return s.words[p/64]&(1<<(p%64)) != 0 }

// Empty reports whether the set has no partition.
func (s Set) Empty() bool { return s == Set{} }

// Len returns the number of partitions in the set.
func (s Set) Len() int {
	n := 0
	for _, word := range s.words {
		n += bits.OnesCount64(word)
	}
	return n
}

// Union returns the partitions in s or other.
func (s Set) Union(other Set) Set {
	for i := range s.words {
		s.words[i] |= other.words[i]
	}
	return s
}

// Minus returns the partitions in s and not in other.
func (s Set) Minus(other Set) Set {
	for i := range s.words {
		s.words[i] &^= other.words[i]
	}
	return s
}

// Intersect returns the partitions in both s and other.
func (s Set) Intersect(other Set) Set { return s.Minus(s.Minus(other)) }

// All yields the partitions in ascending order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s.words {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// String returns numbers and inclusive ranges, such as "0-3,7".
func (s Set) String() string {
	var runs []string
	for p := 0; p < Count; p++ {
		if !s.Has(p) {
			continue
		}
		run := strconv.Itoa(p)
		first := p
		for p+1 < Count && s.Has(p+1) {
			p++
		}
		if p > first {
			run += "-" + strconv.Itoa(p)
		}
		runs = append(runs, run)
	}
	return strings.Join(runs, ",")
}

// Parse reads what String writes.
func Parse(text string) (Set, error) {
	var s Set
	if text == "" {
		return s, nil
	}
	for run := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(run, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(to)
		if errFirst != nil || errLast != nil || first > last || last >= Count {
			return Set{}, fmt.Errorf("%q is not a partition or a rising range within 0-%d", run, Count-1)
		}
		for p := first; p <= last; p++ {
			s.Add(p)
		}
	}
	return s, nil
}

// MarshalText implements encoding.TextMarshaler.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s, err = Parse(string(text))
	return err
}
