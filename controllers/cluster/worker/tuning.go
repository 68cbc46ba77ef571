package worker

import (
	"cmp"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// tuner is a client-go rate limiter that can be changed while in use, and the settings that change it.
type tuner struct {
	*rate.Limiter
	defaults Options
	current  atomic.Pointer[tuned]
}

// tuned is one version of the settings.
type tuned struct {
	config   v1alpha1.ClusterTuningConfig
	replaced chan struct{}
}

func newTuner(defaults Options) *tuner {
	t := &tuner{Limiter: rate.NewLimiter(rate.Limit(defaults.QPS), defaults.Burst), defaults: defaults}
	t.current.Store(&tuned{replaced: make(chan struct{})})
	return t
}

func (t *tuner) TryAccept() bool { return t.Allow() }
func (t *tuner) Accept()         { notify.Sleep(nil, t.Reserve().Delay()) }
func (t *tuner) QPS() float32    { return float32(t.Limit()) }
func (t *tuner) Stop()           {}

// Tune replaces the connection's settings. Those that are left out return to their defaults. A
// request that is already waiting for its turn keeps that turn.
func (c *Connection) Tune(tuning v1alpha1.ClusterTuningConfig) {
	t := c.tuner
	t.SetLimit(rate.Limit(cmp.Or(float32(tuning.QPS), t.defaults.QPS)))
	t.SetBurst(cmp.Or(int(tuning.Burst), t.defaults.Burst))
	close(t.current.Swap(&tuned{tuning, make(chan struct{})}).replaced)
}

// Tuning returns what Tune was last given, and a channel that its next call closes.
func (c *Connection) Tuning() (v1alpha1.ClusterTuningConfig, <-chan struct{}) {
	current := c.tuner.current.Load()
	return current.config, current.replaced
}
