package intern

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyEqualSmallValuesAreShared(t *testing.T) {
	table, large := New[[]string](), strings.Repeat("x", maxBytes)
	for _, c := range []struct {
		first, second string
		shared        bool
	}{{"a", "a", true}, {"a", "b", false}, {large, large, false}} {
		first, second := table.Of([]string{c.first}), table.Of([]string{c.second})
		if shared := &first[0] == &second[0]; shared != c.shared || second[0] != c.second {
			t.Errorf("%.9q after %.9q became %.9q, and shared is %t", c.second, c.first, second[0], shared)
		}
	}
}

func TestOldValuesAreLetGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := New[[]string]()
		table.Of([]string{"old"})
		time.Sleep(clearEvery)
		table.Of([]string{"new"})
		if kept := table.byJSON.Len(); kept != 1 {
			t.Errorf("the table keeps %d values, want only the new one", kept)
		}
	})
}
