package convert

import (
	"strings"
	"testing"

	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

func TestAKindInAnotherCaseIsToldItsSpelling(t *testing.T) {
	k, _, advice := kindOf(&manifest.Object{APIVersion: "v1", Kind: "resourcequota"})
	if k != nil || !strings.Contains(advice, "ResourceQuota") {
		t.Errorf("got the kind %v and the advice %q", k, advice)
	}
}
