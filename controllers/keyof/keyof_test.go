package keyof

import (
	"testing"

	"github.com/shardfleet/shardfleet/shard"
)

func TestKeysKeepTheirStoredNames(t *testing.T) {
	for want, key := range map[string]shard.Key{
		"cluster/a": Cluster("a"), "config/a": Config("a"), "queue/a": Queue("a"), "quota/a": Quota("a"), "admission/webhooks": Webhooks(),
	} {
		if key.String() != want {
			t.Errorf("the key %s has become %s", want, key)
		}
	}
}
