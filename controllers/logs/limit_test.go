package logs

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestALimitHoldsForEachNamespaceAndInAll(t *testing.T) {
	l := &limit{plural: "logs", perNamespace: 2, inAll: 3}
	var open []func()
	enter := func(namespace, refusal string) {
		t.Helper()
		leave, err := l.enter(namespace)
		if err == nil {
			open = append(open, leave)
		}
		if refusal == "" && err != nil || refusal != "" && (!apierrors.IsTooManyRequests(err) || !strings.Contains(err.Error(), refusal)) {
			t.Fatalf("entering for %s: got %v, want %q", namespace, err, refusal)
		}
	}
	enter("a", "")
	enter("a", "")
	enter("a", `namespace "a" has 2 logs open`)
	enter("b", "")
	enter("c", "replica has 3 logs open")
	open[0]()
	enter("a", "")
	for _, leave := range open[1:] {
		leave()
	}
	if len(l.open) > 0 || l.total != 0 {
		t.Errorf("with nothing open, it counts %v and %d in all", l.open, l.total)
	}
}
