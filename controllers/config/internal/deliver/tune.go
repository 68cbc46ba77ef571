package deliver

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/config/internal/loop"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// Tune is the [worker.Service] that keeps a connection to its ClusterTuning. It makes no request, so
// a rate limit that starves the connection can still be raised.
func (s *Service) Tune(ctx context.Context, session worker.Session) {
	wake := notify.New()
	defer s.Changes.Subscribe(session.Name, wake)()
	const untuned = "{}"
	current := untuned
	loop.Repeat(ctx, wake, func(ctx context.Context) (time.Duration, error) {
		want, err := s.wanted(ctx, session)
		if err != nil {
			return 0, err
		}
		config := untuned
		if choice := want.choices[v1alpha1.ClusterTuningType]; choice != nil {
			config = choice.Config
		}
		if config != current {
			var tuning v1alpha1.ClusterTuningConfig
			if err := json.Unmarshal([]byte(config), &tuning); err != nil {
				return want.expiry, fmt.Errorf("reading the ClusterTuning: %w", err)
			}
			session.Tune(tuning)
			current = config
			log.FromContext(ctx).Info("Tuned the connection", "config", config)
		}
		return want.expiry, nil
	})
}
