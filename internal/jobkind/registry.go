package jobkind

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Registry is the kinds that the fleet queues. A nil Registry holds [Batch] alone.
type Registry struct{ kinds []Kind }

// NewRegistry returns a Registry of [Batch] and more. It fails if a kind is there twice.
func NewRegistry(more ...Kind) (*Registry, error) {
	r := &Registry{kinds: []Kind{Batch}}
	for _, kind := range more {
		groupKind := kind.GroupVersionKind().GroupKind()
		if _, twice := r.find(groupKind); twice {
			return nil, fmt.Errorf("the job kind %s is enabled twice", groupKind)
		}
		r.kinds = append(r.kinds, kind)
	}
	return r, nil
}

// All returns the kinds, [Batch] first.
func (r *Registry) All() []Kind {
	if r == nil {
		return []Kind{Batch}
	}
	return slices.Clone(r.kinds)
}

// Lookup returns the kind that a reference names, in whichever version is enabled.
func (r *Registry) Lookup(apiVersion, kind string) (Kind, bool) {
	return r.find(schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind())
}

func (r *Registry) find(groupKind schema.GroupKind) (Kind, bool) {
	for _, kind := range r.All() {
		if kind.GroupVersionKind().GroupKind() == groupKind {
			return kind, true
		}
	}
	return nil, false
}

// Disabled stands for a kind that is not enabled. Nothing can be read of its objects but their metadata.
func Disabled(kind schema.GroupVersionKind, resource string) Kind {
	return &definition{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Resource: resource}
}
