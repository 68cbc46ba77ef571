package room

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// Both workers have pods without end.
func TestAWorkerWhosePodsCannotBeKeptStillTakesJobs(t *testing.T) {
	for reason, watchStatus := range map[string]int{v1alpha1.ReasonAnswerTooLarge: http.StatusOK, v1alpha1.ReasonPermissionDenied: http.StatusForbidden} {
		t.Run(reason, func(t *testing.T) {
			var pages atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if w.Header().Set("Content-Type", "application/json"); r.URL.Query().Has("watch") {
					w.WriteHeader(watchStatus)
					return
				}
				page, items := pages.Add(1), make([]string, 100)
				for i := range items {
					items[i] = fmt.Sprintf(`{"metadata":{"name":"%d-%d"},"spec":{"nodeName":"%01000d"}}`, page, i, 0)
				}
				_, _ = fmt.Fprintf(w, `{"apiVersion":"v1","kind":"PodList","metadata":{"continue":"more"},"items":[%s]}`, strings.Join(items, ","))
			}))
			defer server.Close()
			conn, err := worker.Open(t.Context(), &rest.Config{Host: server.URL}, worker.Options{QPS: 1e6, Burst: 1e6, Fence: func(c *rest.Config) *rest.Config { return c }})
			if err != nil {
				t.Fatal(err)
			}
			w := newWorld(t, 1)
			w.pods.settled = false
			defer control.Go(t.Context(), func(ctx context.Context) { w.pods.follow(ctx, conn) })()
			<-w.changed

			if got := podsCounted(w.survey().podFailure).Reason; got != reason {
				t.Errorf("PodsCounted has the reason %s", got)
			}
			if listed := pages.Load() > 0; listed != (watchStatus == http.StatusOK) {
				t.Errorf("%d pages were listed", pages.Load())
			}
			w.expect("n0", "first", 1, 8)
			w.expect(full, "second", 1, 1)
		})
	}
}
