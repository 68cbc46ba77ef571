package cluster

import (
	"strings"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/controllers/cluster/internal/kubeconfig"
)

func TestOptionsThatCannotWorkAreRefused(t *testing.T) {
	for want, opts := range map[string]Options{
		"not a label value":          {Origin: "my hub"},
		"probe interval must not be": {ProbeInterval: -1},
		"lifetime must be from 10m":  {TokenLifetime: time.Minute},
		"set --kubeconfig-dir":       {KubeConfig: kubeconfig.Policy{TokenFile: true}},
	} {
		if _, err := opts.complete(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
