package selection

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// slowHub numbers its lists, and answers none until it is opened.
type slowHub struct {
	client.Reader
	open  chan struct{}
	lists int
}

func (h *slowHub) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	h.lists++
	list.SetResourceVersion(strconv.Itoa(h.lists))
	<-h.open
	return nil
}

func TestCallersShareTheNextListAndNeverAnEarlierOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub := &slowHub{open: make(chan struct{})}
		reader, got := NewLiveFinder(hub, "").view, make([]string, 5)
		for i := range got {
			if i == len(got)-1 {
				close(hub.open)
				synctest.Wait()
			}
			go func() {
				var list v1alpha1.ClusterQuotaList
				if err := reader.List(t.Context(), &list); err != nil {
					t.Error(err)
				}
				got[i] = list.ResourceVersion
			}()
			synctest.Wait()
		}
		if want := []string{"1", "2", "2", "2", "3"}; !slices.Equal(got, want) {
			t.Errorf("the callers got the lists %v, want %v", got, want)
		}
	})
}
