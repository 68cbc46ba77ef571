package worker

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestSubscribersOfCopiesMissNothing(t *testing.T) {
	job := func(name, version string) *metav1.PartialObjectMetadata {
		return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name, UID: "uid", ResourceVersion: version}}
	}
	copies := NewCopies(schema.GroupVersionKind{})
	subscribe := func() *[]string {
		var calls []string
		copies.Subscribe(func(changes []Change, listed bool) {
			call := fmt.Sprint("listed=", listed)
			for _, c := range changes {
				call += fmt.Sprintf(" %s:%s>%s", c.Name.Name, c.Before.ResourceVersion, c.After.ResourceVersion)
				if now, _ := copies.Get(c.Name); now != c.After {
					t.Errorf("%s was announced before it was stored", c.Name)
				}
			}
			calls = append(calls, call)
		})
		return &calls
	}

	early := subscribe()
	copies.Replace([]*metav1.PartialObjectMetadata{job("a", "1")}, "1")
	copies.Put(job("a", "2"))
	late := subscribe()
	copies.Replace([]*metav1.PartialObjectMetadata{job("b", "3")}, "3")
	copies.Delete(job("b", "4"))

	if want := []string{"listed=false", "listed=true a:>1", "listed=false a:1>2", "listed=true b:>3 a:2>", "listed=false b:3>"}; !slices.Equal(*early, want) {
		t.Errorf("an early subscriber got %q, want %q", *early, want)
	}
	if want := []string{"listed=true a:>2", "listed=true b:>3 a:2>", "listed=false b:3>"}; !slices.Equal(*late, want) {
		t.Errorf("a late subscriber got %q, want %q", *late, want)
	}
	if n := copies.Len(); n != 0 {
		t.Errorf("%d copies are left", n)
	}
}
