package fair

import (
	"strings"
	"testing"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestFirst(t *testing.T) {
	for _, c := range []struct {
		n           int
		items, want string
	}{
		{9, "", ""},
		{9, "a1 a2 a3", "a1 a2 a3"},
		{9, "a1 a2 a3 b1 c1 b2", "a1 b1 c1 a2 b2 a3"},
		{2, "a1 a2 a3 b1", "a1 b1"},
	} {
		got := First(c.n, strings.Fields(c.items), func(item string) string { return item[:1] })
		if strings.Join(got, " ") != c.want {
			t.Errorf("the first %d of %q are %q, want %q", c.n, c.items, got, c.want)
		}
	}
}

func TestALatecomerPassesABacklog(t *testing.T) {
	q := Keys(workqueue.DefaultTypedControllerRateLimiter[client.ObjectKey]())
	defer q.ShutDown()
	add := func(items string) {
		for item := range strings.FieldsSeq(items) {
			q.Add(client.ObjectKey{Namespace: item[:1], Name: item})
		}
	}
	expect := func(want string) {
		t.Helper()
		for item := range strings.FieldsSeq(want) {
			got, _ := q.Get()
			if q.Done(got); got.Name != item {
				t.Fatalf("got %s, want %s", got.Name, item)
			}
		}
	}
	add("a1 a2 a3 a4 a2")
	expect("a1")
	add("b1")
	expect("a2 b1")
	add("b2")
	if expect("a3 b2 a4"); q.Len() != 0 {
		t.Errorf("%d items are left", q.Len())
	}
}
