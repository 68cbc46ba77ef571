package partition

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string][]int{"": nil, "0": {0}, "0-2,7,1023": {0, 1, 2, 7, 1023}, "63-64": {63, 64}} {
		set, err := Parse(text)
		if got := slices.Collect(set.All()); err != nil || !slices.Equal(got, want) || set.String() != text {
			t.Errorf("Parse(%q) = %v, %v, and prints as %q", text, got, err, set)
		}
	}
	for _, text := range []string{"1024", "-1", "3-2", "1,", "a", "1-2-3", "0--1", " 1"} {
		if set, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) = %q, want an error", text, set)
		}
	}
}

func TestSetsAgreeWithTheirMembers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	draw := func() (s Set) {
		for range random.IntN(2 * Count) {
			s.Add(random.IntN(Count))
		}
		return s
	}
	for range 50 {
		a, b := draw(), draw()
		union, minus, both := a.Union(b), a.Minus(b), a.Intersect(b)
		for p := range Count {
			if union.Has(p) != (a.Has(p) || b.Has(p)) || minus.Has(p) != (a.Has(p) && !b.Has(p)) || both.Has(p) != (a.Has(p) && b.Has(p)) {
				t.Fatalf("partition %d of %s and %s", p, a, b)
			}
		}
		// The ShardMap's schema allows 4,096 characters.
		if parsed, err := Parse(a.String()); err != nil || parsed != a || len(a.String()) > 4096 || a.Len() != len(slices.Collect(a.All())) {
			t.Fatalf("%s came back as %s (%v)", a, parsed, err)
		}
	}
}
