package grant

import (
	"context"
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/internal/share"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
)

// emptyHub has had no share since version 5, and takes every write.
type emptyHub struct{}

func (emptyHub) ListShares(context.Context, string) ([]*metav1.PartialObjectMetadata, string, error) {
	return nil, "5", nil
}

func (emptyHub) SaveStatus(context.Context, *v1alpha1.ClusterQuota) error   { return nil }
func (emptyHub) SaveShares(context.Context, []*v1alpha1.QuotaShare) []error { return nil }

func TestAViewThatStillHasADeletedShareIsBehind(t *testing.T) {
	for version, behind := range map[string]bool{"4": true, "6": false} {
		v := View{Object: &v1alpha1.ClusterQuota{}, SharesVersion: version}
		v.Quota, v.Shares = quotaspec.Compile(v.Object, ""), []*v1alpha1.QuotaShare{using("").QuotaShare}
		v.Shares[0].ResourceVersion = version
		if _, err := NewGranter(emptyHub{}, "").Step(t.Context(), v); errors.Is(err, share.ErrBehind) != behind {
			t.Errorf("with a share at version %s: %v", version, err)
		}
	}
}
