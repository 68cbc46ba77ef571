package v1alpha1

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// ExportLabel is "true" on a hub Secret that may follow the Jobs that name it to their workers.
const ExportLabel = "shardfleet.dev/export"

// What ties a dependency, which is an object that the fleet made on a worker for Jobs, to their copies.
const (
	// DependencyLabel holds the dependency's ID, beside [OriginLabel]. Without it, the object is the worker's own.
	DependencyLabel = "shardfleet.dev/dependency"
	// UsesLabelPrefix and an ID make a label on each copy that uses that dependency.
	UsesLabelPrefix = "shardfleet.dev/uses-"
	// LastUserAnnotation holds the UID of the copy for which the dependency was last brought up to date.
	LastUserAnnotation = "shardfleet.dev/last-user"
)

// DependencyID stands for an object in labels, where its name may not fit. Two that share one are only kept for longer.
func DependencyID(kind, name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", strings.ToLower(kind), sum[:6])
}
