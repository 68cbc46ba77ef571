package convert

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

// claimedName is a name that is taken within a scope, such as a kind.
type claimedName struct{ scope, name string }

// claim returns a [freeName] in scope, and takes it.
func (c *converter) claim(scope, want string, limit int, owner string) string {
	name := freeName(want, limit, owner, func(name string) bool { return c.names[claimedName{scope, name}] })
	c.names[claimedName{scope, name}] = true
	return name
}

// freeName returns want if it is not taken and at most limit long. Otherwise it ends the name with a
// hash of owner, so that a later import of the same objects gives the same names.
func freeName(want string, limit int, owner string, taken func(string) bool) string {
	name := want
	for len(name) > limit || taken(name) {
		hash := sha256.Sum256([]byte(owner + "\x00" + name))
		suffix := fmt.Sprintf("-%x", hash[:3])
		name = strings.TrimRight(want[:min(len(want), limit-len(suffix))], "-.") + suffix
	}
	return name
}

// clusterName names the cluster-scoped object that obj becomes. A namespace has no dot, so objects of one
// kind cannot collide, whether they are imported together or not.
func (c *converter) clusterName(obj *manifest.Object, kind string, limit int) string {
	want := obj.Name
	if obj.Namespace != "" {
		want = obj.Namespace + "." + obj.Name
	}
	name := c.claim(kind, want, limit, obj.Kind)
	switch at := obj.Field("metadata", "name"); {
	case len(want) > limit:
		c.note(at, "the %s is named %s, as its name may have only %d characters", kind, name, limit)
	case name != want:
		c.note(at, "the %s is named %s, as another is named %s", kind, name, want)
	}
	return name
}
