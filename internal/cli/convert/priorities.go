package convert

import (
	"cmp"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

// maxPriorities is the bound of a ClusterQueue's schema.
const maxPriorities = 64

// priorityClass adds a WorkloadPriorityClass to the priorities of every queue, since Kueue lets any Job name it.
func (c *converter) priorityClass(obj *manifest.Object) {
	at := obj.Field("value")
	value := at.Int()
	if !at.Present() || value < math.MinInt32 || value > math.MaxInt32 {
		at.Fail("needs a whole number of at most 32 bits")
	}
	switch {
	case len(obj.Name) > validation.LabelValueMaxLength:
		c.skip(obj, Note, "no Job's label can hold a name of more than %d characters", validation.LabelValueMaxLength)
		return
	case len(c.priorities) == maxPriorities:
		c.skip(obj, Lost, "a queue may list only %d priorities", maxPriorities)
		return
	case len(c.priorities) == 0:
		c.note(obj.Value, "each queue lists the classes as its priorities, so a Job that names none has 0, whatever its pods' PriorityClass")
	}
	if description := obj.Field("description"); description.Text() != "" {
		c.note(description, "a priority has no description")
	}
	c.priorities = append(c.priorities, v1alpha1.Priority{Name: obj.Name, Value: int32(value)})
	slices.SortStableFunc(c.priorities, func(a, b v1alpha1.Priority) int { return cmp.Compare(b.Value, a.Value) })
}
