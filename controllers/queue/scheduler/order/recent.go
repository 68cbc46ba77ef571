package order

import (
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

const (
	// billion is the whole, in a [v1alpha1.RecentUse].
	billion = 1e9
	// headStart charges a share at once, as if it had been held for a thirty-fifth of a half-life. Without
	// it, the queue that has used the least would take all that comes free in one step.
	headStart = 0.02
)

// Average returns a recent use, which may be nil, as it stands at a time, from 0 to 1.
func Average(use *v1alpha1.RecentUse, halfLife time.Duration, now time.Time) float64 {
	if use == nil {
		return 0
	}
	remembered := math.Exp2(-max(0, now.Sub(use.Time.Time).Seconds()) / halfLife.Seconds())
	return (float64(use.Average)*remembered + float64(use.Share)*(1-remembered)) / billion
}

// Share returns the share that a recent use, which may be nil, last recorded.
func Share(use *v1alpha1.RecentUse) float64 {
	if use == nil {
		return 0
	}
	return float64(use.Share) / billion
}

// Score is what orders those who share by recent use, given the share that each has now.
func Score(average, share float64, weight int32) float64 {
	return (average + headStart*share) / float64(max(weight, 1))
}

// Record returns use with the share that holds from now on. That is use itself if the share is the same, and
// nil once nothing is remembered.
func Record(use *v1alpha1.RecentUse, share float64, halfLife time.Duration, now time.Time) *v1alpha1.RecentUse {
	next := &v1alpha1.RecentUse{
		Share: int64(math.Round(share * billion)), Average: int64(math.Round(Average(use, halfLife, now) * billion)),
		Time: metav1.NewMicroTime(now.Truncate(time.Microsecond)),
	}
	switch {
	case next.Share == 0 && next.Average == 0:
		return nil
	case use != nil && use.Share == next.Share:
		return use
	}
	return next
}
