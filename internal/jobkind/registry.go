package jobkind

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Registry is a list of kinds, such as those that the fleet queues.
type Registry []*Kind

// Validate fails if a kind is there twice.
func (r Registry) Validate() error {
	for i, kind := range r {
		if _, twice := r[:i].Lookup(kind.ToAPIVersionAndKind()); twice {
			return fmt.Errorf("the job kind %s is enabled twice", kind.GroupKind())
		}
	}
	return nil
}

// Override returns r and the configured kinds, each of which replaces any of its name.
func (r Registry) Override(configured Registry) Registry {
	return append(slices.DeleteFunc(slices.Clone(r), func(kind *Kind) bool {
		_, replaced := configured.Lookup(kind.ToAPIVersionAndKind())
		return replaced && !kind.Native
	}), configured...)
}

// Lookup returns the kind that a reference names, in whichever version is listed.
func (r Registry) Lookup(apiVersion, kind string) (*Kind, bool) {
	wanted := schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind()
	if i := slices.IndexFunc(r, func(k *Kind) bool { return k.GroupKind() == wanted }); i >= 0 {
		return r[i], true
	}
	return nil, false
}
